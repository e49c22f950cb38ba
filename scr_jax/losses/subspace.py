"""Losses that align source features with those of unlabelled target rows."""

import jax
import jax.numpy as jnp

from scr_jax.losses.shapes import check_comparable
from shift_core.numerics import exact_dot, safe_sqrt
from shift_core.types import Array

_RESOLUTION = 1e-6
_Eigen = tuple[jax.Array, jax.Array]


def rsd_loss(source_features: Array, target_features: Array, mismatch_weight: float = 0.01) -> jax.Array:
    """Representation subspace distance (Chen et al. 2021). It needs fewer rows than features."""
    check_comparable(source_features, target_features)
    if source_features.shape != target_features.shape or source_features.shape[0] >= source_features.shape[1]:
        raise ValueError(
            "RSD needs equal batches with fewer rows than features; "
            f"got {source_features.shape} and {target_features.shape}. Lower batch_size."
        )
    overlap = exact_dot(_gram_spectrum(source_features)[1].T, _gram_spectrum(target_features)[1])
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
    check_comparable(source_features, target_features)
    rows = max(len(source_features), len(target_features))
    # Rows of zeros leave a Gram matrix as it is, and give both spectra the same length.
    designs = [
        jnp.pad(jnp.c_[jnp.ones_like(features[:, 0]), features], ((0, rows - len(features)), (0, 0)))
        for features in (source_features, target_features)
    ]
    spectra = [_gram_spectrum(design) for design in designs]
    within = jnp.stack([jnp.sum(jnp.cumsum(values) <= share * values.sum()) for values, _ in spectra])
    rank = jnp.maximum(within.max() - 1, 1)
    kept = jnp.arange(len(spectra[0][0])) < rank
    source, target = (
        exact_dot(vectors * kept / jnp.maximum(values / values[0], _RESOLUTION), vectors.T)
        for values, vectors in spectra
    )
    lengths = safe_sqrt(jnp.sum(source**2, axis=0)) * safe_sqrt(jnp.sum(target**2, axis=0))
    cosines = jnp.sum(source * target, axis=0) / jnp.maximum(lengths, 1e-12)
    scale_gap = safe_sqrt(jnp.sum((spectra[0][0] - spectra[1][0]) ** 2, where=kept)) / rank
    return angle_weight * jnp.mean(1 - cosines) + scale_weight * scale_gap


def _gram_spectrum(matrix: Array) -> _Eigen:
    """The leading eigenpairs of MᵀM, found on M's shorter side. Vectors of a vanishing value may shrink to zero."""
    if matrix.shape[0] >= matrix.shape[1]:
        return _eigen(exact_dot(matrix.T, matrix))
    values, vectors = _eigen(exact_dot(matrix, matrix.T))
    return values, exact_dot(matrix.T, vectors) / jnp.sqrt(jnp.maximum(values, _RESOLUTION * values[0] + 1e-12))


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
