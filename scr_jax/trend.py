"""A fixed linear model under the network, which carries a trend past the training rows where a network flattens."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from shift_core.data.rows import Rows, nested_sample
from shift_core.numerics import exact_dot, soft_clip
from shift_core.ridge import cross_validated_ridge
from shift_core.types import Params

CLIP = 5.0
MAX_ROWS, MAX_FEATURES = 5000, 512
MIN_RESIDUAL = 0.01


class Trend(nnx.Module):
    """It starts at zero. The network's output counts in units of `residual`, the size of what the trend leaves."""

    def __init__(self, features: int, outputs: int) -> None:
        self.slope, self.intercept = nnx.Variable(jnp.zeros((features, outputs))), nnx.Variable(jnp.zeros(outputs))
        self.residual = nnx.Variable(jnp.ones(()))

    def __call__(self, x: jax.Array) -> jax.Array:
        return exact_dot(soft_clip(x, CLIP), self.slope[...]) + self.intercept[...]


def fitted_values(rows: Rows, seen: np.ndarray, features: int) -> Params:
    """The variables of a `Trend` for this many padded features, from the labels in the mask `seen`."""
    own = rows.take(nested_sample(seen, MAX_ROWS))
    own = own._replace(x=soft_clip(own.x, CLIP))
    slope, intercept = cross_validated_ridge(own)
    residual = np.sqrt(np.mean((own.y - own.x @ slope - intercept) ** 2))
    return {
        "trend.slope": np.pad(slope, ((0, features - len(slope)), (0, 0))),
        "trend.intercept": intercept,
        "trend.residual": np.asarray(max(residual, MIN_RESIDUAL)),
    }
