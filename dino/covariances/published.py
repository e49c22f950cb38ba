"""K^DA = K_X·K_P as the DINO paper and its code define it."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from dino import distribution
from dino.covariances.base import Covariance
from dino.kernels import NetworkKernel
from shift_core.data.domains import TARGET
from shift_core.storage.schema import storable
from shift_core.types import Array, Params, PyTree

NOISE_RANGE = (1e-5, 1.0)


@storable("gp.published_covariance")
@dataclass(frozen=True)
class PublishedCovariance(Covariance):
    """`params` holds the attention's weights, two noise variances, and the basis with its Gram matrix.

    With an NTK for `kernel`, this is Θ_DA = Θ·K_P.
    """

    kernel: NetworkKernel
    distribution_kernel: bool = True

    def embed(self, params: Params, x: Array, domain: Array) -> PyTree:
        if not self.distribution_kernel:
            return x, ()
        weights = distribution.attention_weights(params, x, domain, params["basis"], params["basis_domain"])
        return x, distribution.embed(weights, params["basis_gram"])

    def between(self, params: Params, a: PyTree, b: PyTree) -> jax.Array:
        return self.kernel(a[0], b[0]) * (
            distribution.distribution_kernel(a[1], b[1]) if self.distribution_kernel else 1
        )

    def noise(self, params: Params, domain: Array) -> jax.Array:
        return jnp.clip(jnp.where(domain == TARGET, params["target_noise"], params["source_noise"]), *NOISE_RANGE)
