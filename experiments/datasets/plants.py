"""Plant phenotyping from spectra. These sets stand in for the DINO paper's maize data, which is not published."""

import numpy as np
import pandas as pd

from experiments.datasets.sources import Source
from experiments.datasets.tasks import Labelled, Request, Task, every_pair

LEAF = Source(
    "leaf_spectra/ely_plsr_data.csv",
    "https://github.com/plantphys/spectratrait/raw/main/data-raw/ely_plsr_data.csv",
    "280c00d27d3c5656d44dcebbe1884e959e920a53aca1ee0f3c816a40adb19c29",
)
CASSAVA = Source(
    "cassava/cassava_nirs.npz",
    "https://doi.org/10.1371/journal.pone.0188918 (merge the supplementary sheets as docs/datasets.md describes)",
    downloadable=False,
)


def leaf(request: Request) -> dict[str, Task]:
    """Leaf nitrogen (Ely et al. 2019), between the first and the last four species in alphabetical order."""
    frame = pd.read_csv(LEAF.fetch(request.data_dir))
    leaves = Labelled(frame.filter(like="Wave_").to_numpy(float), frame["N_g_m2"].to_numpy(float))
    first = frame["Species_Code"].isin(sorted(set(frame["Species_Code"]))[:4]).to_numpy()
    return every_pair({"A": leaves.take(first), "B": leaves.take(~first)}, request)


def cassava(request: Request) -> dict[str, Task]:
    """Root dry matter (Ikeogu et al. 2017), between mashed roots at CIAT and intact ones at Umudike."""
    with np.load(CASSAVA.fetch(request.data_dir)) as file:
        roots, study = Labelled(file["spectra"], file["dry_matter"]), file["study"]
    sites = {"CIAT": np.isin(study, ["C16Mcal", "C16Mval"]), "Umudike": study == "U16I"}
    return every_pair({site: roots.take(rows & np.isfinite(roots.y)) for site, rows in sites.items()}, request)
