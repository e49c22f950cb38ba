"""A standard deviation for models that give only a mean."""

from dataclasses import dataclass

import numpy as np

from shift_core.numerics import reciprocal
from shift_core.storage.schema import storable


@storable("noise_model")
@dataclass(frozen=True)
class NoiseModel:
    """The variance is a constant, plus a term in the prediction's height above the lowest label, because errors
    often grow with the quantity, plus any disagreement within an ensemble.
    """

    weights: np.ndarray
    lowest: np.ndarray

    @classmethod
    def fit(cls, y: np.ndarray, mean: np.ndarray) -> "NoiseModel":
        """Maximise the likelihood of held-out residuals, under a weak prior."""
        known = ~np.isnan(mean).any(axis=1)
        y, mean = y[known], mean[known]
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
    inverse_mean = reciprocal(parts.mean(axis=0), 1e-24)
    start = np.log([0.8, 0.2])

    def cost(log_weight: np.ndarray) -> float:
        variance = (parts * inverse_mean) @ np.exp(log_weight)
        return np.sum(squared_residuals / typical / variance + np.log(variance)) + np.sum((log_weight - start) ** 2)

    from scipy import optimize

    fitted = optimize.minimize(cost, start, bounds=[(-3.0, 2.0)] * 2)
    return typical * inverse_mean * np.exp(fitted.x)
