"""Candidates whose learner gives no standard deviation of its own."""

from abc import abstractmethod

import numpy as np

from shift_core.data.rows import Prediction, Rows
from shift_core.estimator import ShiftEstimator
from shift_core.validation.noise import NoiseModel
from shift_core.validation.plan import SplitPlan


class MeanOnlyEstimator(ShiftEstimator):
    """The standard deviation is learned from the held-out errors."""

    @abstractmethod
    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray: ...

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        mean = self._predict_mean(x, domain)
        return Prediction(mean, self.noise_.std(mean))

    def _refit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator, retune: bool = False) -> Prediction:
        # The folds predict before there are any errors to learn from.
        self.noise_ = NoiseModel.fit(rows.y[:0], rows.y[:0])
        mean = super()._refit(rows, plan, rng).mean
        self.noise_ = NoiseModel.fit(rows.y[plan.checked], mean)
        return Prediction(mean, self.noise_.std(mean))
