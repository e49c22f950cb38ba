"""DINO-INIT as a scikit-learn regressor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dino.covariances.adaptive import AdaptiveCovariance
from dino.covariances.published import PublishedCovariance
from dino.estimators.gaussian_process import GaussianProcessEstimator
from dino.experts import Hypothesis
from dino.features.views import Views
from dino.kernels import KernelFn, NetworkKernel
from dino.recipes import default, paper
from dino.solvers import MAX_EXACT_ROWS
from shift_core.data.inputs import Scaling
from shift_core.data.rows import Rows
from shift_core.estimator import check_counts
from shift_core.names import look_up
from shift_core.storage.schema import storable
from shift_core.training.loop import History

_RECIPE_KERNELS = {"default": "matern", "paper": "relu"}


@storable("gp.dino")
class DINORegressor(GaussianProcessEstimator):
    """DINO-INIT (Wu et al. 2022), for when a few rows of the new domain are labelled.

    A Gaussian process whose kernel is a wide network's K_X times the distribution kernel K_P.

    Args:
        recipe: "paper" follows the authors' code. "default" also learns input scales, a label warp and
            how far the target follows the source, and conditions on every row.
        kernel_fn: K_X: "relu", "matern", "convolutional", or the `kernel_fn` of any `dino.stax` network.
        distribution_kernel: False leaves K_P out.
        basis_size: Basis examples for the target, and for the sources together.
        image_side: Images are averaged down to this many pixels a side.
        max_exact_rows: Past this many labelled rows, the inducing-point solver takes over.
        target_domain: The label in `sample_domain` that marks the target.
        progress: Show a progress bar.
        random_state: Seeds everything.

    Attributes:
        experts_: The fitted GPs, each with its weight and hyperparameters.
        jitter_: What had to be added to a kernel's diagonal to factorise it.
    """

    def __init__(
        self,
        recipe: str = "default",
        *,
        kernel_fn: str | KernelFn | None = None,
        distribution_kernel: bool = True,
        basis_size: int | None = None,
        image_side: int = 16,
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
        self.max_exact_rows = max_exact_rows
        self.target_domain = target_domain
        self.progress = progress
        self.random_state = random_state

    def _scaling(self, row_axes: int) -> tuple[Scaling, bool]:
        return "standard", self.recipe != "paper"

    def _base_kernel(self) -> NetworkKernel:
        usual = look_up("recipe", self.recipe, _RECIPE_KERNELS)
        return self._kernel(self.kernel_fn or usual)

    def _features(self, rows: Rows) -> Callable[[np.ndarray], np.ndarray] | None:
        if self.recipe == "paper":
            return super()._features(rows)
        x = rows.x[~rows.validation] if rows.validation.any() else rows.x
        return Views.fit(x, self.encoder_, self.image_side, keep_grid=len(self._base_kernel().shape) > 1)

    def _propose(self, rows: Rows, rng: np.random.Generator) -> tuple[list[Hypothesis], History]:
        check_counts(basis_size=self.basis_size)
        if isinstance(self.features_, Views):
            covariance = AdaptiveCovariance(self._base_kernel(), len(self.features_.knots), self.distribution_kernel)
            return default.propose(covariance, self.features_, rows, self.basis_size, rng, self.progress)
        published = PublishedCovariance(self._base_kernel(), self.distribution_kernel)
        return paper.propose(published, rows, self.basis_size, rng, self.progress)
