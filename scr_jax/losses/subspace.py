"""Losses that align source features with those of unlabelled target rows."""

import jax
import jax.numpy as jnp

from shift_core.numerics import exact_dot, safe_sqrt
from shift_core.types import Array

_RESOLUTION = 1e-6
_Eigen = tuple[jax.Array, jax.Array]


def rsd_loss(source_features: Array, target_features: Array, mismatch_weight: float = 0.01) -> jax.Array:
    """Representation subspace distance (Chen et al. 2021). It needs fewer rows than features."""
    if source_features.shape != target_features.shape or source_features.shape[0] >= source_features.shape[1]:
        raise ValueError(
            "RSD needs equal batches with fewer rows than features; "
            f"got {source_features.shape} and {target_features.shape}. Lower batch_size."
        )
    overlap = exact_dot(_row_basis(source_features), _row_basis(target_features).T)
    squared_cosines, source_axes = _eigen(exact_dot(overlap, overlap.T))
    _, target_axes = _eigen(exact_dot(overlap.T, overlap))
    mismatch = safe_sqrt(jnp.sum((jnp.abs(source_axes) - jnp.abs(target_axes)) ** 2))
    return safe_sqrt(1 - squared_cosines).sum() + mismatch_weight * mismatch


def dare_gram_loss(
    source_features: Array,
    target_features: Array,
    angle_weight: float = 0.05,
    scale_weight: float = 1e-3,
    share: float = 0.9,
) -> jax.Array:
    """DARE-GRAM (Nejjar et al. 2023): align the truncated inverse Gram matrices and their spectra."""
    designs = [
        jnp.pad(features, ((0, 0), (1, 0)), constant_values=1) for features in (source_features, target_features)
    ]
    spectra = [_eigen(exact_dot(design.T, design)) for design in designs]
    within = jnp.stack([jnp.sum(jnp.cumsum(values) <= share * values.sum()) for values, _ in spectra])
    rank = jnp.maximum(within.max() - 1, 1)
    kept = jnp.arange(designs[0].shape[1]) < rank
    source, target = (
        exact_dot(vectors * kept / jnp.maximum(values / values[0], _RESOLUTION), vectors.T)
        for values, vectors in spectra
    )
    lengths = safe_sqrt(jnp.sum(source**2, axis=0)) * safe_sqrt(jnp.sum(target**2, axis=0))
    cosines = jnp.sum(source * target, axis=0) / jnp.maximum(lengths, 1e-12)
    scale_gap = safe_sqrt(jnp.sum((spectra[0][0] - spectra[1][0]) ** 2, where=kept)) / rank
    return angle_weight * jnp.mean(1 - cosines) + scale_weight * scale_gap


def _row_basis(features: Array) -> jax.Array:
    """The right singular vectors, as rows. Those of a vanishing singular value shrink to zero."""
    values, vectors = _eigen(exact_dot(features, features.T))
    return exact_dot(vectors.T, features) / jnp.sqrt(jnp.maximum(values, _RESOLUTION * values[0] + 1e-12))[:, None]


@jax.custom_jvp
def _eigen(symmetric: jax.Array) -> _Eigen:
    """Eigenvalues in descending order, with a derivative that stays finite when they repeat."""
    values, vectors = jnp.linalg.eigh(symmetric)
    return values[::-1], vectors[:, ::-1]


@_eigen.defjvp
def _eigen_jvp(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[_Eigen, _Eigen]:
    values, vectors = _eigen(*primals)
    rotated = exact_dot(exact_dot(vectors.T, tangents[0]), vectors)
    gaps = values - values[:, None]
    damped_inverse = gaps / (gaps**2 + (_RESOLUTION * values[0]) ** 2 + 1e-24)
    return (values, vectors), (jnp.diagonal(rotated), exact_dot(vectors, damped_inverse * rotated))
