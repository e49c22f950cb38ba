"""Conventions shared by the backbones.

A backbone maps a batch to features. One that takes a `mix` argument calls it once, at its hidden
mixing point; `mix` may change the number of rows.
"""

from collections.abc import Callable
from typing import Any

import jax
from flax import nnx

Mix = Callable[[jax.Array], jax.Array]


def no_mix(hidden: jax.Array) -> jax.Array:
    return hidden


def uniform(bound: float) -> Callable[..., jax.Array]:
    def initialise(key: jax.Array, shape: tuple[int, ...], dtype: Any = float) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    return initialise


def dense(inputs: int, outputs: int, rngs: nnx.Rngs) -> nnx.Linear:
    """Starts uniform in ±1/sqrt(fan-in), as in both papers' code."""
    return nnx.Linear(inputs, outputs, kernel_init=uniform(inputs**-0.5), bias_init=uniform(inputs**-0.5), rngs=rngs)
