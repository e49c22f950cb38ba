"""Ways to condition a covariance on labelled rows. Each gives a `dino.posterior.Posterior`."""

from dataclasses import replace

import numpy as np
import psutil

from dino.covariances.base import Covariance
from dino.posterior import Posterior
from dino.solvers.exact import extend_exact, solve_exact
from dino.solvers.inducing import extend_inducing, solve_inducing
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


def extend(posterior: Posterior, params: Params, rows: Rows, rng: np.random.Generator) -> Posterior:
    """Condition on further rows too. `params` may differ only in what concerns their domain."""
    if not len(rows.x):
        return with_params(posterior, params)
    if posterior.inner is None:
        return extend_exact(posterior, params, rows)
    return extend_inducing(posterior, params, rows, rng)


def with_params(posterior: Posterior, params: Params) -> Posterior:
    """The same posterior under `params` that differ only in what concerns another domain."""
    support = replace(posterior.support, params=params)
    vars(support)["factor"] = posterior.support.factor
    return replace(posterior, support=support)
