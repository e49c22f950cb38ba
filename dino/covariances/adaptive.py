"""The default recipe's covariance: a function that all domains share, plus each domain's own departure."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from dino import distribution
from dino.covariances.base import Covariance
from dino.covariances.plain import NOISE_FLOOR
from dino.kernels import NetworkKernel
from shift_core.data.domains import TARGET
from shift_core.storage.schema import storable
from shift_core.types import Array, Params

# The centre and width of each hyperparameter's prior.
PRIOR = {
    # Inputs: a log scale per column, and the logits of how far each is made Gaussian for K_X and for the slopes.
    "column_scale": (0.0, 1.0),
    "gaussian": (0.0, 1.5),
    "gaussian_slope": (-2.0, 1.5),
    # The shared function, as logarithms.
    "scale": (-0.5, 1.5),
    "amplitude": (-1.0, 2.0),
    "linear": (-1.0, 3.0),
    "noise": (np.log(0.1), 3.0),
    # Its additive part: the log variances of all slopes and all curves, and each column's log scale in them.
    "slopes": (-2.0, 2.0),
    "curves": (-3.0, 2.0),
    "column_slope": (0.0, 1.0),
    "column_curve": (0.0, 1.0),
    # The logit of the noise's correlation within a group.
    "correlation": (0.0, 2.0),
    # The logit of K_P's weight, and the log sharpness of β.
    "gate": (-5.0, 2.0),
    "sharpness": (0.0, 1.0),
    # The logarithms of each source's departures, when there are several sources.
    "source_offset": (np.log(0.03), 2.0),
    "source_own": (np.log(0.03), 1.5),
}
# The log variances of the target's departures.
DEPARTURES = {
    "target_offset": (-2.7, 1.3),
    "target_network": (-5.0, 2.2),
    "target_linear": (-5.3, 1.4),
    "target_fresh_linear": (-5.3, 1.3),
}
# With how strongly the target follows the shared function, and its noise relative to the source's.
TARGET_PRIOR = DEPARTURES | {"loading": (1.0, 0.2), "target_noise": (0.0, 0.6), "target_correlation": (1.0, 2.0)}
UNCORRELATED = -30.0
# Each curve is a sum of bumps at these values of its Gaussianised column.
KNOTS, BUMP_WIDTH = np.linspace(-2.25, 2.25, 6), 1.1


class _Embedded(NamedTuple):
    """Every hyperparameter is folded in here, row by row, which leaves little to do or differentiate for each pair.

    `loading` holds the left and right factors of what multiplies k. `own` holds the root of each variance that
    applies only within a domain.
    """

    scaled: jax.Array
    additive: jax.Array
    loading: tuple[jax.Array, jax.Array]
    offsets: jax.Array
    domain: jax.Array
    group: jax.Array
    own: dict[str, jax.Array]


@storable("gp.adaptive_covariance")
@dataclass(frozen=True)
class AdaptiveCovariance(Covariance):
    """With k = a·K_X + a linear kernel + a curve in each column, all on rescaled inputs, the covariance is

        w_d·w_d'·(1 + k·((1 − g) + g·K_P)) + [d = d']·(offset + departures + the noise that a group has in common).

    Besides the entries of `PRIOR` and `TARGET_PRIOR`, `params` holds each feature's `column` and `weight`, which ones
    are `curved`, the `knots` and `bump_width`, the `mean_gap` between the domains and the part of it that `centring`
    removes, the target's `label_scale`, `several_sources`, the `noise_floor`, and the basis.

    A row is its features, `gaussianised` corrections to the first of them, its group and its noise's scale.
    """

    kernel: NetworkKernel
    gaussianised: int
    distribution_kernel: bool = True

    def embed(self, params: Params, x: Array, domain: Array) -> _Embedded:
        values, correction = self._split(params, x, domain)
        scaled, root = self._scale(params, values, correction), values.shape[1] ** 0.5
        in_target = (domain == TARGET)[:, None]
        label_scale = jnp.where(in_target, params["label_scale"], 1)
        loading = label_scale * jnp.where(in_target, params["loading"], 1)

        def departure(name: str) -> jax.Array:
            return label_scale * in_target * jnp.exp(params[name] / 2)

        fresh = (x[:, : values.shape[1]] - params["mean_gap"]) * params["weight"]
        departing = [departure("target_linear") * scaled / root, departure("target_fresh_linear") * fresh / root]
        noise, correlation = noise_and_correlation(params, domain)
        left, right = self._gate(params, scaled, domain)
        return _Embedded(
            scaled=scaled * jnp.exp(params["scale"]),
            additive=self._additive(params, values, correction) / root,
            loading=(loading * left, loading * right),
            offsets=jnp.hstack([loading, departure("target_offset"), *departing]),
            domain=jnp.asarray(domain),
            group=jnp.asarray(x[:, -2]),
            own={
                "offset": label_scale * params["several_sources"] * jnp.exp(params["source_offset"] / 2),
                "shared": label_scale * params["several_sources"] * jnp.exp(params["source_own"] / 2),
                "network": departure("target_network"),
                "group": label_scale * (jnp.sqrt(noise * correlation) * x[:, -1])[:, None],
            },
        )

    def between(self, params: Params, a: _Embedded, b: _Embedded) -> jax.Array:
        def own(name: str) -> jax.Array:
            return a.own[name] * b.own[name].T

        network = jnp.exp(params["amplitude"]) * self.kernel(a.scaled, b.scaled)
        same_domain, same_group = a.domain[:, None] == b.domain, a.group[:, None] == b.group
        loading = a.loading[0] @ b.loading[1].T + same_domain * own("shared")
        offsets = a.offsets @ b.offsets.T + same_domain * (own("offset") + same_group * own("group"))
        return loading * (network + a.additive @ b.additive.T) + own("network") * network + offsets

    def noise(self, params: Params, domain: Array) -> jax.Array:
        noise, correlation = noise_and_correlation(params, domain)
        return jnp.where(domain == TARGET, params["label_scale"] ** 2, 1) * noise * (1 - correlation)

    def _gate(self, params: Params, scaled: jax.Array, domain: Array) -> tuple[jax.Array, jax.Array]:
        """The left and right factors of (1 − g) + g·K_P. Each holds half of K_P both ways round, for symmetry."""
        ones = jnp.ones((len(scaled), 1))
        if not self.distribution_kernel:
            return ones, ones
        basis = self._scale(params, *self._split(params, params["basis"], params["basis_domain"]))
        sharpness, inputs = jnp.exp(params["sharpness"]), basis * jnp.exp(params["scale"])
        weights = distribution.neighbour_weights(scaled, domain, basis, params["basis_domain"], sharpness)
        shut, opened = (jnp.exp(jax.nn.log_sigmoid(sign * params["gate"]) / 2) for sign in (-1, 1))
        halves = [opened * own / 2**0.5 for own in distribution.embed(weights, self.kernel(inputs, inputs), unit=True)]
        return jnp.hstack([shut * ones, *halves]), jnp.hstack([shut * ones, *halves[::-1]])

    def _additive(self, params: Params, values: jax.Array, correction: jax.Array) -> jax.Array:
        """The features of each column's slope and curve."""
        relative = (params["column_slope"] - params["column_scale"])[params["column"]]
        slopes = self._scale(params, values, correction, "gaussian_slope")
        slopes *= jnp.sqrt(jnp.exp(params["linear"]) + jnp.exp(params["slopes"] + 2 * relative))
        count = len(params["curved"])
        distances = ((values + correction)[:, None, :count] - params["knots"][:, None]) / params["bump_width"]
        heights = params["curved"] * params["weight"][:count] * jnp.exp(params["column_curve"] + params["curves"] / 2)
        return jnp.hstack([slopes, (jnp.exp(-(distances**2)) * heights).reshape(len(values), -1)])

    def _split(self, params: Params, x: Array, domain: Array) -> tuple[jax.Array, jax.Array]:
        """The features, less the part of the domains' gap that is removed, and a correction for each."""
        width = len(params["weight"])
        correction = jnp.pad(x[:, width : width + self.gaussianised], ((0, 0), (0, width - self.gaussianised)))
        return x[:, :width] - params["centring"] * params["mean_gap"] * (domain == TARGET)[:, None], correction

    def _scale(self, params: Params, values: jax.Array, correction: jax.Array, logit: str = "gaussian") -> jax.Array:
        amount = jnp.pad(jax.nn.sigmoid(params[logit]), (0, values.shape[1] - self.gaussianised))
        return (values + amount * correction) * params["weight"] * jnp.exp(params["column_scale"])[params["column"]]


def noise_and_correlation(params: Params, domain: Array, xp: Any = jnp) -> tuple[Any, Any]:
    """Each row's whole noise variance, before `label_scale`, and the fraction of it that its group has in common."""
    in_target = domain == TARGET
    noise = xp.exp(params["target_noise"] * in_target) * (xp.exp(params["noise"]) + params["noise_floor"])
    logit = xp.where(in_target, params["target_correlation"], params["correlation"])
    return noise, (1 - 1e-3) / (1 + xp.exp(-logit))


def constants(columns: np.ndarray, weight: np.ndarray, curved: np.ndarray) -> Params:
    """The entries of `params` that do not depend on the rows."""
    fixed = {"knots": KNOTS, "bump_width": BUMP_WIDTH, "noise_floor": NOISE_FLOOR, "centring": 0.0, "label_scale": 1.0}
    return {name: np.asarray(value) for name, value in fixed.items()} | {
        "column": columns,
        "weight": weight,
        "curved": curved,
    }
