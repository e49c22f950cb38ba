"""The exact posterior."""

import numpy as np
from scipy.linalg.blas import dtrmm

from dino.covariances.base import Covariance
from dino.linalg import solve, whiten
from dino.posterior import Posterior, Support
from shift_core.data.rows import Rows
from shift_core.types import Params


def solve_exact(covariance: Covariance, params: Params, rows: Rows) -> Posterior:
    support = Support(covariance, params, rows.x, rows.domain, 1 / rows.weight)
    return Posterior(support, solve(support.lower, rows.y), None)


def extend_exact(posterior: Posterior, params: Params, rows: Rows) -> Posterior:
    """The earlier labels enter through their whitened values, which further rows leave as they are."""
    support, count = posterior.support.extended(params, rows.x, rows.domain, 1 / rows.weight), len(posterior.weights)
    earlier = whitened_weights(posterior)
    below, corner = np.split(np.asarray(support.lower[count:]), [count], axis=1)
    whitened = np.r_[earlier, whiten(corner, rows.y - below @ earlier)]
    return Posterior(support, whiten(support.lower, whitened, transposed=True), None)


def whitened_weights(posterior: Posterior) -> np.ndarray:
    """Lᵀ·weights. Only the factor's lower triangle holds it."""
    lower = posterior.support.lower
    if not isinstance(lower, np.ndarray):
        # On a GPU the upper triangle is zero.
        return np.asarray(posterior.weights.T @ lower).T
    return dtrmm(1.0, lower.T, posterior.weights)
