"""LSTNet (Lai et al. 2018), in the form that the SCR paper's code uses."""

import jax
import jax.numpy as jnp
from flax import nnx

from shift_core.training.networks.layers import Mix, dense, no_mix

WIDTH, CHANNELS, UNITS, SKIP_UNITS, PERIOD = 6, 50, 50, 5, 24


class GRU(nnx.Module):
    """Returns the last state. Unlike `nnx.GRUCell`, it projects all inputs in one product outside the loop."""

    def __init__(self, inputs: int, units: int, rngs: nnx.Rngs) -> None:
        self.from_input = dense(inputs, 3 * units, rngs)
        self.from_state = dense(units, 3 * units, rngs)

    def __call__(self, sequence: jax.Array) -> jax.Array:
        """`sequence` is `(time, rows, inputs)`."""

        def advance(state: jax.Array, projected: jax.Array) -> tuple[jax.Array, None]:
            reset, update, new = jnp.split(projected, 3, axis=-1)
            own_reset, own_update, own_new = jnp.split(self.from_state(state), 3, axis=-1)
            candidate = jnp.tanh(new + nnx.sigmoid(reset + own_reset) * own_new)
            return candidate + nnx.sigmoid(update + own_update) * (state - candidate), None

        start = jnp.zeros((sequence.shape[1], self.from_state.in_features), sequence.dtype)
        # On a GPU the steps are bound by their launches, and unrolling halves the time.
        unroll = 1 if jax.default_backend() == "cpu" else 16
        # Recomputing the gates in the backward pass is quicker than storing them for every step.
        return jax.lax.scan(
            jax.checkpoint(advance, prevent_cse=False), start, self.from_input(sequence), unroll=unroll
        )[0]


class LSTNet(nnx.Module):
    """A convolution over time, a GRU, a skip GRU and an autoregressive shortcut."""

    frozen = ("convolution",)

    def __init__(self, input_shape: tuple[int, ...], rngs: nnx.Rngs) -> None:
        if len(input_shape) != 2 or input_shape[0] < WIDTH + PERIOD:
            raise ValueError(
                f"LSTNet needs windows (time, series) of at least {WIDTH + PERIOD} steps; got {input_shape}."
            )
        self.convolution = dense(WIDTH * input_shape[1], CHANNELS, rngs)
        self.gru = GRU(CHANNELS, UNITS, rngs)
        self.skip_gru = GRU(CHANNELS, SKIP_UNITS, rngs)
        self.autoregression = dense(PERIOD, 1, rngs)
        self.dropout = nnx.Dropout(0.2, rngs=rngs)

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        steps = x.shape[1] - WIDTH + 1
        patches = jnp.concatenate([x[:, offset : offset + steps] for offset in range(WIDTH)], axis=-1)
        hidden = mix(self.dropout(nnx.relu(self.convolution(patches)))).swapaxes(0, 1)
        rows, periods = hidden.shape[1], (x.shape[1] - WIDTH) // PERIOD
        phases = hidden[-periods * PERIOD :].reshape(periods, PERIOD * rows, CHANNELS)
        skipped = self.skip_gru(phases).reshape(PERIOD, rows, SKIP_UNITS).swapaxes(0, 1).reshape(rows, -1)
        return self.dropout(jnp.concatenate([self.gru(hidden), skipped], axis=1))

    def shortcut(self, x: jax.Array) -> jax.Array:
        """Added to the prediction when there is one output per series."""
        return self.autoregression(x[:, -PERIOD:].swapaxes(1, 2))[..., 0]
