"""What the GP estimators share: conditioning, and the posterior's mean, spread, covariance and samples."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from dino.experts import Hypothesis, fit_experts, mixed_covariance, mixed_mean, mixed_prediction
from dino.features.pixels import Pooled
from dino.kernels import KernelFn, NetworkKernel, kernel_for_rows
from dino.linalg import factorise, float64
from dino.selection import MAX_POOL_ROWS, most_informative
from shift_core.data.rows import HeldOut, Prediction, Rows
from shift_core.estimator import ShiftEstimator, check_counts
from shift_core.training.loop import History

MAX_JOINT_ROWS = 10_000


class GaussianProcessEstimator(ShiftEstimator):
    """A subclass chooses the features and proposes one or several GPs on them."""

    image_side: int
    max_exact_rows: int

    def _features(self, rows: Rows) -> Callable[[np.ndarray], np.ndarray] | None:
        return Pooled(self.image_side)

    @abstractmethod
    def _propose(self, rows: Rows, rng: np.random.Generator) -> tuple[list[Hypothesis], History]: ...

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
        with float64():
            covariance = mixed_covariance(self.experts_, self._featurise(x), domain)
        return self.scaler_.restore(self._predict_mean(x, domain)), self.scaler_.shaped(
            covariance * self.scaler_.scale**2
        )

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
        return self._suggest(*self._encode(X_pool, None), n)

    def _suggest(self, x: np.ndarray, domain: np.ndarray, n: int) -> np.ndarray:
        check_counts(n=n)
        if n > min(len(x), MAX_POOL_ROWS):
            raise ValueError(
                f"Cannot suggest {n} rows: the pool has {len(x)}, and at most {MAX_POOL_ROWS} are compared."
            )
        pool = np.sort(np.random.default_rng(0).permutation(len(x))[:MAX_POOL_ROWS])
        posterior = max(self.experts_, key=lambda expert: expert.weights.target).posterior
        with float64():
            return pool[most_informative(*posterior.joint(self._featurise(x[pool]), domain[pool]), n)]

    def _fit(self, rows: Rows, rng: np.random.Generator) -> HeldOut:
        check_counts(image_side=self.image_side, max_exact_rows=self.max_exact_rows)
        self.features_ = self._features(rows)
        rows = rows._replace(x=self._featurise(rows.x))
        with float64():
            hypotheses, self.history_ = self._propose(rows, rng)
            self.experts_, held_out = fit_experts(hypotheses, rows, self.max_exact_rows, rng)
            self.jitter_ = max(expert.posterior.support.factor[1] for expert in self.experts_)
        return held_out

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        features = self._featurise(x)
        with float64():
            return mixed_prediction(self.experts_, features, domain)

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        features = self._featurise(x)
        with float64():
            return mixed_mean(self.experts_, features, domain)

    def _featurise(self, x: np.ndarray) -> np.ndarray:
        return x if self.features_ is None else self.features_(x)

    def _kernel(self, kernel_fn: str | KernelFn, get: str = "nngp") -> NetworkKernel:
        return kernel_for_rows(kernel_fn, get, Pooled(self.image_side).shape(self.encoder_.shape))
