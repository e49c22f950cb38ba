"""A small convolutional network for images, sized to train on a CPU."""

import math

import jax
import jax.numpy as jnp
from flax import nnx

from shift_core.networks.layers import Mix, dense, no_mix

_CHANNELS = (16, 32, 48, 64)
_LARGEST_SIDE = 64
_FINAL_SIDE = 4


class Downsample(nnx.Module):
    """A 4x4 convolution with stride 2, written as a product of patches and weights.

    Unlike a convolution op, that form stays fast on a CPU under `scan`, `vmap` and second derivatives.
    """

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.linear = nnx.Linear(16 * inputs, outputs, kernel_init=nnx.initializers.he_uniform(), rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        x = jnp.pad(x, ((0, 0), (1, 1 + x.shape[1] % 2), (1, 1 + x.shape[2] % 2), (0, 0)))
        n, height, width, channels = x.shape
        cells = x.reshape(n, height // 2, 2, width // 2, 2 * channels).swapaxes(2, 3).reshape(n, height // 2, width // 2, -1)
        corners = [cells[:, :-1, :-1], cells[:, :-1, 1:], cells[:, 1:, :-1], cells[:, 1:, 1:]]
        return self.linear(jnp.concatenate(corners, axis=-1))


class ConvNet(nnx.Module):
    """Halves the image down to 4x4 and flattens it, which keeps positions. Mixing follows the last convolution."""

    def __init__(self, input_shape: tuple[int, ...], rngs: nnx.Rngs, width: int = 128) -> None:
        *sides, channels = input_shape
        self.pool = math.ceil(max(sides) / _LARGEST_SIDE)
        sides = [math.ceil(side / self.pool) for side in sides]
        layers = []
        for outputs in _CHANNELS:
            layers.append(Downsample(channels, outputs, rngs))
            sides, channels = [math.ceil(side / 2) for side in sides], outputs
            if max(sides) <= _FINAL_SIDE:
                break
        self.layers = nnx.List(layers)
        self.top = dense(math.prod(sides) * channels, width, rngs)

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        if self.pool > 1:
            x = nnx.avg_pool(x, (self.pool,) * 2, (self.pool,) * 2, "SAME")
        hidden = 2 * x - 1
        for layer in self.layers:
            hidden = nnx.relu(layer(hidden))
        return nnx.relu(self.top(mix(hidden.reshape(len(x), -1))))
