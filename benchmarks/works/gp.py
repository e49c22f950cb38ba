from pathlib import Path

import jax
import numpy as np

from benchmarks.works import data
from benchmarks.works.data import NOISE, Run
from dino.covariances.plain import PlainCovariance
from dino.kernels import NetworkKernel
from dino.linalg import float64, solve
from dino.posterior import Posterior, Support


def large(data_dir: Path) -> Run:
    from dino import DINORegressor

    table = data.generated(200_000)
    return lambda: table.error(DINORegressor(random_state=0).fit(table.x, table.y, table.domain).predict(table.x_test))


def _exact(kernel: str, rows: int) -> Run:
    """Mean and variance at fixed hyperparameters."""
    table, domain = data.generated(rows, target_rows=0), np.zeros(rows, int)
    params = {"amplitude": 0.0, "scale": 0.0, "noise": np.log(NOISE), "target_noise": 0.0}

    def run() -> float:
        with float64():
            support = Support(PlainCovariance(NetworkKernel(kernel)), params, table.x, domain, np.ones(rows))
            posterior = Posterior(support, solve(support.lower, table.y[:, None]), None)
            return table.error(posterior.marginals(table.x_test, np.zeros(len(table.x_test), int))[0])

    return run


def exact_nngp(data_dir: Path) -> Run:
    return _exact("relu", 10_000)


def exact_matern(data_dir: Path, rows: int = 20_000) -> Run:
    return _exact("matern", rows)


def neural_tangents_nngp(data_dir: Path) -> Run:
    from dino._neural_tangents import predict, stax

    table, layer = data.generated(10_000, target_rows=0), stax.Dense(1, 1.5, 0.05)
    kernel_fn = stax.serial(*[layer, stax.Relu()] * 6, layer)[2]

    @jax.jit
    def marginals(x: jax.Array, y: jax.Array, x_test: jax.Array) -> tuple[jax.Array, jax.Array]:
        posterior = predict.gradient_descent_mse_ensemble(kernel_fn, x, y, diag_reg=NOISE, diag_reg_absolute_scale=True)
        mean, covariance = posterior(x_test=x_test, get="nngp", compute_cov=True)
        return mean, covariance.diagonal()

    def run() -> float:
        with float64():
            return table.error(jax.device_get(marginals(table.x, table.y[:, None], table.x_test))[0])

    return run
