"""Weights for blending several predictors."""

import numpy as np
from scipy.optimize import nnls

from shift_core.rows import Prediction

RESAMPLES = 100


def blend(weights: np.ndarray, predictions: list[Prediction]) -> Prediction:
    """The mean and spread of a mixture, which widens where its parts disagree."""
    means, stds = map(np.array, zip(*predictions, strict=True))
    mean = np.tensordot(weights, means, 1)
    return Prediction(mean, np.sqrt(np.tensordot(weights, stds**2 + (means - mean) ** 2, 1)))


def steady_weights(
    residuals: np.ndarray, rng: np.random.Generator, prior: np.ndarray | None = None, pull: float = 0.0
) -> np.ndarray:
    """Non-negative weights that sum to one and make the blended residuals small.

    The best weights on a few rows jump about, so this averages them over Bayesian-bootstrap
    reweightings of the rows.

    Args:
        residuals: Held-out residuals `(rows, outputs, predictors)`.
        rng: Draws the reweightings.
        prior: The weights to use with no evidence; equal by default.
        pull: How many rows' worth of error a unit step away from `prior` costs.
    """
    rows, _, count = residuals.shape
    prior = np.full(count, 1 / count) if prior is None else prior
    typical = np.mean((residuals @ prior) ** 2) if rows else 0.0
    if not typical > 0:
        return prior
    products = np.einsum("roi,roj->rij", residuals, residuals) / (typical * residuals.shape[1])
    away = np.eye(count) - prior[:, None]
    costs = np.tensordot(rng.exponential(size=(RESAMPLES, rows)), products, 1) + pull * away.T @ away
    return np.mean([_minimise_on_simplex(cost / (rows + pull)) for cost in costs], axis=0)


def _minimise_on_simplex(cost: np.ndarray) -> np.ndarray:
    """wᵀCw is homogeneous, so a soft sum-to-one row and a rescaling give the constrained minimum."""
    values, vectors = np.linalg.eigh(cost)
    root = np.sqrt(np.maximum(values, 1e-9))[:, None] * vectors.T
    weights, _ = nnls(np.vstack([root, np.ones(len(cost))]), np.r_[np.zeros(len(cost)), 1.0], maxiter=1000)
    return weights / weights.sum()
