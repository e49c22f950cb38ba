"""What the GP estimators share: conditioning, and the posterior's mean, spread, covariance and samples."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from dino.components import Component, Prior, mixed_covariance, mixed_mean, mixed_prediction
from dino.features.pixels import Pooled
from dino.kernels import KernelFn, NetworkKernel, kernel_for_rows
from dino.linalg import factorise, float64
from dino.posterior import Posterior
from dino.selection import MAX_POOL_ROWS, most_informative
from dino.solvers import condition, extend
from shift_core.data.rows import Prediction, Rows
from shift_core.estimator import ShiftEstimator, check_counts
from shift_core.numerics import reciprocal
from shift_core.training.loop import History
from shift_core.validation.plan import SplitPlan

MAX_JOINT_ROWS = 10_000


class GaussianProcessEstimator(ShiftEstimator):
    """A subclass chooses the features and tunes a prior on them.

    Attributes:
        components_: The fitted GPs, each with its weight and hyperparameters.
        jitter_: What had to be added to a kernel's diagonal to factorise it.
    """

    _max_fold_labels = 2500

    image_side: int
    max_exact_rows: int
    prior_: Prior
    source_: Posterior | None

    def _features(self, rows: Rows) -> Callable[..., np.ndarray] | None:
        return Pooled(self.image_side)

    @abstractmethod
    def _learn_prior(self, rows: Rows, rng: np.random.Generator) -> tuple[Prior, History]:
        """`rows` hold the kernel's inputs."""

    def _conditioned_on(self, rows: Rows) -> np.ndarray:
        """A mask of the labels that the posterior takes in."""
        return rows.trainable

    def predict(self, X: Any, sample_domain: Any = None, return_std: bool = False, return_cov: bool = False) -> Any:
        """Predict for the target domain, or for the domains in `sample_domain`.

        `return_std` adds the standard deviation of a new observation, noise included. `return_cov` adds
        the matching covariance, `(rows, rows)` or `(rows, rows, outputs)`.
        """
        if not return_cov:
            return super().predict(X, sample_domain, return_std)
        if return_std:
            raise ValueError("Ask for return_std or return_cov, not both.")
        x, domain = self._encode(X, sample_domain)
        if len(x) > MAX_JOINT_ROWS:
            raise ValueError(
                f"A covariance of {len(x):,} rows is too large; the limit is {MAX_JOINT_ROWS:,}. Use return_std."
            )
        mean, std = super().predict(X, sample_domain, return_std=True)
        covariance = np.concatenate([own._covariance(x, domain) for own in self._models], axis=-1)
        # The GP gives the correlations, and the calibration their size.
        stretch = std.reshape(len(x), -1) * reciprocal(np.sqrt(np.einsum("iik->ik", covariance)))
        return mean, self.scaler_.shaped(covariance * stretch[:, None] * stretch)

    def sample_y(
        self, X: Any, n_samples: int = 1, sample_domain: Any = None, random_state: int | None = 0
    ) -> np.ndarray:
        """Joint draws from the Gaussian of `return_cov`, with the samples on the last axis."""
        check_counts(n_samples=n_samples)
        mean, covariance = self.predict(X, sample_domain, return_cov=True)
        rng = np.random.default_rng(random_state)
        per_output = np.moveaxis(np.atleast_3d(covariance), -1, 0)
        factors = (np.tril(factorise(matrix.copy)[0]) for matrix in per_output)
        noise = [lower @ rng.standard_normal((len(mean), n_samples)) for lower in factors]
        return mean[..., None] + np.stack(noise, axis=1).reshape(*mean.shape, n_samples)

    def suggest(self, X_pool: Any, n: int = 10) -> np.ndarray:
        """Positions of the `n` target rows whose labels would most reduce the pool's posterior variance, best first."""
        encoded = self._encode(X_pool, None)
        return self._models[0]._suggest(*encoded, n)

    def _suggest(self, x: np.ndarray, domain: np.ndarray, n: int) -> np.ndarray:
        check_counts(n=n)
        if n > min(len(x), MAX_POOL_ROWS):
            raise ValueError(
                f"Cannot suggest {n} rows: the pool has {len(x)}, and at most {MAX_POOL_ROWS} are compared."
            )
        pool = np.sort(np.random.default_rng(0).permutation(len(x))[:MAX_POOL_ROWS])
        return pool[most_informative(*self._joint(x[pool], domain[pool]), n)]

    def _covariance(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        """Of new observations, `(rows, rows, outputs)`."""
        with float64():
            return mixed_covariance(self.components_, self._kernel_inputs(x, domain), domain)

    def _joint(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The function's covariance under the leading component, and each row's noise, scaled by what rows matter."""
        leading, features = max(self.components_, key=lambda own: own.weight.target), self._kernel_inputs(x, domain)
        with float64():
            covariance, noise = self._for_design(leading.posterior).joint(features, domain)
            # Errors grow with the warp's slope. Weighing by its square would chase the few largest labels.
            slope = leading.labels.std(leading.posterior.mean(features, domain), np.full(1, 1e-6)).mean(axis=1)
        weight = slope / slope.mean()
        return covariance * np.sqrt(np.outer(weight, weight)), noise * weight

    def _for_design(self, posterior: Posterior) -> Posterior:
        """The posterior under which rows are chosen for labelling."""
        return posterior

    def _fit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        check_counts(image_side=self.image_side, max_exact_rows=self.max_exact_rows)
        self.features_ = self._features(rows)
        return super()._fit(rows, plan, rng)

    def _tune(self, rows: Rows, rng: np.random.Generator) -> None:
        seen = self._kernel_rows(rows, ~rows.validation)
        with float64():
            self.prior_, self.history_ = self._learn_prior(seen, rng)

    def _settle(self, rows: Rows, rng: np.random.Generator) -> None:
        usable = self._conditioned_on(rows)
        source = usable & (rows.settled if rows.settled.any() else ~rows.in_target)
        late, half = int(np.sum(usable & ~source)), (self.max_exact_rows + 1) // 2
        # A target that is larger than its source gains nothing from conditioning that ahead of it.
        is_worthwhile = source.any() and (rows.settled.any() or late <= half)
        self.source_ = self._solve(rows, source, max(self.max_exact_rows - late, half), rng) if is_worthwhile else None

    def _condition(self, rows: Rows, rng: np.random.Generator) -> None:
        late = self._late_labels(rows, rng)
        if self.source_ is None:
            posterior = self._solve(rows, late, self.max_exact_rows, rng)
        else:
            own = self.prior_.modelled(self._kernel_rows(rows, late))
            with float64():
                posterior = extend(self.source_, self.prior_.params, own, rng)
        self._keep([Component(posterior, self.prior_.labels, np.ones(1))])

    def _late_labels(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        """Settle the source unless that is done, and return a mask of the labels that it leaves out."""
        if not rows.settled.any():
            self._settle(rows, rng)
        if self.source_ is None:
            return self._conditioned_on(rows)
        return self._conditioned_on(rows) & (~rows.settled if rows.settled.any() else rows.in_target)

    def _solve(self, rows: Rows, mask: np.ndarray, max_exact_rows: int, rng: np.random.Generator) -> Posterior:
        own = self.prior_.modelled(self._kernel_rows(rows, mask))
        with float64():
            return condition(self.prior_.covariance, self.prior_.params, own, max_exact_rows, rng)

    def _keep(self, components: list[Component]) -> None:
        self.components_ = components
        with float64():
            self.jitter_ = max(own.posterior.support.factor[1] for own in components)

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        features = self._kernel_inputs(x, domain)
        with float64():
            return mixed_prediction(self.components_, features, domain)

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        features = self._kernel_inputs(x, domain)
        with float64():
            return mixed_mean(self.components_, features, domain)

    def _kernel_inputs(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return x if self.features_ is None else self.features_(x)

    def _kernel_rows(self, rows: Rows, mask: np.ndarray) -> Rows:
        own = rows if mask.all() else rows.take(np.flatnonzero(mask))
        return own._replace(x=self._kernel_inputs(own.x, own.domain)) if mask.any() else own

    @property
    def _needs_settled_rows(self) -> bool:
        return self.source_ is None

    def _kernel(self, kernel_fn: str | KernelFn, get: str = "nngp") -> NetworkKernel:
        return kernel_for_rows(kernel_fn, get, Pooled(self.image_side).shape(self.encoder_.shape))
