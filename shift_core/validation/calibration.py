"""Calibrating intervals on residuals that the model did not see."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from shift_core.data.rows import HeldOut
from shift_core.numerics import reciprocal
from shift_core.storage.schema import storable

MIN_CONFORMAL_SCORES = 100
# The model's own standard deviation counts as this many residuals.
PRIOR_SCORES = 2


@storable("calibration")
@dataclass(frozen=True)
class Calibration:
    """Held-out absolute residuals in units of the predicted standard deviation, sorted per output."""

    scores: np.ndarray

    @classmethod
    def fit(cls, y: np.ndarray, held_out: HeldOut) -> "Calibration":
        return cls(np.sort(np.abs(y[held_out.rows] - held_out.mean) / np.maximum(held_out.std, 1e-300), axis=0))

    def multiplier(self, coverage: float) -> np.ndarray:
        """The half-width in standard deviations: a conformal quantile, or Student's t for few scores."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, like 0.9; got {coverage}.")
        count = len(self.scores)
        rank = int(np.ceil((count + 1) * coverage))
        if count >= MIN_CONFORMAL_SCORES and rank <= count:
            return self.scores[rank - 1]
        freedom = count + PRIOR_SCORES
        scale = np.sqrt((np.sum(self.scores**2, axis=0) + PRIOR_SCORES) / freedom)
        student = special.stdtrit(freedom, (1 + coverage) / 2) * scale
        return np.maximum(student, self.scores[-1]) if 0 < count < rank else student


@storable("noise_model")
@dataclass(frozen=True)
class Spread:
    """A standard deviation for models that have none of their own.

    The variance is a constant plus a term in the prediction's height above the lowest label, because
    errors often grow with the quantity, plus any disagreement within an ensemble.
    """

    weights: np.ndarray
    lowest: np.ndarray

    @classmethod
    def fit(cls, y: np.ndarray, mean: np.ndarray) -> "Spread":
        """Maximise the likelihood of held-out residuals, under a weak prior."""
        if not len(y):
            return cls(np.tile([1.0, 0.0], (y.shape[1], 1)), np.zeros(y.shape[1]))
        lowest = y.min(axis=0)
        parts = _variance_parts(mean, lowest)
        return cls(np.array([_fit_parts(parts[:, k], (y - mean)[:, k] ** 2) for k in range(y.shape[1])]), lowest)

    def std(self, mean: np.ndarray, disagreement: np.ndarray | float = 0.0) -> np.ndarray:
        return np.sqrt(np.sum(_variance_parts(mean, self.lowest) * self.weights, axis=-1) + disagreement)


def _variance_parts(mean: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    return np.stack([np.ones_like(mean), np.maximum(mean - lowest, 0) ** 2], axis=-1)


def _fit_parts(parts: np.ndarray, squared_residuals: np.ndarray) -> np.ndarray:
    typical = max(squared_residuals.mean(), 1e-24)
    unit = reciprocal(parts.mean(axis=0), 1e-24)
    start = np.log([0.8, 0.2])

    def cost(log_share: np.ndarray) -> float:
        variance = (parts * unit) @ np.exp(log_share)
        return np.sum(squared_residuals / typical / variance + np.log(variance)) + np.sum((log_share - start) ** 2)

    fitted = optimize.minimize(cost, start, bounds=[(-3.0, 2.0)] * 2)
    return typical * unit * np.exp(fitted.x)
