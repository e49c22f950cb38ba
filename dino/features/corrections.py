"""For one column, a table of what must be added to each value to make the column's distribution more Gaussian."""

import numpy as np
from scipy.special import ndtri

from shift_core.numerics import soft_clip

RANK_KNOTS, LOG_KNOTS = 64, 128
MIN_DISTINCT_VALUES = 5
# A column with zeros is first raised by this quantile of its other values.
ZERO_OFFSET = 0.1
# The logarithm holds for this many powers of e below and above the training values.
REACH_BELOW, REACH_ABOVE = 1.0, 2.0
_ROUNDING = 1e-9


def tabulate(values: np.ndarray, zero: float, clip: float) -> tuple[np.ndarray, np.ndarray]:
    """Knots in the softly clipped `values`, and the correction at each. `zero` is where the unscaled column is 0."""
    return _to_logarithm(values, zero, clip) or _to_normal_scores(soft_clip(values, clip))


def _to_logarithm(values: np.ndarray, zero: float, clip: float) -> tuple[np.ndarray, np.ndarray] | None:
    """For an amount that its logarithm makes less skewed. Unlike ranks, it keeps a power law straight past the data."""
    amount = np.where(np.abs(values - zero) < _ROUNDING, 0, values - zero)
    if amount.min() < 0 or len(np.unique(amount)) < MIN_DISTINCT_VALUES:
        return None
    offset = 0.0 if amount.min() else np.quantile(amount[amount > 0], ZERO_OFFSET)
    logs = np.log(amount + offset)
    if not abs(_skew(logs)) < _skew(amount):
        return None
    grid = np.linspace(logs.min() - (0 if offset else REACH_BELOW), logs.max() + REACH_ABOVE, LOG_KNOTS)
    knots = soft_clip(np.exp(grid) - offset + zero, clip)
    return knots, (grid - logs.mean()) / logs.std() - knots


def _to_normal_scores(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tied knots share the score of their middle rank."""
    knots = np.quantile(values, (np.arange(RANK_KNOTS) + 0.5) / RANK_KNOTS)
    scores = ndtri((np.searchsorted(knots, knots, "left") + np.searchsorted(knots, knots, "right")) / (2 * RANK_KNOTS))
    return knots, (scores - scores.mean()) / scores.std() - knots if np.ptp(knots) else np.zeros_like(knots)


def _skew(values: np.ndarray) -> float:
    centred = values - values.mean()
    return float(centred**2 @ centred / len(values) / max(centred.std() ** 3, 1e-300))
