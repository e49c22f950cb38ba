"""L_svd and its variants: real and mixed features should have the same spectrum."""

import chex
import jax
import jax.numpy as jnp

from scr_jax.losses.shapes import check_comparable
from shift_core.numerics import exact_dot, safe_sqrt
from shift_core.types import Array

# 2**9 power iterations leave a relative error under 3e-4 however close the top two values are.
_NORMALISATIONS, _SQUARINGS = 3, 3


def spectral_norm(matrix: Array) -> jax.Array:
    """The largest singular value.

    Squaring the small Gram matrix gives the projector on its top eigenvectors. Unlike an SVD, that
    batches well, and its gradient stays finite when singular values repeat.
    """
    chex.assert_rank(matrix, 2)
    wide = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
    gram = exact_dot(wide, wide.T)
    projector = _unit_trace(jax.lax.stop_gradient(gram))
    for _ in range(_NORMALISATIONS):
        for _ in range(_SQUARINGS):
            projector = exact_dot(projector, projector)
        projector = _unit_trace(projector)
    return safe_sqrt(jnp.sum(projector * gram))


def spectral_alignment_loss(real_features: Array, mixed_features: Array, scale_free: bool = False) -> jax.Array:
    """|σ_max(F) − σ_max(F')|, divided by their sum if `scale_free`."""
    check_comparable(real_features, mixed_features)
    real, mixed = spectral_norm(real_features), spectral_norm(mixed_features)
    return jnp.abs(real - mixed) / (jnp.where(real + mixed > 0, real + mixed, 1) if scale_free else 1)


def nuclear_alignment_loss(real_features: Array, mixed_features: Array) -> jax.Array:
    """The gap between the sums of the singular values."""
    check_comparable(real_features, mixed_features)
    return jnp.abs(jnp.linalg.svdvals(real_features).sum() - jnp.linalg.svdvals(mixed_features).sum())


def frobenius_alignment_loss(real_features: Array, mixed_features: Array) -> jax.Array:
    """The gap between the Frobenius norms."""
    check_comparable(real_features, mixed_features)
    return jnp.abs(safe_sqrt(jnp.sum(real_features**2)) - safe_sqrt(jnp.sum(mixed_features**2)))


def _unit_trace(matrix: jax.Array) -> jax.Array:
    return matrix / jnp.maximum(jnp.trace(matrix), jnp.finfo(matrix.dtype).tiny)
