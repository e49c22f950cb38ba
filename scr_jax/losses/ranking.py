"""Losses that ask neighbours in feature space to be ordered as they are in label space."""

import jax
import jax.numpy as jnp

from scr_jax.losses.shapes import check_labelled
from shift_core.numerics import exact_dot, feature_distances, safe_sqrt
from shift_core.types import Array

_INTERPOLATION = 2.0
_TEMPERATURE = 2.0


def ranksim_loss(features: Array, labels: Array) -> jax.Array:
    """RankSim (Gong et al. 2022) on the first row of each distinct scalar label."""
    check_labelled(features, labels)
    if labels.size != len(labels):
        raise ValueError(f"RankSim needs one output; got labels of shape {labels.shape}.")
    labels = jnp.ravel(labels)
    kept = (~jnp.tril(labels[:, None] == labels, -1).any(axis=1)).astype(features.dtype)
    unit = features / jnp.maximum(safe_sqrt(jnp.sum(features**2, axis=1, keepdims=True)), 1e-12)
    gaps = _interpolated_ranks(exact_dot(unit, unit.T), kept) - _ranks(-jnp.abs(labels[:, None] - labels), kept)
    return jnp.sum(gaps**2 * kept * kept[:, None]) / kept.sum()


def rank_n_contrast_loss(features: Array, labels: Array) -> jax.Array:
    """Rank-N-Contrast (Zha et al. 2023): each pair competes with the rows at least as far in label."""
    check_labelled(features, labels)
    rows = len(labels)
    labels = jnp.reshape(labels, (rows, -1))
    gaps = jnp.abs(labels[:, None] - labels).sum(axis=-1)
    similarity = -feature_distances(features) / _TEMPERATURE
    other = ~jnp.eye(rows, dtype=bool)
    rivals = (gaps[:, None, :] >= gaps[:, :, None]) & other[:, None, :]
    competition = jax.nn.logsumexp(jnp.where(rivals, similarity[:, None, :], -1e30), axis=-1)
    return jnp.sum(competition - similarity, where=other) / max(rows * (rows - 1), 1)


def _ranks(values: jax.Array, kept: jax.Array) -> jax.Array:
    """Descending ranks within each row, among the kept columns, divided by their number."""
    own, rival = values[:, :, None], values[:, None, :]
    earlier = jnp.tri(len(kept), k=-1, dtype=bool)
    # A value is never compared with itself: two fused copies of it can differ by a rounding.
    ahead = ((rival >= own) & earlier) | ((rival > own) & earlier.T)
    return (1 + jnp.sum(ahead * kept, axis=-1)) / kept.sum()


@jax.custom_vjp
def _interpolated_ranks(values: jax.Array, kept: jax.Array) -> jax.Array:
    """Ranks have no gradient, so the backward pass re-ranks the values after a nudge."""
    return _ranks(values, kept)


def _backward(saved: tuple[jax.Array, jax.Array], gradient: jax.Array) -> tuple[jax.Array, None]:
    values, kept = saved
    change = _ranks(values + _INTERPOLATION * gradient, kept) - _ranks(values, kept)
    return change * kept * kept[:, None] / _INTERPOLATION, None


_interpolated_ranks.defvjp(lambda values, kept: (_ranks(values, kept), (values, kept)), _backward)
