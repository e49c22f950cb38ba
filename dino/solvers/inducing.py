"""An inducing-point posterior (FITC), in memory that does not grow with the number of rows."""

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.blas import dsyrk

from dino.covariances.base import Covariance
from dino.linalg import factorise, solve, whiten
from dino.posterior import Posterior, Support
from dino.solvers.exact import whitened_weights
from shift_core.data.rows import Rows, sample_rows, target_first_sample
from shift_core.types import Params


def solve_inducing(
    covariance: Covariance, params: Params, rows: Rows, size: int, rng: np.random.Generator
) -> Posterior:
    """The target's rows are the first choice of inducing points, which keeps their covariances exact."""
    chosen = target_first_sample(rng, rows.in_target, size)
    support = Support(covariance, params, rows.x[chosen], rows.domain[chosen], None)
    return _absorb(support, np.eye(len(chosen)), np.zeros((len(chosen), rows.y.shape[1])), rows)


def extend_inducing(posterior: Posterior, params: Params, rows: Rows, rng: np.random.Generator) -> Posterior:
    """The new rows become inducing points too, as many of them as there were points before."""
    assert posterior.inner is not None
    chosen = sample_rows(rng, np.ones(len(rows.x), bool), len(posterior.inner))
    support = posterior.support.extended(params, rows.x[chosen], rows.domain[chosen], None)
    precision = np.tril(posterior.inner) @ np.tril(posterior.inner).T
    projected = np.pad(precision @ whitened_weights(posterior), ((0, len(chosen)), (0, 0)))
    return _absorb(support, block_diag(precision, np.eye(len(chosen))), projected, rows)


def _absorb(support: Support, precision: np.ndarray, projected: np.ndarray, rows: Rows) -> Posterior:
    """Add rows to a Gaussian over the whitened values at the inducing points, given in its natural parameters."""
    precision = np.asfortranarray(precision)
    for part, points, cross in support.crosses(rows.x, rows.domain):
        features = whiten(support.lower, cross.T)
        unexplained = np.maximum(points.variance - np.einsum("ij,ij->j", features, features), 0)
        spread = np.sqrt(points.noise / rows.weight[part] + unexplained)
        features /= spread
        precision = dsyrk(1.0, features, beta=1.0, c=precision, lower=True, overwrite_c=True)
        projected += features @ (rows.y[part] / spread[:, None])
    inner, _ = factorise(precision.copy)
    return Posterior(support, whiten(support.lower, solve(inner, projected), transposed=True), inner)
