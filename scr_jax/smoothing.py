"""Feature distribution smoothing (FDS, Yang et al. 2021)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from shift_core.types import Array

BINS = 20
MOMENTUM = 0.9
_WINDOW = np.exp(-(np.arange(-2, 3) ** 2) / (2 * 2.0**2))


class BinStatistics(NamedTuple):
    """Running feature moments per label bin, and the sums of the epoch under way."""

    mean: Array
    variance: Array
    seen: Array
    rows: Array
    total: Array
    squares: Array

    @classmethod
    def empty(cls, features: int) -> "BinStatistics":
        zeros, none = jnp.zeros((BINS, features)), jnp.zeros((BINS, 1))
        return cls(zeros, zeros + 1, none > 0, none, zeros, zeros)


def label_bins(labels: Array, lowest: Array, highest: Array) -> jax.Array:
    """Equal-width bins of the first output."""
    position = (labels[:, 0] - lowest) / jnp.maximum(highest - lowest, 1e-30)
    return jnp.clip(position * BINS, 0, BINS - 1).astype(int)


def smooth_features(features: Array, bins: Array, statistics: BinStatistics) -> jax.Array:
    """Move each row from its bin's moments to the smoothed ones, once the bin has been seen."""
    mean, variance = statistics.mean[bins], statistics.variance[bins]
    ratio = _across_bins(statistics.variance, statistics.seen)[bins] / jnp.maximum(variance, 1e-12)
    moved = (features - mean) * jnp.sqrt(jnp.clip(ratio, 0.1, 10)) + _across_bins(statistics.mean, statistics.seen)[
        bins
    ]
    return jnp.where(statistics.seen[bins], moved, features)


def observe(statistics: BinStatistics, features: Array, bins: Array, ends_epoch: Array) -> BinStatistics:
    """Add a batch to the sums, and fold them into the running moments when the epoch ends."""
    features = jax.lax.stop_gradient(features)
    count = statistics.rows + jnp.bincount(bins, length=BINS)[:, None]
    total = statistics.total + jax.ops.segment_sum(features, bins, BINS)
    squares = statistics.squares + jax.ops.segment_sum(features**2, bins, BINS)
    mean = total / jnp.maximum(count, 1)
    variance = jnp.maximum(squares - count * mean**2, 0) / jnp.maximum(count - 1, 1)
    updated = ends_epoch & (count > 1)
    rate = updated * jnp.where(statistics.seen, 1 - MOMENTUM, 1)
    return BinStatistics(
        statistics.mean + rate * (mean - statistics.mean),
        statistics.variance + rate * (variance - statistics.variance),
        statistics.seen | updated,
        *(jnp.where(ends_epoch, 0, running) for running in (count, total, squares)),
    )


def _across_bins(values: Array, seen: Array) -> jax.Array:
    def convolve(array: Array) -> jax.Array:
        padded = jnp.pad(array, ((2, 2), (0, 0)), mode="reflect")
        return jnp.stack(
            [weight * padded[offset : offset + BINS] for offset, weight in enumerate(_WINDOW.tolist())]
        ).sum(0)

    return convolve(values * seen) / jnp.maximum(convolve(seen), 1e-12)
