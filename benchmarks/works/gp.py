from pathlib import Path

import jax
import numpy as np

from benchmarks.works import data
from benchmarks.works.data import Run
from dino import DINORegressor, kernels
from dino._neural_tangents import predict
from dino.covariances.plain import PlainCovariance
from dino.linalg import float64
from dino.solvers.exact import solve_exact
from shift_core.data.rows import Rows

NOISE = 0.05


def _fit_and_score(table: data.Table) -> Run:
    return lambda: table.error(DINORegressor(random_state=0).fit(table.x, table.y, table.domain).predict(table.x_test))


def default_recipe(data_dir: Path) -> Run:
    return _fit_and_score(data.wine(data_dir))


def large(data_dir: Path) -> Run:
    return _fit_and_score(data.generated(200_000))


def exact_nngp(data_dir: Path) -> Run:
    table = data.generated(10_000, target_rows=0)
    rows = Rows(table.x, table.y[:, None], np.zeros(len(table.y), int), table.marked)
    params = {"amplitude": 0.0, "scale": 0.0, "noise": np.log(NOISE), "target_noise": 0.0}

    def run() -> float:
        with float64():
            posterior = solve_exact(PlainCovariance(kernels.NetworkKernel()), params, rows)
            return table.error(posterior.marginals(table.x_test, rows.domain[: len(table.x_test)])[0])

    return run


def neural_tangents_nngp(data_dir: Path) -> Run:
    table = data.generated(10_000, target_rows=0)

    @jax.jit
    def marginals(x: jax.Array, y: jax.Array, x_test: jax.Array) -> tuple[jax.Array, jax.Array]:
        posterior = predict.gradient_descent_mse_ensemble(
            kernels.relu(), x, y, diag_reg=NOISE, diag_reg_absolute_scale=True
        )
        mean, covariance = posterior(x_test=x_test, get="nngp", compute_cov=True)
        return mean, covariance.diagonal()

    def run() -> float:
        with float64():
            return table.error(jax.device_get(marginals(table.x, table.y[:, None], table.x_test))[0])

    return run
