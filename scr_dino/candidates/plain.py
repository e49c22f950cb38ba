"""Ridge and trees as source-only, target-only, pooled and residual models."""

from typing import Any

import numpy as np

from dino.features.pixels import Pooled
from scr_dino.candidates.learners import LEARNERS, Predictor
from shift_core.data.domains import TARGET
from shift_core.data.rows import HeldOut, Prediction, Rows, nested_sample
from shift_core.data.spectra import thinned_features
from shift_core.estimator import ShiftEstimator
from shift_core.names import look_up, unknown_name
from shift_core.numerics import soft_clip
from shift_core.storage.schema import storable
from shift_core.validation.calibration import Spread
from shift_core.validation.plan import NEVER, assign_folds, validation_scheme

USES = ("source", "target", "pooled", "residual")
FOLDS = 5
MAX_CHECKED_ROWS = 4096
MAX_ROWS_FOR_CHECKS = 20_000
MAX_TREE_BANDS = 48
TARGET_ROW_WEIGHT = 4.0


@storable("blend.baseline")
class PlainRegressor(ShiftEstimator):
    """`learner` is "ridge", "trees" or "forest", and `use` says which labels it sees.

    "pooled" sees all, with a flag for the target. "residual" learns the source and then its own
    errors on the target. With labels from one side only, all four uses are the same.
    """

    def __init__(
        self, learner: str = "ridge", use: str = "pooled", *, target_domain: Any = None, random_state: Any = None
    ) -> None:
        self.learner = learner
        self.use = use
        self.target_domain = target_domain
        self.random_state = random_state

    def _fit(self, rows: Rows, rng: np.random.Generator) -> HeldOut:
        if self.use not in USES:
            raise unknown_name("use", self.use, USES)
        self.columns_ = None if self.learner == "ridge" else thinned_features(rows.x, self.encoder_, MAX_TREE_BANDS)
        rows, seed = rows._replace(x=self._features(rows.x)), int(rng.integers(2**31))
        source, target = rows.trainable & ~rows.in_target, rows.trainable & rows.in_target
        use = self.use if source.any() and target.any() else "pooled"
        self.flag_ = float(use == "pooled" and source.any() and target.any()) / max(
            rows.in_target[rows.trainable].std(), 1e-3
        )
        self.base_ = self._learn(None, rows, source, seed) if use in ("source", "residual") else None
        learned = {"source": np.zeros_like(source), "pooled": rows.trainable}.get(use, target)
        self.top_ = self._learn(self.base_, rows, learned, seed)

        if rows.validation.any():
            checked = np.flatnonzero(rows.validation)
            mean = self._apply(self.base_, self.top_, rows.x[checked], rows.domain[checked])
        else:
            checked, mean = self._cross_validate(rows, learned, seed, rng)
        self.spread_ = Spread.fit(rows.y[checked], mean)
        return HeldOut(checked, mean, self.spread_.std(mean))

    def _cross_validate(
        self, rows: Rows, learned: np.ndarray, seed: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        scheme = validation_scheme(rows)
        if scheme != "target labels" and (self.base_ is not None or not np.array_equal(learned, rows.trainable)):
            # One or two target labels cannot validate a model that depends on them.
            return np.empty(0, int), rows.y[:0]
        fold = assign_folds(rows, scheme, FOLDS, rng)
        checked = nested_sample(fold != NEVER, MAX_CHECKED_ROWS)
        sample = np.isin(np.arange(len(fold)), np.union1d(checked, nested_sample(learned, MAX_ROWS_FOR_CHECKS)))
        mean = np.empty((len(checked), rows.y.shape[1]))
        for number in np.unique(fold[checked]):
            held = fold[checked] == number
            top = self._learn(self.base_, rows, learned & sample & (fold != number), seed)
            mean[held] = self._apply(self.base_, top, rows.x[checked[held]], rows.domain[checked[held]])
        return checked, mean

    def _learn(self, base: Predictor | None, rows: Rows, mask: np.ndarray, seed: int) -> Predictor | None:
        if not mask.any():
            return None
        x, offset = self._inputs(base, rows.x[mask], rows.domain[mask])
        weight = np.where(rows.in_target[mask], TARGET_ROW_WEIGHT, 1.0)
        return look_up("learner", self.learner, LEARNERS)(x, rows.y[mask] - offset, weight, seed)

    def _inputs(self, base: Predictor | None, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, Any]:
        """A correction also sees the prediction that it corrects."""
        x = np.c_[x, self.flag_ * (domain == TARGET)]
        if base is None:
            return x, 0.0
        offset = base(x)
        return np.c_[x, offset], offset

    def _apply(self, base: Predictor | None, top: Predictor | None, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        x, offset = self._inputs(base, x, domain)
        if top is None:
            return offset
        return offset + top(x) * (1 if base is None else (domain == TARGET)[:, None])

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        mean = self._predict_mean(x, domain)
        return Prediction(mean, self.spread_.std(mean))

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return self._apply(self.base_, self.top_, self._features(x), domain)

    def _features(self, x: np.ndarray) -> np.ndarray:
        return soft_clip(
            Pooled(16 if self.learner == "ridge" else 8)(x if self.columns_ is None else x[:, self.columns_]), 5.0
        )
