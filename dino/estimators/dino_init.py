"""DINO-INIT as a scikit-learn regressor."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from dino.adaptation import TargetLabels
from dino.components import Component, Prior
from dino.covariances.adaptive import DEPARTURES, AdaptiveCovariance, noise_and_correlation
from dino.covariances.published import PublishedCovariance
from dino.estimators.spectral_route import SpectralRoute
from dino.features.image_blocks import image_blocks
from dino.features.kernel_inputs import KernelInputs
from dino.kernels import KernelFn, NetworkKernel
from dino.linalg import float64
from dino.posterior import Posterior
from dino.recipes import default, paper
from dino.solvers import MAX_EXACT_ROWS, extend, with_params
from shift_core.data.domains import TARGET
from shift_core.data.inputs import Scaling
from shift_core.data.rows import Prediction, Rows, nested_sample, positions_in
from shift_core.data.time_order import Timeline
from shift_core.estimator import check_counts
from shift_core.names import look_up
from shift_core.pretrained.weights import WeightsSetting
from shift_core.storage.schema import storable
from shift_core.training.loop import History
from shift_core.types import Params
from shift_core.validation.plan import Fold, SplitPlan
from shift_core.validation.stacking import BlendWeight, blend

# A GP that ignores the source joins in once it is this likely to be the right one.
MIN_UNRELATED = 0.2
MAX_ADAPTING_LABELS = 500
_RECIPE_KERNELS = {"default": "matern", "paper": "relu"}


@storable("gp.dino")
class DINORegressor(SpectralRoute):
    """DINO-INIT (Wu et al. 2022), for when a few rows of the new domain are labelled.

    A Gaussian process whose kernel is a wide network's K_X times the distribution kernel K_P. On a spectrum, the
    default recipe uses the spectral GP, unless `kernel_fn` is given.

    Args:
        recipe: "paper" follows the authors' code. "default" also learns input scales, a curve in each
            column, a label warp and how far the target follows the source, and conditions on every row.
        kernel_fn: K_X: "relu", "matern", "convolutional", or the `kernel_fn` of any `dino.stax` network.
        distribution_kernel: False leaves K_P out.
        basis_size: Basis examples for the target, and for the sources together.
        image_side: Images are averaged down to this many pixels a side.
        image_weights: Pretrained DINOv2 weights for images: a folder, a name on Hugging Face, or None for none.
            "auto" takes facebook/dinov2-small if it can be had.
        max_exact_rows: Past this many labelled rows, the inducing-point solver takes over.
        target_domain: The label in `sample_domain` that marks the target.
        progress: Show a progress bar.
        random_state: Seeds everything.
    """

    def __init__(
        self,
        recipe: str = "default",
        *,
        kernel_fn: str | KernelFn | None = None,
        distribution_kernel: bool = True,
        basis_size: int | None = None,
        image_side: int = 16,
        image_weights: WeightsSetting = "auto",
        max_exact_rows: int = MAX_EXACT_ROWS,
        target_domain: Any = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.recipe = recipe
        self.kernel_fn = kernel_fn
        self.distribution_kernel = distribution_kernel
        self.basis_size = basis_size
        self.image_side = image_side
        self.image_weights = image_weights
        self.max_exact_rows = max_exact_rows
        self.target_domain = target_domain
        self.progress = progress
        self.random_state = random_state

    def _scaling(self, row_axes: int) -> tuple[Scaling, bool]:
        return "standard", self.recipe != "paper"

    def _kernel_for_spectra(self) -> dict[str, Any] | None:
        return {"kernel_fn": _RECIPE_KERNELS["default"]} if self.recipe == "default" and not self.kernel_fn else None

    def _base_kernel(self) -> NetworkKernel:
        usual = look_up("recipe", self.recipe, _RECIPE_KERNELS)
        return self._kernel(self.kernel_fn or usual)

    def _features(self, rows: Rows) -> Callable[..., np.ndarray] | None:
        self.timeline_ = None
        if self._is_published:
            return super()._features(rows)
        keep_grid = len(self._base_kernel().shape) > 1
        self.timeline_ = None if keep_grid else Timeline.find(rows)
        x = rows.x[~rows.validation] if rows.validation.any() else rows.x
        images = None if keep_grid else image_blocks(x, self.encoder_, self.image_side, self.image_weights)
        return KernelInputs.fit(x, self.encoder_, self.image_side, keep_grid, int(self.timeline_ is not None), images)

    def _learn_prior(self, rows: Rows, rng: np.random.Generator) -> tuple[Prior, History]:
        check_counts(basis_size=self.basis_size)
        if isinstance(self.features_, KernelInputs):
            covariance = AdaptiveCovariance(self._base_kernel(), self.features_.corrected, self.distribution_kernel)
            return default.tune(covariance, self.features_, rows, self.basis_size, rng, self.progress)
        published = PublishedCovariance(self._base_kernel(), self.distribution_kernel)
        return paper.tune(published, rows, self.basis_size, rng, self.progress)

    @property
    def _tunes_on_target(self) -> bool:  # type: ignore[override]
        return self._is_published

    @property
    def _max_labels_retuned(self) -> int:
        """The paper's basis of thousands of rows is too costly to tune in every fold."""
        return 0 if self._is_published else super()._max_labels_retuned

    def _conditioned_on(self, rows: Rows) -> np.ndarray:
        return paper.last_batch(rows) if self._is_published else rows.trainable

    def _condition(self, rows: Rows, rng: np.random.Generator, target: TargetLabels | None = None) -> None:
        if self._is_published or self.spectral_:
            return super()._condition(rows, rng)
        if self.timeline_ and not rows.settled.any():
            self.timeline_ = self.timeline_.after(rows)
        late = self._late_labels(rows, rng)
        params, unrelated = self.prior_.params, 0.0
        if self.source_ is None:
            posterior = self._solve(rows, late, self.max_exact_rows, rng)
        else:
            own = self.prior_.modelled(self._kernel_rows(rows, late))
            if own.in_target.any():
                target = target or self._target_labels(rows)
                with float64():
                    params, unrelated = target.infer(np.arange(len(target.rows.y)))
            with float64():
                posterior = extend(self.source_, params, own, rng)
        unrelated = 0.0 if unrelated < MIN_UNRELATED else unrelated
        noise = _noise(params, TARGET if rows.in_target[late].any() else 0)
        related = Component(posterior, self.prior_.labels, noise, BlendWeight(1 - unrelated, 1.0))
        return self._keep([related, self._target_alone(rows, unrelated, rng)] if unrelated else [related])

    def _refit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator, retune: bool = False) -> Prediction:
        """With a settled source, each fold needs only matrices as small as the target."""
        known = np.flatnonzero(rows.trainable & rows.in_target)
        is_quick = plan.scheme == "target labels" and rows.settled.any() and len(known) <= MAX_ADAPTING_LABELS
        if self._is_published or self.spectral_ or not is_quick or self.source_ is None:
            return super()._refit(rows, plan, rng, retune)
        target = self._target_labels(rows)
        self._condition(rows, rng, target)

        def predict(fold: Fold) -> Prediction:
            seen = np.flatnonzero(~fold.hidden[known])
            with float64():
                params, unrelated = target.infer(seen)
                moments = target.predict(params, seen, positions_in(known, fold.test))
            related = self.prior_.labels.prediction(*moments, _noise(params, TARGET))
            if unrelated < MIN_UNRELATED:
                return related
            alone = self._target_alone(rows.with_labels(~fold.hidden), unrelated, rng)
            domain = rows.domain[fold.test]
            with float64():
                own = alone.predict(self._kernel_inputs(rows.x[fold.test], domain), domain)
            return blend([(related, np.asarray(1 - unrelated)), (own, np.asarray(unrelated))])

        return plan.collect(predict)

    def _target_labels(self, rows: Rows) -> TargetLabels:
        assert self.source_ is not None
        everyone = np.arange(len(rows.y))
        sides = np.concatenate([nested_sample(side, MAX_ADAPTING_LABELS) for side in (~rows.in_target, rows.in_target)])
        sample = self._kernel_rows(rows, np.isin(everyone, sides))
        params = self.prior_.params | {"mean_gap": default.mean_gap(sample, len(self.prior_.params["weight"]))}
        chosen = np.isin(everyone, nested_sample(rows.trainable & rows.in_target, MAX_ADAPTING_LABELS))
        return TargetLabels(self.source_, params, self.prior_.modelled(self._kernel_rows(rows, chosen)))

    def _target_alone(self, rows: Rows, weight: float, rng: np.random.Generator) -> Component:
        alone, own = copy(self), rows.take(np.flatnonzero(rows.in_target))
        alone._tune(own, rng)
        posterior = alone._solve(own, own.trainable, self.max_exact_rows, rng)
        return Component(posterior, alone.prior_.labels, _noise(alone.prior_.params, TARGET), BlendWeight(weight, 0.0))

    def _for_design(self, posterior: Posterior) -> Posterior:
        """Before any target label, departures take their prior's mean: labels are worth most where they are large."""
        if self._is_published or (posterior.support.domain == TARGET).any():
            return posterior
        expected = {name: np.asarray(centre + width**2 / 2) for name, (centre, width) in DEPARTURES.items()}
        return with_params(posterior, posterior.support.params | expected)

    def _kernel_inputs(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        """For the default covariance, each new row is a group of its own with the usual noise."""
        if not isinstance(self.features_, KernelInputs):
            return super()._kernel_inputs(x, domain)
        features = self.features_(x, *([self.timeline_(domain)] if self.timeline_ else []))
        return np.c_[features, -1 - np.arange(len(x)), np.ones(len(x))]

    def _kernel_rows(self, rows: Rows, mask: np.ndarray) -> Rows:
        own = super()._kernel_rows(rows, mask)
        if mask.any() and not self._is_published:
            own.x[:, -2:] = np.c_[own.group, own.weight**-0.5]
        return own


def _noise(params: Params, domain: int) -> np.ndarray:
    """The noise variance, which is also typical of a prediction's."""
    scale = params["label_scale"] if domain == TARGET else 1
    return scale**2 * noise_and_correlation(params, np.array([domain]), np)[0]
