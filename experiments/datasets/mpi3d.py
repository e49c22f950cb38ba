"""MPI3D (Gondal et al. 2019): a robot arm's two axes, in toy, realistic and real images."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from experiments.datasets.archives import array_shape, read_rows
from experiments.datasets.image_domains import disjoint_choices, domain_pairs, leave_one_domain_out
from experiments.datasets.sources import DataError, Source, fetch_large
from experiments.datasets.tasks import Labelled, Request, Task

DOMAINS = ("realistic", "real", "toy")
FILE_BYTES, FILE_ROWS = 12.7e9, 1_036_800
# The last two factors are the axes, and vary fastest.
AXIS_STEPS = 40
POOL_ROWS = 80_000


def pairs(request: Request) -> dict[str, Task]:
    return domain_pairs(DOMAINS, partial(_sample, request.data_dir), request)


def generalisation(request: Request) -> dict[str, Task]:
    return leave_one_domain_out(DOMAINS, partial(_sample, request.data_dir), request)


def labels(rows: np.ndarray) -> np.ndarray:
    return np.stack([rows // AXIS_STEPS % AXIS_STEPS, rows % AXIS_STEPS], axis=1) / (AXIS_STEPS - 1)


def _files(data_dir: Path | None) -> dict[str, Path]:
    """`HF_ENDPOINT` is Hugging Face's own setting for a mirror."""
    host = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    folder = f"{host}/datasets/waleedgondal/mpi3d/resolve/main"
    sources = [Source(f"mpi3d/mpi3d_{name}.npz", f"{folder}/mpi3d_{name}.npz", size=FILE_BYTES) for name in DOMAINS]
    return dict(zip(DOMAINS, fetch_large(sources, data_dir, POOL_ROWS / FILE_ROWS), strict=True))


def _sample(data_dir: Path | None, wanted: list[tuple[str, int]], rng: np.random.Generator) -> list[Labelled]:
    paths = _files(data_dir)
    shapes = {array_shape(path, "images") for path in paths.values()}
    shape = min(shapes)
    if len(shapes) > 1 or len(shape) != 4 or shape[0] % AXIS_STEPS**2:
        raise DataError(f"The MPI3D files should hold equally many whole 40x40 sweeps of images; got shapes {shapes}.")
    # One fixed pool serves every seed, so each 12.7 GB file is read once.
    pool = np.sort(np.random.default_rng(0).permutation(shape[0])[:POOL_ROWS])
    choices = disjoint_choices(len(pool), [rows for _, rows in wanted], rng)
    return [
        Labelled(read_rows(paths[domain], "images", pool)[chosen], labels(pool[chosen]))
        for (domain, _), chosen in zip(wanted, choices, strict=True)
    ]
