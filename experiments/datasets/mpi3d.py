"""MPI3D (Gondal et al. 2019): a robot arm's two axes, in toy, realistic and real images."""

from functools import partial
from pathlib import Path

import numpy as np
from absl import logging

from experiments.datasets.archives import array_shape, read_rows
from experiments.datasets.image_domains import Sampler, disjoint_choices, domain_pairs, leave_one_domain_out
from experiments.datasets.sources import DataError, Source
from experiments.datasets.tasks import Labelled, Request, Task

DOMAINS = ("realistic", "real", "toy")
FILE_GIGABYTES = 12.7
FILES = {
    domain: Source(
        f"mpi3d/mpi3d_{domain}.npz",
        f"https://huggingface.co/datasets/waleedgondal/mpi3d/resolve/main/mpi3d_{domain}.npz",
        size=f"{FILE_GIGABYTES} GB",
    )
    for domain in DOMAINS
}
# The last two factors are the axes, and vary fastest.
AXIS_STEPS = 40
POOL_ROWS = 80_000


def pairs(request: Request) -> dict[str, Task]:
    return domain_pairs(DOMAINS, _sampler(request.data_dir), request)


def generalisation(request: Request) -> dict[str, Task]:
    return leave_one_domain_out(DOMAINS, _sampler(request.data_dir), request)


def labels(rows: np.ndarray) -> np.ndarray:
    return np.stack([rows // AXIS_STEPS % AXIS_STEPS, rows % AXIS_STEPS], axis=1) / (AXIS_STEPS - 1)


def _sampler(data_dir: Path | None) -> Sampler:
    missing = [source for source in FILES.values() if not source.local(data_dir)]
    if missing:
        logging.warning("MPI3D needs a download of %.1f GB (%d files).", FILE_GIGABYTES * len(missing), len(missing))
    paths = {domain: source.fetch(data_dir) for domain, source in FILES.items()}
    shapes = {array_shape(path, "images") for path in paths.values()}
    shape = min(shapes)
    if len(shapes) > 1 or len(shape) != 4 or shape[0] % AXIS_STEPS**2:
        raise DataError(f"The MPI3D files should hold equally many whole 40x40 sweeps of images; got shapes {shapes}.")
    # One fixed pool serves every seed, so each 12.7 GB file is read once.
    return partial(_sample, paths, np.sort(np.random.default_rng(0).permutation(shape[0])[:POOL_ROWS]))


def _sample(
    paths: dict[str, Path], pool: np.ndarray, wanted: list[tuple[str, int]], rng: np.random.Generator
) -> list[Labelled]:
    choices = disjoint_choices(len(pool), [rows for _, rows in wanted], rng)
    return [
        Labelled(read_rows(paths[domain], "images", pool)[chosen], labels(pool[chosen]))
        for (domain, _), chosen in zip(wanted, choices, strict=True)
    ]
