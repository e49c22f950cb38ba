"""Whether two sets of rows differ by more than chance, and in which columns."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn.utils.extmath import randomized_svd

from shift_core.numerics import reciprocal, soft_clip
from shift_core.validation.features import FeatureLayout

MAX_ROWS_PER_SIDE = 400
PERMUTATIONS = 999
PICTURE_COMPONENTS = 4
MIN_CATEGORY_FRACTION = 0.05
# Of each of the two tests, so that together they err on at most 4% of unchanged batches.
SIGNIFICANCE = 0.02


class Difference(NamedTuple):
    """`columns` holds each column's Kolmogorov-Smirnov `distance` and whether it `differs`, the furthest first."""

    mmd: float
    p_value: float
    columns: pd.DataFrame

    @property
    def differing(self) -> list[str]:
        return self.columns.index[self.columns.differs].tolist()

    @property
    def is_clear(self) -> bool:
        return bool(self.p_value <= SIGNIFICANCE or self.differing)


def measure_difference(
    first: np.ndarray, second: np.ndarray, layout: FeatureLayout, rng: np.random.Generator
) -> Difference | None:
    """Test all features together, and each column."""
    if min(len(first), len(second)) < 2:
        return None
    # Stored rows have single precision, and equal values must stay equal.
    features = np.r_[first, second].astype(np.float32).astype(float)
    comparable = _comparable(features, layout)
    parts = {name: own[comparable[own]] for name, own in layout.parts().items() if comparable[own].any()}
    if not parts:
        return None
    in_second = np.arange(len(features)) >= len(first)
    scaled = soft_clip((features - features.mean(axis=0)) * reciprocal(features.std(axis=0), 1e-12))
    together = mmd_test(scaled[:, np.concatenate(list(parts.values()))], in_second, rng)

    tested = [
        _condensed(features[:, own], layout) if own[0] in layout.joint else features[:, own] for own in parts.values()
    ]
    values = np.hstack(tested)
    result = stats.ks_2samp(values[~in_second], values[in_second], axis=0)
    columns = pd.DataFrame(
        {"distance": result.statistic, "differs": result.pvalue <= SIGNIFICANCE / values.shape[1]},
        np.repeat(list(parts), [own.shape[1] for own in tested]),
    )
    columns = columns.groupby(level=0, sort=False).max().sort_values("distance", ascending=False, kind="stable")
    return Difference(*together, columns)


def _comparable(features: np.ndarray, layout: FeatureLayout) -> np.ndarray:
    """Later rows always differ in their dates, and in what was fitted to the training rows: text scores, rare flags."""
    is_set = features > features.min(axis=0)
    is_flag = np.all(~is_set | (features == features.max(axis=0)), axis=0)
    is_common_flag = is_flag & (is_set.mean(axis=0) >= MIN_CATEGORY_FRACTION)
    is_date = np.isin(layout.origin, layout.origin[layout.dates])
    return ~is_date & (is_common_flag | ~np.isin(layout.origin, layout.text_columns))


def _condensed(joint: np.ndarray, layout: FeatureLayout) -> np.ndarray:
    """A range of bands as its mean, and a picture as its first principal components."""
    if layout.has_spectrum:
        return joint.mean(axis=1, keepdims=True)
    return randomized_svd(joint - joint.mean(axis=0), min(PICTURE_COMPONENTS, *joint.shape), random_state=0)[0]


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
