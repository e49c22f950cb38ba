"""What the estimators that train neural networks share."""

from abc import abstractmethod

import numpy as np

from shift_core.data.rows import Prediction, Rows
from shift_core.estimator import ShiftEstimator
from shift_core.validation.noise import NoiseModel
from shift_core.validation.plan import SplitPlan


class NetworkEstimator(ShiftEstimator):
    """A network learns its labels and its settings in one go, so a subclass has a `_fit` in place of the steps."""

    _needs_settled_rows = True

    @abstractmethod
    def _ensemble(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members' mean and variance."""

    def _refit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator, retune: bool = False) -> Prediction:
        return self._fit(rows, plan, rng)

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        mean, disagreement = self._ensemble(x, domain)
        return Prediction(mean, self.noise_.std(mean, disagreement))

    def _held_out(self, rows: Rows, plan: SplitPlan, mean: np.ndarray) -> Prediction:
        """Learn the noise from held-out means, and give them the same spread that `_predict` would."""
        self.noise_ = NoiseModel.fit(rows.y[plan.checked], mean)
        disagreement = self._ensemble(rows.x[plan.checked], rows.domain[plan.checked])[1] if len(mean) else mean
        return Prediction(mean, self.noise_.std(mean, disagreement))
