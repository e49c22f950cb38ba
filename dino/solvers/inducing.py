"""An inducing-point posterior (FITC), in memory that does not grow with the number of rows."""

import numpy as np
from scipy.linalg.blas import dsyrk

from dino.covariances.base import Covariance
from dino.linalg import factorise, solve, whiten
from dino.posterior import Posterior, Support
from shift_core.data.rows import Rows, target_first_sample
from shift_core.types import Params


def solve_inducing(
    covariance: Covariance, params: Params, rows: Rows, size: int, rng: np.random.Generator
) -> Posterior:
    """The target's rows are the first choice of inducing points, which keeps their covariances exact."""
    chosen = target_first_sample(rng, rows.in_target, size)
    support = Support(covariance, params, rows.x[chosen], rows.domain[chosen], None)
    precision, projected = np.eye(len(chosen), order="F"), np.zeros((len(chosen), rows.y.shape[1]))
    for part, points, cross in support.crosses(rows.x, rows.domain):
        features = whiten(support.lower, cross.T)
        unexplained = np.maximum(points.variance - np.einsum("ij,ij->j", features, features), 0)
        spread = np.sqrt(points.noise + unexplained)
        features /= spread
        precision = dsyrk(1.0, features, beta=1.0, c=precision, lower=True, overwrite_c=True)
        projected += features @ (rows.y[part] / spread[:, None])
    inner, _ = factorise(precision.copy)
    return Posterior(support, whiten(support.lower, solve(inner, projected), transposed=True), inner)
