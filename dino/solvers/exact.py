"""The exact posterior, and its closed-form cross-validation."""

from functools import partial

import numpy as np

from dino.covariances.base import Covariance
from dino.linalg import factorise, solve, whiten
from dino.posterior import Posterior, Support
from shift_core.data.rows import Rows
from shift_core.types import Params


def solve_exact(covariance: Covariance, params: Params, rows: Rows) -> Posterior:
    support = Support(covariance, params, rows.x, rows.domain, np.ones(len(rows.x)))
    return Posterior(support, solve(support.lower, rows.y), None)


def held_out_residuals(
    posterior: Posterior, positions: np.ndarray, fold: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Residuals and predictive variances of training rows, each left out alone or together with its fold."""
    lower = posterior.support.lower
    # L⁻¹ is lower triangular, so rows near the end, like the target's, cost almost nothing.
    first = positions.min()
    picked = np.zeros((len(lower) - first, len(positions)), order="F")
    picked[positions - first, np.arange(len(positions))] = 1
    root, weights = whiten(lower[first:, first:], picked), posterior.weights[positions]
    if fold is None:
        variance = 1 / np.sum(root**2, axis=0)
        return weights * variance[:, None], variance
    residuals, variance = np.empty_like(weights), np.empty(len(positions))
    for held in (fold == number for number in np.unique(fold)):
        columns = root[:, held]
        precision, _ = factorise(partial(np.matmul, columns.T, columns))
        residuals[held] = solve(precision, weights[held])
        variance[held] = np.sum(whiten(precision, np.eye(len(precision))) ** 2, axis=0)
    return residuals, variance
