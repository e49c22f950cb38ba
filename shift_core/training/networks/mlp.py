"""The tabular network of the SCR paper."""

import math
from collections.abc import Callable
from functools import partial

import jax
from flax import nnx

from shift_core.training.networks.layers import Mix, dense, no_mix

LEAKY_RELU = partial(nnx.leaky_relu, negative_slope=0.1)


class MLP(nnx.Module):
    """Dense layers on the flattened input. Hidden mixing follows the first activation."""

    def __init__(
        self,
        input_shape: tuple[int, ...],
        rngs: nnx.Rngs,
        widths: tuple[int, ...] = (128, 128),
        activation: Callable[[jax.Array], jax.Array] = LEAKY_RELU,
    ) -> None:
        inputs = (math.prod(input_shape), *widths[:-1])
        self.layers = nnx.List([dense(*sizes, rngs) for sizes in zip(inputs, widths, strict=True)])
        self.activation = activation

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        first, *rest = self.layers
        hidden = mix(self.activation(first(x.reshape(len(x), -1))))
        for layer in rest:
            hidden = self.activation(layer(hidden))
        return hidden
