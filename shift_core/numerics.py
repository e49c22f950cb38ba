"""Small array functions whose naive forms have a trap."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from shift_core.types import Array

SQUARED_DISTANCE_FLOOR = 1e-12


def exact_dot(a: Array, b: Array) -> jax.Array:
    """A matrix product at full precision; accelerators round float32 products by default."""
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def safe_sqrt(x: Array) -> jax.Array:
    """A square root with gradient 0 at 0. The input is guarded too, because 0 * inf is NaN."""
    positive = x > 0
    return jnp.where(positive, jnp.sqrt(jnp.where(positive, x, 1)), 0 * x)


def squared_distances(a: Array, b: Array) -> jax.Array:
    """Squared distances between the rows of `a` and of `b`, centred first to limit cancellation."""
    centre = jax.lax.stop_gradient(jnp.mean(a, axis=0))
    a, b = a - centre, b - centre
    return jnp.maximum(jnp.sum(a * a, 1)[:, None] + jnp.sum(b * b, 1) - 2 * exact_dot(a, b.T), 0)


def feature_distances(features: Array) -> jax.Array:
    return jnp.sqrt(jnp.maximum(squared_distances(features, features), SQUARED_DISTANCE_FLOOR))


def label_distances(labels: Array) -> jax.Array:
    """Euclidean distances from explicit differences, so that ties are exactly zero."""
    labels = jnp.reshape(labels, (len(labels), -1))
    return safe_sqrt(jnp.sum((labels[:, None] - labels) ** 2, axis=-1))


def soft_clip(x: Array, limit: float = 3.0) -> Any:
    """Leave values within ±limit alone and compress the rest logarithmically, on the host or the device."""
    xp: Any = np if isinstance(x, np.ndarray) else jnp
    inner = xp.clip(x, -limit, limit)
    return inner + xp.sign(x) * xp.log1p(xp.abs(x - inner))


def reciprocal(x: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """1/x, or 0 where x is no more than `floor`, so that a constant feature has no effect."""
    return np.divide(1.0, x, out=np.zeros_like(x), where=x > floor)


def as_float(x: Array) -> jax.Array:
    """Images travel as uint8 and become [0, 1] floats only on the device."""
    return jnp.asarray(x, jnp.float32) / 255 if x.dtype == np.uint8 else jnp.asarray(x)
