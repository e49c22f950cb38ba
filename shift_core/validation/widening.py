"""The uncertainty that a model cannot know it has: about gaps, unseen categories and values beyond its training rows.

Each is the mean squared change in the prediction over other things that could be true.
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from shift_core.numerics import reciprocal
from shift_core.validation.features import as_features
from shift_core.validation.reference import Reference, Scores, root_mean_square

PredictMean = Callable[[np.ndarray, np.ndarray], np.ndarray]

DONORS = 12
# Evenly spaced quantiles between these have the variance of a normal column.
DONOR_QUANTILES = (0.03, 0.97)
# Slopes are measured over two steps of this part of the range, since trees and kernels flatten near its ends.
PROBED_RANGE = 1 / 3
# The weights of a trend that goes on with the outer step's slope, and with the better known inner one's.
TREND_CONTINUES = (0.5, 1.0)
# The weight, far beyond the range, of the chance that a trend stops at its end. Just beyond it, trends go on.
TREND_STOPS = 0.5
BLOCK_VALUES = 1_000_000


def added_variance(
    predict_mean: PredictMean, reference: Reference | None, x: np.ndarray, domain: np.ndarray, unknown: np.ndarray
) -> np.ndarray:
    """What to add to the predictive variance, broadcastable to `(n, outputs)`. Ordinary rows cost no prediction.

    Args:
        predict_mean: From encoded rows and their domains to `(n, outputs)`.
        reference: None, for a model that has none, adds nothing. Neither do windows and images.
        x: Encoded rows.
        domain: Their domain codes.
        unknown: The encoder's mask of their gaps and unseen categories.
    """
    added = np.zeros((len(x), 1))
    if reference is None or x.ndim > 2:
        return added
    step = max(1, BLOCK_VALUES // x.shape[1])
    for start in range(0, len(x), step):
        block = slice(start, start + step)
        for rows, alternatives, weights in _alternatives(reference, x[block], unknown[block]):
            if len(rows):
                rows = start + rows
                stacked = np.concatenate([x[rows], *alternatives])
                means = predict_mean(stacked, np.resize(domain[rows], len(stacked)))
                means = np.asarray(means, float).reshape(1 + len(alternatives), len(rows), -1)
                if added.shape[1] < means.shape[2]:
                    added = np.zeros((len(x), means.shape[2]))
                added[rows] += np.sum(np.einsum("nsa,ank->snk", weights, means[1:] - means[0]) ** 2, axis=0)
    return added


def unfamiliarity(reference: Reference | None, x: np.ndarray) -> np.ndarray:
    """For images `(n, 1)`: from 0 for one that the training images explain, towards 1 the less they do."""
    if reference is None or x.ndim != 4:
        return np.zeros((len(x), 1))
    size = root_mean_square(reference.envelope.coordinates(as_features(x))[1])
    return (1 - np.minimum(Scores(*reference.limits).residual / np.maximum(size, 1e-12), 1) ** 2)[:, None]


def _alternatives(
    reference: Reference, x: np.ndarray, unknown: np.ndarray
) -> list[tuple[np.ndarray, list[np.ndarray], np.ndarray]]:
    """Affected rows, other inputs for each, and weights `(row, scenario, input)` that turn changes into deviations."""
    return [_with_donors(reference, x, unknown), _at_the_edge(reference, x)]


def _with_donors(
    reference: Reference, x: np.ndarray, unknown: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Training rows lend their values. Some of them have the same gap if it is common, and then it costs little."""
    layout, rows = reference.layout, np.flatnonzero(unknown.any(axis=1))
    if not len(rows):
        return rows, [], np.empty(0)
    typical, numbers = reference.typical, np.r_[layout.single, layout.joint]
    donors = typical[np.arange(DONORS) % len(typical)]
    # So few rows would misjudge a column's spread. They keep their order in it, and take its quantiles.
    quantiles = np.quantile(typical[:, numbers], np.linspace(*DONOR_QUANTILES, DONORS), axis=0, method="nearest")
    donors[:, numbers] = np.take_along_axis(quantiles, rankdata(donors[:, numbers], "ordinal", axis=0) - 1, axis=0)
    # A new category is like any other category, not like the commonest ones.
    for column in layout.text_columns[unknown[:, layout.text_columns].any(axis=0)]:
        own = layout.origin == column
        first_of_each = np.sort(np.unique(typical[:, own], axis=0, return_index=True)[1])
        donors[:, own] = typical[np.ix_(np.resize(first_of_each, DONORS), own)]
    # A gap's own flag stays set: what the model has learned from it is no uncertainty.
    lent = unknown[rows][:, layout.origin]
    lent[:, layout.gap_flags] = False
    weights = np.broadcast_to(np.eye(DONORS) / np.sqrt(DONORS), (len(rows), DONORS, DONORS))
    return rows, [np.where(lent, donor, x[rows]) for donor in donors], weights


def _at_the_edge(reference: Reference, x: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """The nearest familiar row, and two further in along the same line, which give the level and the slopes."""
    envelope, layout = reference.envelope, reference.layout
    low, high = reference.supported
    coordinates, residual = envelope.coordinates(x)
    beyond = coordinates - np.clip(coordinates, low, high)
    reach = np.max(np.abs(beyond) * reciprocal(high - low), axis=1, initial=0) / PROBED_RANGE
    limits = Scores(*reference.limits)
    unexplained = _excess(root_mean_square(residual), limits.residual)
    rows = np.flatnonzero((reach > 0) | (unexplained > 0))
    reach, beyond = reach[rows], beyond[rows]

    overshoot = np.zeros((len(rows), x.shape[1]))
    overshoot[:, layout.single] = beyond[:, : len(layout.single)]
    overshoot[:, layout.joint] = beyond[:, len(layout.single) :] @ envelope.components
    edge = x[rows] - overshoot
    edge[:, layout.joint] -= unexplained[rows, None] * residual[rows]
    step = overshoot * reciprocal(reach)[:, None]
    outside = envelope.furthest_outside(coordinates[rows])
    # Each scenario starts from the edge, and adds the outer step's slope, the inner one's, or none.
    weights = np.tile([1.0, 0.0, 0.0], (len(rows), 3, 1)) + reach[:, None, None] * [[1, -1, 0], [0, 1, -1], [0, 0, 0]]
    weights[:, :2] *= np.sqrt(TREND_CONTINUES)[:, None]
    weights[:, 2] *= np.sqrt(TREND_STOPS) * _excess(outside, limits.outside)[:, None]
    return rows, [edge, edge - step, edge - 2 * step], weights


def _excess(scores: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """The fraction of each score that lies over the limit."""
    return np.maximum(scores - limit, 0) * reciprocal(scores)
