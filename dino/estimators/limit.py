"""DINO-TRAIN's infinite-width limit as a scikit-learn regressor."""

from dataclasses import replace
from typing import Any

import numpy as np

from dino.covariances.published import PublishedCovariance
from dino.features.pixels import Pooled
from dino.kernels import KernelFn, kernel_for_rows
from dino.limit import gradient_flow_variance
from dino.linalg import float64, solve
from dino.recipes import paper
from dino.solvers.exact import solve_exact
from shift_core.data.rows import Prediction, Rows
from shift_core.estimator import ShiftEstimator, check_counts
from shift_core.storage.schema import storable


@storable("gp.dino_limit")
class DINOLimitRegressor(ShiftEstimator):
    """The mean and spread of infinitely wide DINO networks trained by gradient flow; see `dino.limit`.

    β and the noise, which acts as a ridge, are learned as in `DINORegressor(recipe="paper")`, whose
    arguments these are.
    """

    _tunes_on_target = _needs_settled_rows = _is_published = True
    _max_labels_retuned = 0

    def __init__(
        self,
        *,
        kernel_fn: str | KernelFn = "relu",
        basis_size: int | None = None,
        image_side: int = 16,
        target_domain: Any = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.kernel_fn = kernel_fn
        self.basis_size = basis_size
        self.image_side = image_side
        self.target_domain = target_domain
        self.progress = progress
        self.random_state = random_state

    def _covariance(self, get: str) -> PublishedCovariance:
        kernel = kernel_for_rows(self.kernel_fn, get, Pooled(self.image_side).shape(self.encoder_.shape))
        return PublishedCovariance(kernel)

    def _tune(self, rows: Rows, rng: np.random.Generator) -> None:
        check_counts(basis_size=self.basis_size, image_side=self.image_side)
        rows = rows._replace(x=Pooled(self.image_side)(rows.x))
        with float64():
            self.params_ = paper.tune(self._covariance("nngp"), rows, self.basis_size, rng, self.progress)[0].params

    def _condition(self, rows: Rows, rng: np.random.Generator) -> None:
        own = rows.take(np.flatnonzero(paper.last_batch(rows)))
        own = own._replace(x=Pooled(self.image_side)(own.x))
        with float64():
            self.posterior_ = solve_exact(self._covariance("ntk"), self.params_, own)

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        trained, x = self.posterior_.support, Pooled(self.image_side)(x)
        initial = replace(trained, covariance=self._covariance("nngp"))
        mean, variance = np.empty((len(x), self.posterior_.weights.shape[1])), np.empty((len(x), 1))
        with float64():
            prior = initial.gram(initial.points, initial.points)
            for (part, _, tangent), (_, points, cross) in zip(
                trained.crosses(x, domain), initial.crosses(x, domain), strict=True
            ):
                mean[part] = tangent @ self.posterior_.weights
                spread = gradient_flow_variance(solve(trained.lower, tangent.T).T, prior, cross, points.variance)
                variance[part, 0] = np.maximum(spread, 0) + points.noise
        return Prediction(mean, np.sqrt(variance) * np.ones_like(mean))
