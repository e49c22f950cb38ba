"""Ways to condition a covariance on labelled rows. Each gives a `dino.posterior.Posterior`."""

import numpy as np
import psutil

from dino.covariances.base import Covariance
from dino.posterior import Posterior
from dino.solvers.exact import solve_exact
from dino.solvers.inducing import solve_inducing
from shift_core.data.rows import Rows
from shift_core.types import Params

MAX_EXACT_ROWS = 6000
INDUCING_ROWS = 1024


def condition(
    covariance: Covariance, params: Params, rows: Rows, max_exact_rows: int, rng: np.random.Generator
) -> Posterior:
    """The exact posterior, or past `max_exact_rows` the inducing-point one."""
    if len(rows.x) > max_exact_rows:
        return solve_inducing(covariance, params, rows, min(INDUCING_ROWS, max_exact_rows), rng)
    needed, available = 8 * len(rows.x) ** 2, psutil.virtual_memory().available
    if needed > available:
        raise MemoryError(
            f"An exact GP on {len(rows.x):,} rows needs {needed / 1e9:.1f} GB, and {available / 1e9:.1f} GB is free. "
            "Lower max_exact_rows to use the inducing-point solver."
        )
    return solve_exact(covariance, params, rows)
