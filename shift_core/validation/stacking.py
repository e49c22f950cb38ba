"""Weights for blending several predictors."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import nnls

from shift_core.data.domains import TARGET
from shift_core.data.rows import Prediction
from shift_core.storage.schema import storable

RESAMPLES = 100
T = TypeVar("T")


@storable("blend_weight")
class Weights(NamedTuple):
    """A predictor's share for target rows, and for source rows, where a target-only one has none."""

    target: float = 1.0
    source: float = 1.0

    def of(self, domain: np.ndarray) -> np.ndarray:
        return np.where(domain == TARGET, self.target, self.source)[:, None]


def with_say(parts: Iterable[tuple[T, Weights]], domain: np.ndarray) -> list[tuple[T, np.ndarray]]:
    """The parts that count for any of these rows, each with its weights `(rows, 1)`."""
    return [(part, own) for part, weights in parts if (own := weights.of(domain)).any()]


def blend(parts: list[tuple[Prediction, np.ndarray]]) -> Prediction:
    """The mean and spread of a mixture, which widens where its parts disagree."""
    mean = np.sum([weight * own.mean for own, weight in parts], axis=0)
    variance = np.sum([weight * (own.std**2 + (own.mean - mean) ** 2) for own, weight in parts], axis=0)
    return Prediction(mean, np.sqrt(variance))


def discounted_by_error(prior: np.ndarray, residuals: np.ndarray, power: float) -> np.ndarray:
    """Prior weights divided by a power of each predictor's squared error, so that a clearly poor one keeps little."""
    squared = np.sum(residuals**2, axis=(0, 1))
    weights = prior / (squared / squared.max() + 1e-12) ** power if squared.any() else prior
    return weights / weights.sum()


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
