"""What an image's pixels say without any training: its colour and contrast, at a few scales."""

import math

import jax
import jax.numpy as jnp

from shift_core.numerics import as_float
from shift_core.training.compiled import compiled


@compiled(static_argnames="side")
def pool(images: jax.Array, side: int) -> jax.Array:
    """Average down to at most `side` pixels a side."""
    images = as_float(images)
    factors = [math.ceil(length / side) for length in images.shape[1:3]]
    padding = [(0, -length % factor) for length, factor in zip(images.shape[1:3], factors, strict=True)]
    images = jnp.pad(images, [(0, 0), *padding, (0, 0)], mode="edge")
    rows, height, width, channels = images.shape
    return images.reshape(rows, height // factors[0], factors[0], width // factors[1], factors[1], channels).mean(
        axis=(2, 4)
    )


@compiled(static_argnames="side")
def colour_and_contrast(images: jax.Array, side: int) -> list[jax.Array]:
    """Pooled colour, then two kinds of contrast, which marks where things are whatever their colour, at two scales."""
    colour = pool(images, side)
    deviation = jnp.sum((colour - colour.mean(axis=(1, 2), keepdims=True)) ** 2, axis=-1, keepdims=True)
    fine = pool(images, 2 * side)
    steps = [jnp.diff(fine, axis=axis, append=jnp.take(fine, jnp.array([-1]), axis)) for axis in (1, 2)]
    edges = jnp.sum(steps[0] ** 2 + steps[1] ** 2, axis=-1, keepdims=True)
    maps = [pool(colour, max(side // 2, 1))]
    for contrast in (deviation, pool(edges, side)):
        relative = contrast / (jnp.sqrt(jnp.mean(contrast**2, axis=(1, 2), keepdims=True)) + 1e-8)
        maps += [relative, pool(relative, max(side // 4, 1))]
    return [own.reshape(len(images), -1) for own in maps]
