"""The default network for windows of time series."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from shift_core.numerics import soft_clip
from shift_core.training.networks.layers import Mix, no_mix
from shift_core.training.networks.mlp import MLP

MAX_SPANS = 16


class WindowMLP(nnx.Module):
    """An MLP on each series' last value and on its mean and spread over spans that lengthen into the past."""

    def __init__(self, input_shape: tuple[int, ...], rngs: nnx.Rngs) -> None:
        time, series = input_shape
        edges = np.unique(np.geomspace(1, time + 1, MAX_SPANS + 1).round().astype(int)) - 1
        self.edges = tuple((time - edges[::-1]).tolist())
        self.mlp = MLP((series * (2 * len(edges) - 1),), rngs, activation=nnx.silu)

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        spans = [x[:, start:stop] for start, stop in zip(self.edges, self.edges[1:], strict=False)]
        summary = [x[:, -1], *(span.mean(axis=1) - x[:, -1] for span in spans), *(span.std(axis=1) for span in spans)]
        return self.mlp(soft_clip(jnp.concatenate(summary, axis=1)), mix)
