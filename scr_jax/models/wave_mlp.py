"""The default network for tables."""

import math

import jax
import jax.numpy as jnp
from flax import nnx

from shift_core.numerics import soft_clip
from shift_core.training.networks.layers import Mix, no_mix
from shift_core.training.networks.mlp import MLP

MAX_WAVES_PER_COLUMN, MAX_WAVES = 16, 256
MAX_CURVES_PER_COLUMN, MAX_CURVES = 3, 128


class BentRelu(nnx.Module):
    """A ReLU at width 0, and close to SiLU at width 5 for a fraction of its cost."""

    def __init__(self) -> None:
        self.bend_width = nnx.Variable(jnp.zeros(()))

    def __call__(self, x: jax.Array) -> jax.Array:
        return x * jnp.clip(x * (1 / jnp.maximum(self.bend_width[...], 1e-12)) + 0.5, 0, 1)


class WaveMLP(nnx.Module):
    """An MLP on softly clipped columns and on a few learned curves of each, which let it fit sharp effects.

    A curve is a sum of waves. `wave_frequency`, `input_dropout` and `bend_width` are variables that are
    not trained, so that members of one compiled ensemble can differ in them.
    """

    def __init__(self, input_shape: tuple[int, ...], rngs: nnx.Rngs, widths: tuple[int, ...] = (64, 64, 64)) -> None:
        columns = math.prod(input_shape)
        waves = max(2, min(MAX_WAVES_PER_COLUMN, MAX_WAVES // columns))
        curves = min(MAX_CURVES_PER_COLUMN, MAX_CURVES // columns)
        self.wave_frequency, self.input_dropout = nnx.Variable(jnp.ones(())), nnx.Variable(jnp.zeros(()))
        self.log_gain = nnx.Param(jnp.zeros(columns))
        self.rate = nnx.Param(jax.random.normal(rngs.params(), (waves, columns)))
        self.phase = nnx.Param(jax.random.uniform(rngs.params(), (waves, columns)))
        self.kernel = nnx.Param(jax.random.normal(rngs.params(), (curves, waves, columns)) / waves**0.5)
        self.mlp = MLP((columns * (1 + curves),), rngs, widths, BentRelu())
        self.rngs, self.deterministic = rngs.fork(), False

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        x = soft_clip(x.reshape(len(x), 1, -1))
        # As (columns, waves, rows), the curves are one small product per column, at half the cost of a broadcast sum.
        rate, phase = self.wave_frequency[...] * self.rate[...].T[..., None], self.phase[...].T[..., None]
        curves = jnp.einsum("kwc,cwr->ckr", self.kernel[...] / 2, _wave(rate * x.T + phase)).T
        gain = jnp.exp(self.log_gain[...])
        if not self.deterministic:
            hidden = self.input_dropout[...]
            gain *= (_cheap_uniform(self.rngs(), len(x), len(gain)) >= hidden)[:, None] / (1 - hidden)
        return self.mlp(jnp.concatenate([x, curves], axis=1) * gain, mix)


def _cheap_uniform(key: jax.Array, rows: int, columns: int) -> jax.Array:
    """Products of one random word per row and per column; a word per cell would cost more than the network."""
    words = jax.random.bits(key, (rows + columns,), jnp.uint32) | 1
    return (words[:rows, None] * words[rows:]).astype(jnp.float32) / 2.0**32


def _wave(turns: jax.Array) -> jax.Array:
    """Two parabolas that follow sin(2π·turns) at a fraction of its cost on a CPU."""
    offset = turns - jnp.round(turns)
    return 8 * offset * (1 - 2 * jnp.abs(offset))
