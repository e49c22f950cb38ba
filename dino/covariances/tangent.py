"""TL-NTK's covariance: the empirical tangent kernel of a trained network."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from dino.covariances.base import Covariance
from dino.networks import FiniteNetwork
from shift_core.numerics import exact_dot
from shift_core.storage.schema import storable
from shift_core.types import Array, Params


@storable("gp.tangent_covariance")
@dataclass(frozen=True)
class TangentCovariance(Covariance):
    """∇f(x)·∇f(x') over all of `params["weights"]`, averaged over the outputs."""

    network: FiniteNetwork
    # A row's gradient is as large as the network.
    block_rows: ClassVar[int] = 32

    def embed(self, params: Params, x: Array, domain: Array) -> jax.Array:
        def outputs(weights: Params, row: Array) -> jax.Array:
            module = self.network.bind(weights | params["statistics"])
            return module.head(module.embed(row[None]).astype(jnp.float32))[0]

        rows = x if x.dtype == jnp.uint8 else x.astype(jnp.float32)
        return jax.vmap(lambda row: ravel_pytree(jax.jacrev(outputs)(params["weights"], row))[0])(rows)

    def between(self, params: Params, a: jax.Array, b: jax.Array) -> jax.Array:
        return exact_dot(a.astype(float), b.astype(float).T) / self.network.outputs

    def noise(self, params: Params, domain: Array) -> jax.Array:
        return jnp.full(len(domain), params["noise"])
