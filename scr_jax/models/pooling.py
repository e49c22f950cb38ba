"""ResNet's max pooling. The stock gradient is a scatter, which is slow on a GPU."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np


def max_pool(x: jax.Array) -> jax.Array:
    """The maximum of 3x3 windows, with stride 2 and padding 1, on `(rows, height, width, channels)`."""
    to_even = (0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)
    return _pool_even(jnp.pad(x, to_even, constant_values=-jnp.inf))


@jax.custom_vjp
def _pool_even(x: jax.Array) -> jax.Array:
    return _forward(x)[0]


def _forward(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each window's maximum, and which of its nine cells holds it."""
    _, height, width, _ = x.shape
    padded = jnp.pad(x, ((0, 0), (1, 0), (1, 0), (0, 0)), constant_values=-jnp.inf)
    best, *rest = (padded[:, i : i + height - 1 : 2, j : j + width - 1 : 2] for i, j in product(range(3), repeat=2))
    winner = jnp.zeros(best.shape, jnp.int8)
    for number, cell in enumerate(rest, 1):
        winner, best = jnp.where(cell > best, jnp.int8(number), winner), jnp.maximum(cell, best)
    # The barrier makes XLA store the small winners, so the backward pass never reads the inputs.
    return jax.lax.optimization_barrier((best, winner))


def _backward(winner: jax.Array, gradient: jax.Array) -> tuple[jax.Array]:
    """Each 2x2 block of inputs collects from the four windows that overlap it."""
    rows, height, width, channels = gradient.shape
    winner, gradient = (jnp.pad(array, ((0, 0), (0, 1), (0, 1), (0, 0))) for array in (winner, gradient))
    total = jnp.zeros((), gradient.dtype)
    for down, right in product(range(2), repeat=2):
        i, j = np.arange(2)[:, None] + 1 - 2 * down, np.arange(2) + 1 - 2 * right
        cell = np.where((i >= 0) & (j >= 0), 3 * i + j, -1).astype(np.int8)[:, None, :, None]
        windows = np.s_[:, down : down + height, None, right : right + width, None]
        total += jnp.where(winner[windows] == cell, gradient[windows], 0)
    return (total.reshape(rows, 2 * height, 2 * width, channels),)


_pool_even.defvjp(_forward, _backward)
