"""Images and windows as flat vectors."""

import math
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from shift_core.numerics import as_float
from shift_core.storage.schema import storable
from shift_core.training.padding import map_blocks


@storable("gp.pooled_pixels")
@dataclass(frozen=True)
class Pooled:
    """Images averaged down to at most `side` pixels a side; other rows just flattened."""

    side: int

    def shape(self, row_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (
            jax.eval_shape(partial(_pool, side=self.side), np.zeros((1, *row_shape))).shape[1:]
            if len(row_shape) == 3
            else row_shape
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if x.ndim == 4:
            x = map_blocks(partial(_pool, side=self.side), x, 256)
        return np.asarray(x / 255 if x.dtype == np.uint8 else x, float).reshape(len(x), -1)


@storable("gp.image_features")
@dataclass(frozen=True)
class ImageViews:
    """Pooled colour, and pooled contrast, which marks where things are whatever their colour, at two scales."""

    side: int

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        return [view.reshape(len(x), -1).astype(float) for view in map_blocks(partial(_views, side=self.side), x, 256)]


@partial(jax.jit, static_argnames="side")
def _pool(images: jax.Array, side: int) -> jax.Array:
    images = as_float(images)
    factors = [math.ceil(length / side) for length in images.shape[1:3]]
    padding = [(0, -length % factor) for length, factor in zip(images.shape[1:3], factors, strict=True)]
    images = jnp.pad(images, [(0, 0), *padding, (0, 0)], mode="edge")
    rows, height, width, channels = images.shape
    return images.reshape(rows, height // factors[0], factors[0], width // factors[1], factors[1], channels).mean(
        axis=(2, 4)
    )


@partial(jax.jit, static_argnames="side")
def _views(images: jax.Array, side: int) -> list[jax.Array]:
    colour = _pool(images, side)
    deviation = jnp.sum((colour - colour.mean(axis=(1, 2), keepdims=True)) ** 2, axis=-1, keepdims=True)
    fine = _pool(images, 2 * side)
    steps = [jnp.diff(fine, axis=axis, append=jnp.take(fine, jnp.array([-1]), axis)) for axis in (1, 2)]
    edges = jnp.sum(steps[0] ** 2 + steps[1] ** 2, axis=-1, keepdims=True)
    views = [_pool(colour, max(side // 2, 1))]
    for contrast in (deviation, _pool(edges, side)):
        relative = contrast / (jnp.sqrt(jnp.mean(contrast**2, axis=(1, 2), keepdims=True)) + 1e-8)
        views += [relative, _pool(relative, max(side // 4, 1))]
    return views
