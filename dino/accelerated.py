"""A large exact GP on a GPU, where the kernel matrix and its Cholesky factor are built and stay."""

import jax
import jax.numpy as jnp
import numpy as np

from dino.covariances.base import Covariance
from dino.linalg import RELATIVE_JITTERS, whiten
from shift_core.training import devices
from shift_core.training.compiled import compiled
from shift_core.types import Array, Params, PyTree

# With fewer rows, the host has finished before a program for that number of rows is compiled.
MIN_ROWS = 4096


def is_worthwhile(rows: int) -> bool:
    return rows >= MIN_ROWS and jax.default_backend() == "gpu" and devices.fits_on_device(8 * rows**2)


def factorise(
    covariance: Covariance, params: Params, x: np.ndarray, domain: np.ndarray, noise_scale: np.ndarray
) -> tuple[jax.Array, float] | None:
    """The lower factor and its jitter. None leaves it to the host, which takes smaller blocks and explains failures."""
    for relative in RELATIVE_JITTERS:
        try:
            lower, jitter, succeeded = _factor(covariance, params, x, domain, noise_scale, relative)
            if succeeded:
                return lower, float(jitter)
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            break
        del lower
    return None


@compiled(static_argnums=0)
def marginals(
    covariance: Covariance,
    params: Params,
    support: tuple[Array, Array],
    lower: jax.Array,
    weights: Array,
    rows: tuple[Array, Array],
) -> tuple[jax.Array, jax.Array]:
    """Each row's mean, and its variance with noise."""
    points = covariance.embed(params, *rows)
    cross = _in_strips(covariance, params, points, covariance.embed(params, *support))
    unexplained = covariance.variance(params, points) - jnp.sum(whiten(lower, cross.T) ** 2, axis=0)
    return cross @ weights, jnp.maximum(unexplained, 0) + covariance.noise(params, rows[1])


@compiled(static_argnums=0)
def _factor(
    covariance: Covariance, params: Params, x: Array, domain: Array, noise_scale: Array, relative_jitter: float
) -> tuple[jax.Array, jax.Array, jax.Array]:
    points, noise = covariance.embed(params, x, domain), covariance.noise(params, domain) * noise_scale
    jitter = relative_jitter * jnp.mean(covariance.variance(params, points) + noise)
    matrix = _in_strips(covariance, params, points, points).at[jnp.diag_indices(len(x))].add(noise + jitter)
    # The solver is column-major, so the transpose of this symmetric matrix reaches it without a copy.
    lower = jnp.linalg.cholesky(matrix.T, symmetrize_input=False)
    return lower, jitter, jnp.isfinite(lower.diagonal()).all()


def _in_strips(covariance: Covariance, params: Params, a: PyTree, b: PyTree) -> jax.Array:
    def row(point: PyTree) -> jax.Array:
        return covariance.between(params, jax.tree.map(lambda array: array[None], point), b)[0]

    return jax.lax.map(row, a, batch_size=covariance.block_rows)
