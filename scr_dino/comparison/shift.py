"""How far the target's inputs are from the source's, and in which columns."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from scipy.stats import ks_2samp

from dino.features.pixels import Pooled
from scr_dino.comparison.trials import Study
from shift_core.data.inputs import InputEncoder
from shift_core.data.rows import sample_rows
from shift_core.numerics import soft_clip

MAX_ROWS_PER_SIDE = 500
PERMUTATIONS = 999


class Shift(NamedTuple):
    """`columns` holds each column's Kolmogorov-Smirnov distance, largest first; images have none."""

    mmd: float
    p_value: float
    columns: pd.Series


def measure_shift(study: Study, rng: np.random.Generator) -> Shift | None:
    """Source against target; with no target, the largest source against the others."""
    domain = study.rows.domain
    second = study.rows.in_target if study.domains.targets else domain != np.bincount(domain).argmax()
    sides = [sample_rows(rng, side, MAX_ROWS_PER_SIDE) for side in (~second, second)]
    if min(map(len, sides)) < 2:
        return None
    inputs = study.inputs(np.concatenate(sides))
    encoder = InputEncoder.fit(inputs, "standard")
    x, in_second = soft_clip(Pooled(16)(encoder.transform(inputs))), second[np.concatenate(sides)]
    columns = pd.Series(dtype=float)
    if encoder.table is not None:
        distances = pd.Series(ks_2samp(x[~in_second], x[in_second], method="asymp").statistic)
        names = np.array(encoder.table.names or [f"column {n}" for n in range(encoder.shape[0])], object)
        columns = distances.groupby(names[encoder.table.origin]).max().sort_values(ascending=False)
    return Shift(*mmd_test(x, in_second, rng), columns)


def mmd_test(x: np.ndarray, in_second: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The unbiased MMD under a Gaussian kernel of median width, and its permutation p-value."""
    squared = pdist(x, "sqeuclidean")
    kernel = squareform(np.exp(-squared / (np.median(squared[squared > 0]) if squared.any() else 1)))
    second = np.vstack([in_second, rng.permuted(np.tile(in_second, (PERMUTATIONS, 1)), axis=1)]).astype(float)
    first = 1 - second
    m, n = np.sum(~in_second), np.sum(in_second)
    within_first, across = (np.sum(first @ kernel * side, axis=1) for side in (first, second))
    statistics = (
        within_first / (m * (m - 1)) + np.sum(second @ kernel * second, axis=1) / (n * (n - 1)) - 2 * across / (m * n)
    )
    return float(np.sqrt(max(statistics[0], 0))), float(np.mean(statistics >= statistics[0] - 1e-12))
