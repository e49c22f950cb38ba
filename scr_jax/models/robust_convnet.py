"""The default network for images."""

import jax
import jax.numpy as jnp
from flax import nnx

from shift_core.training.networks.convnet import ConvNet
from shift_core.training.networks.layers import Mix, no_mix

# Relative to an image's own contrast.
STRONGEST_NOISE = 2.0
CLUTTER_SIDES = (3, 10)
CLUTTER_SHARE = 0.6


class RobustConvNet(nnx.Module):
    """`ConvNet`, with a mode that looks at shapes alone, since colour, lighting and background are what often shift.

    With `shape_only`, images are grey and of equal level and contrast, half of the training images get noise and
    clutter, and the layout features are on. It is a variable that is not trained, so validation can compare the modes.
    """

    def __init__(self, input_shape: tuple[int, ...], rngs: nnx.Rngs, width: int = 128) -> None:
        self.shape_only = nnx.Variable(jnp.zeros(()))
        self.convnet = ConvNet(input_shape, rngs, width, layout=width)
        self.rngs, self.deterministic = rngs.fork(), False

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        pattern = x.mean(axis=-1, keepdims=True) - x.mean(axis=(1, 2, 3), keepdims=True)
        if not self.deterministic:
            pattern += _size(pattern) * _disturbance(self.rngs(), pattern.shape)
        shape_only = self.shape_only[...]
        return self.convnet(jnp.where(shape_only, pattern / (4 * _size(pattern)), x), mix, shape_only)


def _size(pattern: jax.Array) -> jax.Array:
    return jnp.sqrt(jnp.mean(pattern**2, axis=(1, 2, 3), keepdims=True) + 1e-4)


def _disturbance(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """The batch shares one draw of pixel noise, because a draw per image would cost more than the network."""
    share_key, pixel_key, *clutter_keys = jax.random.split(key, 2 + len(CLUTTER_SIDES))
    strength, grain = jax.random.uniform(share_key, (2, shape[0], 1, 1, 1))
    total = grain * jax.random.normal(pixel_key, shape[1:])
    for own, side in zip(clutter_keys, CLUTTER_SIDES, strict=True):
        coarse = jax.random.normal(own, (shape[0], side, side, shape[-1]))
        total += CLUTTER_SHARE * jax.image.resize(coarse, shape, "linear")
    return STRONGEST_NOISE * jnp.maximum(2 * strength - 1, 0) * total
