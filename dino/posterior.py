"""The one GP posterior, whatever the covariance and the solver. Call it inside `dino.linalg.float64`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from dino import accelerated
from dino.covariances.base import Covariance, Points, embed_points, expand, gram
from dino.linalg import factorise, solve, whiten
from shift_core.storage.schema import storable
from shift_core.training.padding import count_rows, map_blocks
from shift_core.types import Array, Params

BLOCKS_AT_ONCE = 8


def posterior_moments(train: Array, cross: Array, test: Array, y: Array) -> tuple[jax.Array, jax.Array]:
    """Mean and covariance from kernel matrices, for use under `jit`, `vmap` and `grad`.

    Args:
        train: K(X, X) with the noise on its diagonal.
        cross: K(X*, X).
        test: K(X*, X*).
        y: `(rows, outputs)`.
    """
    lower = jax.numpy.linalg.cholesky(train)
    explained = whiten(lower, cross.T)
    return cross @ solve(lower, y), test - explained.T @ explained


class _PicklesFieldsOnly:
    """Cached values hold float64 device arrays, which unpickling would round to float32."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@storable("gp.support")
@dataclass(frozen=True)
class Support(_PicklesFieldsOnly):
    """The rows that predictions are expanded in. The factor is large, so it is rebuilt instead of stored.

    `noise_scale` multiplies each row's noise variance. Inducing points, which have no noise, have None.
    """

    covariance: Covariance
    params: Params
    x: np.ndarray
    domain: np.ndarray
    noise_scale: np.ndarray | None

    @cached_property
    def points(self) -> Points:
        return self.embed(self.x, self.domain)

    @property
    def lower(self) -> Any:
        return self.factor[0]

    @cached_property
    def factor(self) -> tuple[Array, float]:
        """The Cholesky factor and its jitter. A large one stays on the GPU, if there is one."""
        if self.noise_scale is not None and accelerated.is_worthwhile(len(self.x)):
            found = accelerated.factorise(self.covariance, self.device_params, self.x, self.domain, self.noise_scale)
            if found:
                return found
        return factorise(self._lower_triangle)

    def _lower_triangle(self) -> np.ndarray:
        matrix = gram(self.covariance, self.device_params, self.points, self.points, mirror=False)
        matrix[np.diag_indices_from(matrix)] += _diagonal(self.points, self.noise_scale)
        return matrix

    def extended(self, params: Params, x: np.ndarray, domain: np.ndarray, noise_scale: np.ndarray | None) -> "Support":
        """With further rows, and `params` that leave the present rows' covariance alone, so its factor is reused."""
        scale = None if noise_scale is None else np.r_[self.noise_scale, noise_scale]
        whole = Support(self.covariance, params, np.concatenate([self.x, x]), np.r_[self.domain, domain], scale)
        added = whole.embed(x, domain)
        below = whiten(self.lower, whole.gram(added, self.points).T).T
        remainder = whole.gram(added, added) - below @ below.T + np.diag(_diagonal(added, noise_scale))
        corner, jitter = factorise(remainder.copy)
        join: Any = np.block if isinstance(self.lower, np.ndarray) else jax.numpy.block
        lower = join([[self.lower, np.zeros(below.T.shape)], [below, corner]])
        vars(whole)["factor"] = lower, max(jitter, self.factor[1])
        return whole

    @cached_property
    def device_params(self) -> Params:
        return jax.device_put(self.params)

    def embed(self, x: np.ndarray, domain: np.ndarray) -> Points:
        return embed_points(self.covariance, self.device_params, x, domain)

    def gram(self, a: Points, b: Points) -> np.ndarray:
        return gram(self.covariance, self.device_params, a, b)

    def crosses(self, x: np.ndarray, domain: np.ndarray) -> Iterator[tuple[slice, Points, np.ndarray]]:
        """New rows a few at a time, each part with its covariance to the support."""
        size = BLOCKS_AT_ONCE * self.covariance.block_rows
        for part in (slice(start, start + size) for start in range(0, len(x), size)):
            points = self.embed(x[part], domain[part])
            yield part, points, self.gram(points, self.points)


def _diagonal(points: Points, noise_scale: np.ndarray | None) -> np.ndarray:
    return 1e-10 * points.variance if noise_scale is None else points.noise * noise_scale


@storable("gp.posterior")
@dataclass(frozen=True)
class Posterior(_PicklesFieldsOnly):
    """The mean is K(X*, support)·`weights`. `inner` is the inducing solver's second Cholesky factor."""

    support: Support
    weights: np.ndarray
    inner: np.ndarray | None

    def mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        if len(x) == 1:
            return np.asarray(
                self._mean_of_one(x.astype(self.support.x.dtype), domain.astype(self.support.domain.dtype))
            )
        return np.concatenate([cross @ self.weights for _, _, cross in self.support.crosses(x, domain)])

    def marginals(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean and its variance with noise, without a test-by-test matrix."""
        support = self.support
        if isinstance(support.lower, jax.Array):
            known = jax.device_put((support.params, (support.x, support.domain), support.lower, self.weights))
            on_device = partial(accelerated.marginals, support.covariance, *known)
            return map_blocks(on_device, (x, domain), BLOCKS_AT_ONCE * support.covariance.block_rows)
        mean, variance = np.empty((len(x), self.weights.shape[1])), np.empty(len(x))
        for part, points, cross in support.crosses(x, domain):
            mean[part] = cross @ self.weights
            change = sum(sign * np.einsum("ij,ij->j", root, root) for sign, root in self._corrections(cross))
            variance[part] = np.maximum(points.variance + change, 0) + points.noise
        return mean, variance

    def joint(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The covariance of the noise-free function, and each row's noise variance."""
        points = self.support.embed(x, domain)
        return self.covariance(points, self.support.gram(points, self.support.points)), points.noise

    def covariance(self, points: Points, cross: np.ndarray) -> np.ndarray:
        """Of the noise-free function, given the points' prior covariance with the support."""
        explained = sum(sign * root.T @ root for sign, root in self._corrections(cross))
        return self.support.gram(points, points) + explained

    @cached_property
    def _mean_of_one(self) -> Callable[[np.ndarray, np.ndarray], jax.Array]:
        """One row's time is mostly overhead, so it gets a single program, with all else already on the device."""
        support = self.support
        points = jax.tree.map(lambda *blocks: np.concatenate(blocks), *support.points.blocks)
        weights = np.pad(self.weights, ((0, count_rows(points) - len(self.weights)), (0, 0)))
        known = support.covariance, *jax.device_put((support.params, points, weights))
        return partial(expand.specialised(*known, support.x[:1], support.domain[:1]), *known)

    def _corrections(self, cross: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Signs and matrices R such that the posterior covariance is the prior one plus Σ sign·RᵀR."""
        explained = whiten(self.support.lower, cross.T)
        return [(-1, explained)] + ([] if self.inner is None else [(1, whiten(self.inner, explained))])
