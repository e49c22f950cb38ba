"""TL-NTK as a scikit-learn regressor."""

from typing import Any

import jax
import numpy as np

from dino.components import Prior
from dino.covariances.tangent import TangentCovariance
from dino.estimators.gaussian_process import GaussianProcessEstimator
from dino.networks import FiniteNetwork
from dino.solvers import MAX_EXACT_ROWS
from dino.training import Schedule, fit_network
from dino.warp import LabelMap
from shift_core.data.rows import Rows, nested_sample, sample_rows
from shift_core.estimator import check_counts
from shift_core.storage.schema import storable
from shift_core.training.loop import History

MIN_NOISE = 1e-3
MAX_GRADIENT_VALUES = 2**28
MAX_ROWS = 2000


@storable("gp.tl_ntk")
class TLNTKRegressor(GaussianProcessEstimator):
    """Transfer by a finite network's tangent kernel (Maddox et al. 2021).

    A network is trained on the source. Its gradients then make the kernel of a GP that sees the
    labelled target rows alone, or source rows if there are none. The noise variance is the network's
    training error. The arguments are `DINOTrainRegressor`'s.
    """

    def __init__(
        self,
        *,
        model: Any = None,
        steps: int = 1500,
        learning_rate: float = 3e-3,
        target_domain: Any = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.steps = steps
        self.learning_rate = learning_rate
        self.target_domain = target_domain
        self.progress = progress
        self.random_state = random_state

    image_side = 1
    max_exact_rows = MAX_EXACT_ROWS

    def _features(self, rows: Rows) -> None:
        return None

    def _learn_prior(self, rows: Rows, rng: np.random.Generator) -> tuple[Prior, History]:
        check_counts(steps=self.steps)
        network = FiniteNetwork.for_rows(self.model, rows.x, rows.y.shape[1], informed=False)
        source, target = (rows.trainable & side for side in (~rows.in_target, rows.in_target))
        seen = rows.take(sample_rows(rng, source if source.any() else target, MAX_ROWS))
        with jax.enable_x64(False):
            start = network.initialise(rng.integers(2**31, size=1), rows.x.shape[1:])
            schedule = Schedule(self.steps, self.learning_rate)
            members, history = fit_network(network, start, rows, [rows.validation], schedule, rng, self.progress)
            no_basis = np.zeros((0, 1, 0)), np.zeros(0, int)
            fitted = network.predict(members.params | members.state, no_basis, seen.x, seen.domain)[:, 0]
        weights, statistics = jax.tree.map(lambda array: array[0], members)
        noise = np.asarray(max(MIN_NOISE, np.mean((fitted - seen.y) ** 2)))
        params = {"weights": weights, "statistics": statistics, "noise": noise}
        return Prior(TangentCovariance(network), params, LabelMap.fit(seen.y)), history

    def _conditioned_on(self, rows: Rows) -> np.ndarray:
        target = rows.trainable & rows.in_target
        row_values = rows.y.shape[1] * sum(array.size for array in self.prior_.params["weights"].values())
        most = min(MAX_ROWS, MAX_GRADIENT_VALUES // row_values + 1)
        return np.isin(np.arange(len(target)), nested_sample(target if target.any() else rows.trainable, most))

    def _settle(self, rows: Rows, rng: np.random.Generator) -> None:
        self.source_ = None

    @property
    def _needs_settled_rows(self) -> bool:
        return False
