"""Four calibration transfers from the data folder, for timing."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from benchmarks.suite.splits import Split, adapt

TARGET_LABELS = 10


def _two_instruments(first: np.ndarray, second: np.ndarray, y: np.ndarray) -> Split:
    """Both measured every sample, so each sample serves one side only."""
    is_target = np.random.default_rng(0).permutation(len(y)) < len(y) // 2
    return _split(np.where(is_target[:, None], second, first), y, is_target)


def _split(x: np.ndarray, y: np.ndarray, is_target: np.ndarray) -> Split:
    return adapt(pd.DataFrame(x).rename(columns=str), np.array(y, float), np.asarray(is_target), TARGET_LABELS, 0)


def corn(data_dir: Path) -> Split:
    file = loadmat(data_dir / "corn/corn.mat")
    first, second, traits = (file[key]["data"][0, 0] for key in ("m5spec", "mp5spec", "propvals"))
    return _two_instruments(first, second, traits[:, 2])


def tablets(data_dir: Path) -> Split:
    files = [pd.read_csv(data_dir / f"tablets/Pharma_Instrument{number}.csv") for number in (1, 2)]
    first, second = (rows.drop(columns=["assay", "weight", "hardness", "SampleType"]).to_numpy() for rows in files)
    return _two_instruments(first, second, files[0]["assay"])


def cassava(data_dir: Path) -> Split:
    file = np.load(data_dir / "cassava/cassava_nirs.npz")
    used = np.isin(file["study"], ["C16Mcal", "C16Mval", "U16I"]) & ~np.isnan(file["dry_matter"])
    return _split(file["spectra"][used, ::5], file["dry_matter"][used], file["study"][used] == "U16I")


def leaf(data_dir: Path) -> Split:
    rows = pd.read_csv(data_dir / "leaf_spectra/ely_plsr_data.csv")
    is_target = rows.Species_Code <= sorted(set(rows.Species_Code))[2]
    return _split(rows.filter(like="Wave_").to_numpy()[:, ::5], rows.N_g_m2, is_target)
