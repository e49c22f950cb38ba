"""A small convolutional network for images, sized to train on a CPU."""

import math
from itertools import pairwise
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from shift_core.training.networks.layers import Mix, dense, no_mix
from shift_core.types import Scalar

_CHANNELS = (16, 32, 48)
_KEYPOINTS, _ATTENDED = 16, 2
_LARGEST_SIDE = 64
_FINAL_SIDE = 8
_CORNERS = np.s_[:, :-1, :-1], np.s_[:, :-1, 1:], np.s_[:, 1:, :-1], np.s_[:, 1:, 1:]


class Downsample(nnx.Module):
    """A 4x4 convolution with stride 2, written as a product of patches and weights.

    Unlike a convolution op, that form stays fast on a CPU under `scan`, `vmap` and second derivatives.
    """

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.linear = nnx.Linear(16 * inputs, outputs, kernel_init=nnx.initializers.he_uniform(), rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        x = jnp.pad(x, ((0, 0), (1, 1 + x.shape[1] % 2), (1, 1 + x.shape[2] % 2), (0, 0)))
        n, height, width, channels = x.shape
        cells = (
            x.reshape(n, height // 2, 2, width // 2, 2 * channels)
            .swapaxes(2, 3)
            .reshape(n, height // 2, width // 2, -1)
        )
        if cells.shape[-1] <= self.linear.out_features:
            return self.linear(jnp.concatenate([cells[corner] for corner in _CORNERS], axis=-1))
        # Copying costs more than multiplying, so the narrower side is the one that is shifted.
        products = jnp.split(cells @ jnp.hstack(jnp.split(self.linear.kernel[...], 4)), 4, axis=-1)
        bias = cast(nnx.Param, self.linear.bias)[...]
        return sum((own[corner] for own, corner in zip(products, _CORNERS, strict=True)), bias)


class ConvNet(nnx.Module):
    """Halves the image down to 8x8, then reports how strongly and where each channel responds.

    Pooling to positions means that what is learned in one part of the image holds in all of it,
    which matters when labels are few. `layout` further features see the whole 8x8 map, and so can tell
    shapes apart. Mixing follows the pooling.
    """

    def __init__(self, input_shape: tuple[int, ...], rngs: nnx.Rngs, width: int = 128, layout: int = 0) -> None:
        if len(input_shape) != 3:
            raise ValueError(f"The convolutional network needs images (height, width, channels); got {input_shape}.")
        *sides, colours = input_shape
        self.pool = math.ceil(max(sides) / _LARGEST_SIDE)
        halvings = math.ceil(math.log2(max(sides) / self.pool / _FINAL_SIDE))
        channels = (colours, *_CHANNELS[-max(halvings, 1) :])
        self.layers = nnx.List([Downsample(*sizes, rngs) for sizes in pairwise(channels)])
        self.maps = dense(channels[-1], channels[-1] + _KEYPOINTS, rngs)
        self.top = dense(colours + (1 + _ATTENDED) * channels[-1] + 2 * _KEYPOINTS + layout, width, rngs)
        cells = math.prod(math.ceil(side / self.pool / 2 ** len(self.layers)) for side in sides)
        self.layout = dense(cells * channels[-1], layout, rngs) if layout else None

    def __call__(self, x: jax.Array, mix: Mix = no_mix, layout_gain: Scalar = 1.0) -> jax.Array:
        if self.pool > 1:
            x = nnx.avg_pool(x, (self.pool,) * 2, (self.pool,) * 2, "SAME")
        colour = x.mean(axis=(1, 2))
        hidden = 4 * (x - colour[:, None, None])
        for layer in self.layers:
            hidden = nnx.relu(layer(hidden))
        rows, height, width, _ = hidden.shape
        maps = self.maps(hidden.reshape(rows, height * width, -1))
        attention, values = nnx.softmax(maps[..., :_KEYPOINTS], axis=1), nnx.relu(maps[..., _KEYPOINTS:])
        grid = np.stack(np.meshgrid(np.linspace(-2, 2, height), np.linspace(-2, 2, width), indexing="ij"), axis=-1)
        positions = attention.swapaxes(1, 2) @ grid.reshape(-1, 2).astype(maps.dtype)
        attended = attention[..., :_ATTENDED].swapaxes(1, 2) @ values
        pooled = [colour, values.mean(axis=1), attended.reshape(rows, -1), positions.reshape(rows, -1)]
        if self.layout:
            pooled.append(nnx.relu(self.layout(hidden.reshape(rows, -1))) * layout_gain)
        return nnx.relu(self.top(mix(jnp.concatenate(pooled, axis=1))))
