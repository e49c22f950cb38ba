"""The covariance of the NNGP, NTKGP and AT-GP baselines."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from dino.covariances.base import Covariance
from dino.kernels import NetworkKernel
from shift_core.data.domains import TARGET
from shift_core.storage.schema import storable
from shift_core.types import Array, Params, PyTree

NOISE_FLOOR = 1e-6
# The centre and width of each hyperparameter's prior. All but the last are logarithms.
PRIOR = {
    "amplitude": (0.0, 3.0),
    "scale": (0.0, 1.5),
    "noise": (np.log(0.1), 3.0),
    "target_noise": (0.0, 1.0),
    "relatedness": (1.0, 1.5),
}


@storable("gp.plain_covariance")
@dataclass(frozen=True)
class PlainCovariance(Covariance):
    """A network kernel with a learned amplitude and input scale.

    With `transfers`, it is AT-GP's: multiplied by λ between source and target, which have their own noise.
    """

    kernel: NetworkKernel
    transfers: bool = False

    def embed(self, params: Params, x: Array, domain: Array) -> PyTree:
        return x * jnp.exp(params["scale"]), domain == TARGET

    def between(self, params: Params, a: PyTree, b: PyTree) -> jax.Array:
        values = jnp.exp(params["amplitude"]) * self.kernel(a[0], b[0])
        return values * jnp.where(a[1][:, None] == b[1], 1, correlation(params)) if self.transfers else values

    def noise(self, params: Params, domain: Array) -> jax.Array:
        return jnp.exp(params["noise"] + params["target_noise"] * (domain == TARGET) * self.transfers) + NOISE_FLOOR


def correlation(params: Params) -> jax.Array:
    """AT-GP's λ. Its two Gamma parameters are not identifiable, so one number stands for both."""
    return jnp.tanh(params["relatedness"])
