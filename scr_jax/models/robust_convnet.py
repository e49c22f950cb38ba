"""The default network for images."""

import jax
import jax.numpy as jnp
from flax import nnx

from shift_core.networks.convnet import ConvNet
from shift_core.networks.layers import Mix, no_mix

CLUTTER_SIDES = (3, 10)
CLUTTER_SHARE = 0.6


class RobustConvNet(nnx.Module):
    """`ConvNet` on images of equal contrast, half of which get noise and smooth clutter in training.

    `colour` and `image_noise` are variables that are not trained, so that validation can compare their values.
    """

    def __init__(self, input_shape: tuple[int, ...], rngs: nnx.Rngs, width: int = 128) -> None:
        self.colour, self.image_noise = nnx.Variable(jnp.ones(())), nnx.Variable(jnp.zeros(()))
        self.convnet = ConvNet((*input_shape[:-1], input_shape[-1] + 1), rngs, width, layout=width)
        self.rngs, self.deterministic = rngs.fork(), False

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        grey = x.mean(axis=-1, keepdims=True)
        x = grey + self.colour[...] * (x - grey)
        level = x.mean(axis=(1, 2), keepdims=True)
        pattern = x - level
        contrast = _size(pattern)
        if not self.deterministic:
            pattern += self.image_noise[...] * contrast * _disturbance(self.rngs(), x.shape)
        # The level and the contrast may be the very signal, so they go along as channel means.
        channels = [level + pattern / (4 * _size(pattern)), jnp.broadcast_to(jnp.log(4 * contrast), grey.shape)]
        return self.convnet(jnp.concatenate(channels, axis=-1), mix)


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
    return jnp.maximum(2 * strength - 1, 0) * total
