"""The one calibrator: from held-out errors to a predictive distribution."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from shift_core.data.rows import Prediction
from shift_core.storage.schema import storable

# The model's own standard deviation counts as this many labels.
PRIOR_LABELS = 2
# Folds train on less than the model does, so their errors are cautious and need less of Student's widening.
EXTRA_FREEDOM = 4
# At this many independent errors, their own quantiles count as much as the bell shape.
SHAPE_LABELS = 60
# Near a bound, errors lean away from it about as a gamma distribution's do.
SKEW, MAX_SKEW = 0.6, 0.8
# An error counts for no more than this many times the one that most errors stay under.
MAX_ERROR_RATIO, BULK = 4.0, 0.85
_GRID = np.linspace(-5, 5, 201)


@storable("calibration")
@dataclass(frozen=True)
class Calibration:
    """`scale` turns a model's standard deviation into a true one.

    `errors[i]` is the quantile, in true standard deviations, at the level where a standard normal is `grid[i]`.
    `skew` bends those quantiles away from a bound, the more the closer a prediction is to it.
    """

    scale: np.ndarray
    grid: np.ndarray
    errors: np.ndarray
    skew: float
    max_skew: float

    @classmethod
    def fit(
        cls, y: np.ndarray, held_out: Prediction, evidence: np.ndarray, cluster: np.ndarray, bounds: np.ndarray
    ) -> "Calibration":
        """Student's t for few independent errors, moving to their own quantiles as there are more.

        Args:
            y: The held-out labels `(rows, outputs)`.
            held_out: Their predictions.
            evidence: How many independent labels each row is worth.
            cluster: Rows whose errors go together, such as those of one domain, have the same code.
            bounds: Each output's lowest and highest possible value.
        """
        totals = np.bincount(np.unique(cluster, return_inverse=True)[1], evidence)
        count = totals.sum() ** 2 / np.sum(totals**2) if len(y) else 0.0
        std = np.maximum(held_out.std, 1e-300)
        errors = (y - np.clip(held_out.mean, *bounds)) / std
        scale = _scale(errors, evidence)
        straight = _straighten(errors / scale, _lean(held_out.mean, scale * std, bounds, SKEW, MAX_SKEW))
        remainder = _scale(straight, evidence)
        student = special.stdtrit(count + EXTRA_FREEDOM, special.ndtr(_GRID))[:, None] * remainder
        if len(y):
            own = np.column_stack(
                [_quantiles(*pair, evidence, count) for pair in zip(straight.T, student.T, strict=True)]
            )
            student += count**2 / (count**2 + SHAPE_LABELS**2) * (own - student)
        return cls(scale * remainder, _GRID, student / remainder, SKEW, MAX_SKEW)

    def quantiles(self, prediction: Prediction, levels: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """`(levels, rows, outputs)`, given the mean and the true standard deviation."""
        errors = np.column_stack([np.interp(special.ndtri(levels), self.grid, own) for own in self.errors.T])[:, None]
        lean = _lean(*prediction, bounds, self.skew, self.max_skew)
        centred = errors - lean / 2
        return prediction.mean + prediction.std * centred * special.exprel(np.minimum(lean * centred, 50))


def _lean(mean: np.ndarray, std: np.ndarray, bounds: np.ndarray, skew: float, most: float) -> np.ndarray:
    """The spread of the logarithm in a shifted log-normal distribution; negative where the upper bound is nearer."""
    below, above = (
        np.minimum(skew * std / np.maximum(room, 1e-100), most) for room in (mean - bounds[0], bounds[1] - mean)
    )
    return below - above


def _straighten(errors: np.ndarray, lean: np.ndarray) -> np.ndarray:
    """Undo what `Calibration.quantiles` does."""
    bent = np.log1p(np.maximum(lean * errors, -0.99))
    return np.divide(bent, lean, out=errors.copy(), where=np.abs(lean) > 1e-9) + lean / 2


def _scale(errors: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    if not len(errors):
        return np.ones(errors.shape[1])
    size = np.minimum(np.abs(errors), MAX_ERROR_RATIO * np.quantile(np.abs(errors), BULK, axis=0, method="nearest"))
    return np.sqrt((evidence @ size**2 + PRIOR_LABELS) / (evidence.sum() + PRIOR_LABELS))


def _quantiles(errors: np.ndarray, student: np.ndarray, evidence: np.ndarray, count: float) -> np.ndarray:
    """At the levels that a new error falls under, as in conformal prediction; past the extremes, Student's tails."""
    order = np.argsort(errors)
    middle = (np.cumsum(evidence[order]) - evidence[order] / 2) / evidence.sum()
    seen = special.ndtri((count * middle + 0.5) / (count + 1))
    inside = np.clip(_GRID, seen[0], seen[-1])
    return np.interp(inside, seen, errors[order]) + student - np.interp(inside, _GRID, student)
