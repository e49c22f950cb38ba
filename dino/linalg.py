"""Cholesky algebra in float64. NumPy arrays stay on the host, where no shape needs compiling."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import scipy.linalg

from shift_core.types import Array

RELATIVE_JITTERS = (0.0, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2)


@contextmanager
def float64() -> Iterator[None]:
    """Switch float64 on for this block only. A TPU has none, so the block runs on its host."""
    on_host = (
        jax.default_device(jax.local_devices(backend="cpu")[0]) if jax.default_backend() == "tpu" else nullcontext()
    )
    with jax.enable_x64(True), on_host:
        yield


def factorise(build: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    """The lower Cholesky factor and the jitter that it took. Only lower triangles are read, and written.

    The factor takes the matrix's memory, so a failed attempt calls `build` again.
    """
    for relative in RELATIVE_JITTERS:
        matrix = build()
        if not np.isfinite(matrix.sum()):
            raise FloatingPointError("The kernel matrix holds NaN or infinity. Check kernel_fn and the inputs' scale.")
        jitter = relative * max(float(matrix.diagonal().mean()), 1e-12)
        matrix[np.diag_indices_from(matrix)] += jitter
        upper, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=False, clean=False, overwrite_a=True)
        if not failed:
            return upper.T, jitter
        del matrix, upper
    raise np.linalg.LinAlgError(
        f"The kernel matrix is not positive definite, even with jitter {jitter:.2g}. Check kernel_fn."
    )


def whiten(lower: Array, right: Array, transposed: bool = False) -> Any:
    """L⁻¹B, or L⁻ᵀB. It is worked out where L is, and a NumPy B gives a NumPy result."""
    if isinstance(lower, np.ndarray) and isinstance(right, np.ndarray):
        return scipy.linalg.solve_triangular(lower, right, lower=True, trans=int(transposed), check_finite=False)
    result = jax.scipy.linalg.solve_triangular(lower, right, lower=True, trans=int(transposed))
    return np.array(result) if isinstance(right, np.ndarray) and not isinstance(result, jax.core.Tracer) else result


def solve(lower: Array, right: Array) -> Any:
    """(LLᵀ)⁻¹B."""
    return whiten(lower, whiten(lower, right), transposed=True)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def gaussian_cost(covariance: jax.Array, y: jax.Array, log_det_weight: float) -> jax.Array:
    """w·log det C + ½ tr(YᵀC⁻¹Y). With w = outputs/2 it is the negative log-likelihood, up to a constant."""
    return _cost_forward(covariance, y, log_det_weight)[0]


def _cost_forward(covariance: jax.Array, y: jax.Array, weight: float) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    # LAPACK is column-major, so the transpose of this symmetric matrix reaches it without a strided copy.
    lower = jnp.linalg.cholesky(covariance.T, symmetrize_input=False)
    solved = solve(lower, y)
    return 2 * weight * jnp.log(lower.diagonal()).sum() + jnp.sum(y * solved) / 2, (lower, solved)


def _cost_backward(
    weight: float, saved: tuple[jax.Array, jax.Array], incoming: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The closed form is several times quicker than differentiating the factorisation."""
    lower, solved = saved
    # As above, the transpose only saves a copy.
    precision = solve(lower, jnp.eye(len(lower), dtype=lower.dtype)).T
    return incoming * (weight * precision - solved @ solved.T / 2), incoming * solved


gaussian_cost.defvjp(_cost_forward, _cost_backward)
