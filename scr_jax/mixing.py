"""Mixup, C-Mixup and k-Mixup as pure functions."""

from functools import cache

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import betaincinv

from shift_core.numerics import squared_distances
from shift_core.types import Array, Scalar

CANDIDATES = 128
PROPORTIONS = 1024
WINDOW_BANDWIDTHS = 4.0


def c_mixup_partners(
    key: jax.Array, anchors: Array, sorted_labels: Array, bandwidth: Scalar, candidates: int = CANDIDATES
) -> jax.Array:
    """For each anchor label, a position j drawn with probability ∝ exp(−‖y − y_j‖² / 2h²).

    Only rows within 4h in the first output have any weight to speak of, and sorting makes them a
    contiguous run. Evenly spaced candidates from that run stand for it, so the cost does not depend
    on the number of rows. A run no longer than `candidates` is used whole, and the draw is exact.

    Args:
        key: A random key.
        anchors: `(batch,)` or `(batch, outputs)`.
        sorted_labels: All labels, ascending in the first output. Rows of +inf may pad the end.
        bandwidth: h.
        candidates: How many rows compete for each anchor.
    """
    chex.assert_rank(anchors, {1, 2})
    chex.assert_shape(sorted_labels, (None, *anchors.shape[1:]))
    anchors, labels = jnp.reshape(anchors, (len(anchors), -1)), jnp.reshape(sorted_labels, (len(sorted_labels), -1))
    reach = WINDOW_BANDWIDTHS * bandwidth
    start = jnp.searchsorted(labels[:, 0], anchors[:, :1] - reach, side="left")
    length = jnp.searchsorted(labels[:, 0], anchors[:, :1] + reach, side="right") - start
    length = jnp.maximum(length, 1)
    offset, pick = jax.random.uniform(key, (2, len(anchors), 1))
    slots = jnp.arange(candidates)
    spaced = jnp.where(length > candidates, ((slots + offset) * (length / candidates)).astype(int), slots)
    positions = jnp.minimum(start + jnp.minimum(spaced, length - 1), len(labels) - 1)
    closeness = -jnp.sum(((labels[positions] - anchors[:, None]) / bandwidth) ** 2, axis=-1) / 2
    cumulative = jnp.cumsum(jax.nn.softmax(closeness, where=slots < length), axis=1)
    chosen = jnp.sum(cumulative < pick * cumulative[:, -1:], axis=1, keepdims=True)
    return jnp.take_along_axis(positions, chosen, axis=1, mode="clip")[:, 0]


def transport_partners(first: Array, second: Array) -> jax.Array:
    """k-Mixup: for each row of `first`, its row of `second` in the pairing of least squared distance."""
    chex.assert_equal_shape([first, second])
    rows, columns = optax.assignment.hungarian_algorithm(
        squared_distances(first.reshape(len(first), -1), second.reshape(len(second), -1))
    )
    return jnp.zeros_like(columns).at[rows].set(columns)


@cache
def proportion_quantiles(concentration: float) -> np.ndarray:
    """Equally likely values of λ ~ Beta(a, a). Choosing among them compiles far quicker than a Beta sampler."""
    return betaincinv(concentration, concentration, (np.arange(PROPORTIONS) + 0.5) / PROPORTIONS).astype(np.float32)


def mix(anchors: Array, partners: Array, share: Scalar) -> jax.Array:
    """λ·anchors + (1 − λ)·partners, for inputs, hidden activations and labels alike."""
    chex.assert_equal_shape([anchors, partners])
    chex.assert_is_broadcastable(jnp.shape(share), anchors.shape)
    return jnp.asarray(share * anchors + (1 - share) * partners, anchors.dtype)
