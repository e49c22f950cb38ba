"""Drug-target affinity: TDC's BindingDB_Patent by year, and DAVIS by protein."""

import json
from functools import partial

import numpy as np
import pandas as pd

from experiments.datasets.sources import DataError, Source
from experiments.datasets.tasks import Labelled, Request, Split, Task, three_way
from scr_jax.models.deepdta import encode_pairs

PATENT_FILES = [
    Source(
        f"dti/{name}",
        "https://dataverse.harvard.edu/api/access/datafile/4742443",
        member=f"dti_dg_group/bindingdb_patent/{name}",
    )
    for name in ("train_val.csv", "test.csv")
]
PATENT_COLUMNS = ["Drug", "Target", "Y", "Year"]
TRAINING_YEARS, TEST_YEARS = range(2013, 2019), (2019, 2020)
BATCH_ROWS, MAX_BATCHES = 64, 100

_DAVIS = "https://github.com/hkmztrk/DeepDTA/raw/master/data/davis"
DAVIS_FILES = [
    Source(f"davis/{name}", f"{_DAVIS}/{name}", sha256)
    for name, sha256 in {
        "drug-target_interaction_affinities_Kd__Davis_et_al.2011v1.txt": (
            "e2c3d003d49aff61f70be24feafd8d084b0df9404d919338088855828e252d88"
        ),
        "ligands_can.txt": "141094d99510a52091d2ea1b05be7c1f66b2c5fcaeeeb261eaf4cbf2128bde6d",
        "proteins.txt": "187cedeee10cd3b58af915a2861a5ed0c4ff42a2d728f4dea5e0b47e3d75b291",
    }.items()
]


def patents(request: Request) -> dict[str, Task]:
    frame = pd.concat([pd.read_csv(source.fetch(request.data_dir), usecols=PATENT_COLUMNS) for source in PATENT_FILES])
    if missing := {*TRAINING_YEARS, *TEST_YEARS} - set(frame.Year):
        raise DataError(f"The BindingDB_Patent files have no rows for the years {sorted(missing)}.")
    return {"dti": partial(_by_year, frame)}


def _by_year(frame: pd.DataFrame, rng: np.random.Generator) -> Split:
    """Each year is split 80/20, and within a split every year gives the same number of whole batches."""
    shuffled = {year: rng.permutation(np.flatnonzero(frame.Year == year)) for year in (*TRAINING_YEARS, *TEST_YEARS)}
    parts = {year: np.split(rows, [int(0.8 * len(rows))]) for year, rows in shuffled.items()}

    def balanced(groups: list[np.ndarray], replace: bool) -> np.ndarray:
        smallest = min(map(len, groups))
        size = BATCH_ROWS * min(MAX_BATCHES, smallest // BATCH_ROWS) or smallest
        return np.concatenate([rng.choice(group, size, replace=replace) for group in groups])

    chosen = [
        balanced([parts[year][0] for year in TRAINING_YEARS], replace=True),
        balanced([parts[year][1] for year in TRAINING_YEARS], replace=False),
        balanced([parts[year][0] for year in TEST_YEARS], replace=False),
    ]
    rows, role = frame.iloc[np.concatenate(chosen)], np.repeat(range(3), list(map(len, chosen)))
    data = Labelled(encode_pairs(rows.Drug, rows.Target), rows.Y.to_numpy(float))
    return three_way(data, role == 0, role == 1, role == 2, rows.Year.to_numpy())


def davis(request: Request) -> dict[str, Task]:
    """pKd on unseen proteins (Davis et al. 2011): 70% of the distinct inputs train, 10% validate and 20% test."""
    affinity_file, *name_files = (source.fetch(request.data_dir) for source in DAVIS_FILES)
    drugs, proteins = (np.array(list(json.loads(file.read_text()).values()), object) for file in name_files)
    drug, protein = (index.ravel() for index in np.indices((len(drugs), len(proteins))))
    data = Labelled(encode_pairs(drugs[drug], proteins[protein]), 9 - np.log10(np.loadtxt(affinity_file)).ravel())
    # Several names share a sequence, so proteins are told apart by what the network sees of them.
    _, identity = np.unique(data.x[: len(proteins), :, 0], axis=0, return_inverse=True)

    def split(rng: np.random.Generator) -> Split:
        share = (rng.permutation(identity.max() + 1) / (identity.max() + 1))[identity[protein]]
        validate, test = (
            rng.permutation(np.flatnonzero(mask))[: request.test_rows]
            for mask in ((share >= 0.7) & (share < 0.8), share >= 0.8)
        )
        return three_way(data, rng.permutation(np.flatnonzero(share < 0.7))[: request.source_rows], validate, test)

    return {"davis": split}
