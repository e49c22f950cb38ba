"""DINO-TRAIN at infinite width.

With β fixed and a full Gaussian read-out, f̃(x) = Σ_k f_k(x)·Φ_k(x) is exactly a GP at initialisation,
with K_DA = K·K_P, and its tangent kernel is Θ_DA = Θ·K_P. That kernel is constant in training, so the
MMD term has no gradient and does not move the limit.
"""

import chex
import jax
import jax.numpy as jnp

from dino.linalg import solve
from shift_core.types import Array


def gradient_flow_moments(
    ntk: tuple[Array, Array], nngp: tuple[Array, Array, Array], y: Array
) -> tuple[jax.Array, jax.Array]:
    """Mean and covariance, over initialisations, of wide networks trained to convergence.

    Args:
        ntk: Θ_DA(X, X), with any ridge on its diagonal, and Θ_DA(X*, X).
        nngp: K_DA(X, X), K_DA(X*, X) and K_DA(X*, X*).
        y: `(rows, outputs)`.
    """
    seen, new = len(y), len(ntk[1])
    chex.assert_rank(y, {1, 2})
    chex.assert_shape([*ntk, *nngp], [(seen, seen), (new, seen)] * 2 + [(new, new)])
    gain = solve(jnp.linalg.cholesky(ntk[0]), ntk[1].T).T
    train, cross, test = nngp
    return gain @ y, test + gain @ train @ gain.T - gain @ cross.T - cross @ gain.T


def gradient_flow_variance(gain: Array, train: Array, cross: Array, prior_variance: Array) -> Array:
    """The diagonal of that covariance, given G = Θ_DA(X*, X)·Θ_DA(X, X)⁻¹."""
    new, seen = gain.shape
    chex.assert_shape([train, cross, prior_variance], [(seen, seen), (new, seen), (new,)])
    return prior_variance + (gain * (gain @ train - 2 * cross)).sum(axis=1)
