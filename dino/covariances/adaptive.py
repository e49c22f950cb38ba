"""The default recipe's covariance: a function that all domains share, plus each domain's own departure."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from dino import distribution
from dino.covariances.base import Covariance
from dino.covariances.plain import NOISE_FLOOR
from dino.kernels import NetworkKernel
from shift_core.data.domains import TARGET
from shift_core.storage.schema import storable
from shift_core.types import Array, Params, PyTree

# The centre and width of each hyperparameter's prior.
PRIOR = {
    # Inputs: a log scale per group, the logit of how far each is made Gaussian, and the share of
    # the gap between the domains' means that is removed.
    "group_scale": (0.0, 1.0),
    "gaussian": (0.0, 1.5),
    "centring": (0.0, 0.7),
    # The shared function, as logarithms.
    "scale": (-0.5, 1.5),
    "amplitude": (-1.0, 2.0),
    "linear": (-1.0, 3.0),
    "noise": (np.log(0.1), 3.0),
    # The logit of K_P's share, and the log sharpness of β.
    "gate": (-5.0, 2.0),
    "sharpness": (0.0, 1.0),
    # How strongly the target follows the shared function, and the logarithms of its departures.
    "loading": (1.0, 0.5),
    "target_offset": (0.0, 1.5),
    "target_network": (np.log(0.006), 2.0),
    "target_linear": (np.log(0.015), 1.5),
    "target_fresh_linear": (np.log(0.0075), 1.5),
    "target_noise": (0.0, 0.4),
    # The logarithms of each source's departures, when there are several sources.
    "source_offset": (np.log(0.03), 2.0),
    "source_own": (np.log(0.03), 1.5),
}


class _Embedded(NamedTuple):
    scaled: jax.Array
    unscaled: jax.Array
    domain: jax.Array
    distribution: PyTree


@storable("gp.adaptive_covariance")
@dataclass(frozen=True)
class AdaptiveCovariance(Covariance):
    """With k = a·K_X + b·linear on rescaled inputs, the covariance is

        w_d·w_d'·(1 + k·((1 − g) + g·K_P)) + [d = d']·(offset + departures of the same form).

    Besides the learned `PRIOR` entries, `params` holds each feature's `group` and `weight`, the
    `mean_gap` between the domains, the target's `unit`, `several_sources`, and the basis.
    The last `gaussianised` features are corrections to the first ones.
    """

    kernel: NetworkKernel
    gaussianised: int
    distribution_kernel: bool = True

    def embed(self, params: Params, x: Array, domain: Array) -> _Embedded:
        scaled = self._scale(params, x, domain)
        embedding: PyTree = ()
        if self.distribution_kernel:
            basis = self._scale(params, params["basis"], params["basis_domain"])
            sharpness = jnp.exp(params["sharpness"])
            weights = distribution.neighbour_weights(scaled, domain, basis, params["basis_domain"], sharpness)
            embedding = distribution.embed(weights, self._network(params, basis, basis), unit=True)
        unscaled = (x[:, : scaled.shape[1]] - params["mean_gap"] * (domain == TARGET)[:, None]) * params["weight"]
        return _Embedded(scaled, unscaled, jnp.asarray(domain), embedding)

    def between(self, params: Params, a: _Embedded, b: _Embedded) -> jax.Array:
        network = jnp.exp(params["amplitude"]) * self._network(params, a.scaled, b.scaled)
        linear, fresh_linear = (left @ right.T / left.shape[1] for left, right in zip(a[:2], b[:2], strict=True))
        shared = network + jnp.exp(params["linear"]) * linear
        source_own = params["several_sources"] * (
            jnp.exp(params["source_offset"]) + jnp.exp(params["source_own"]) * shared
        )
        target_own = (
            jnp.exp(params["target_offset"])
            + jnp.exp(params["target_network"]) * network
            + jnp.exp(params["target_linear"]) * linear
            + jnp.exp(params["target_fresh_linear"]) * fresh_linear
        )
        if self.distribution_kernel:
            gate = jax.nn.sigmoid(params["gate"])
            shared *= 1 - gate + gate * distribution.distribution_kernel(a.distribution, b.distribution)
        own = (a.domain[:, None] == b.domain) * (source_own + (b.domain == TARGET) * target_own)

        def for_target(name: str) -> jax.Array:
            left, right = (jnp.where(side.domain == TARGET, params[name], 1) for side in (a, b))
            return jnp.outer(left, right)

        return for_target("unit") * (for_target("loading") * (1 + shared) + own)

    def noise(self, params: Params, domain: Array) -> jax.Array:
        factor = jnp.where(domain == TARGET, params["unit"] ** 2 * jnp.exp(params["target_noise"]), 1)
        return factor * (jnp.exp(params["noise"]) + NOISE_FLOOR)

    def _network(self, params: Params, a: jax.Array, b: jax.Array) -> jax.Array:
        return self.kernel(a * jnp.exp(params["scale"]), b * jnp.exp(params["scale"]))

    def _scale(self, params: Params, x: Array, domain: Array) -> jax.Array:
        width = x.shape[1] - self.gaussianised
        correction = jax.nn.sigmoid(params["gaussian"]) * x[:, width:]
        values = x[:, :width] + jnp.pad(correction, ((0, 0), (0, width - self.gaussianised)))
        values -= params["centring"] * params["mean_gap"] * (domain == TARGET)[:, None]
        return values * params["weight"] * jnp.exp(params["group_scale"])[params["group"]]
