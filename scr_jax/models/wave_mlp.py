"""The default network for tables."""

import math

import jax
import jax.numpy as jnp
from flax import nnx

from shift_core.networks.layers import Mix, no_mix
from shift_core.networks.mlp import MLP
from shift_core.numerics import soft_clip

MAX_WAVES_PER_COLUMN = 16
MAX_WAVES = 256


class WaveMLP(nnx.Module):
    """An MLP on softly clipped columns and on learned waves of each, which let it fit sharp effects.

    `frequency` is not trained. It scales every wave, and 0 switches them off.
    """

    def __init__(self, input_shape: tuple[int, ...], rngs: nnx.Rngs, widths: tuple[int, ...] = (128, 128)) -> None:
        columns = math.prod(input_shape)
        waves = min(MAX_WAVES_PER_COLUMN, MAX_WAVES // columns)
        self.frequency = nnx.Variable(jnp.zeros(()))
        self.log_gain = nnx.Param(jnp.zeros(columns))
        self.rate = nnx.Param(jax.random.normal(rngs.params(), (waves, columns)))
        self.phase = nnx.Param(jax.random.uniform(rngs.params(), (waves, columns)))
        self.mlp = MLP((columns * (1 + waves),), rngs, widths, nnx.silu)

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        x = soft_clip(x.reshape(len(x), 1, -1))
        waves = _wave(self.frequency[...] * self.rate[...] * x + self.phase[...]) * (self.frequency[...] > 0)
        return self.mlp(jnp.concatenate([x, waves], axis=1) * jnp.exp(self.log_gain[...]), mix)


def _wave(turns: jax.Array) -> jax.Array:
    """Two parabolas that follow sin(2π·turns) at a fraction of its cost on a CPU."""
    offset = turns - jnp.round(turns)
    return 8 * offset * (1 - 2 * jnp.abs(offset))
