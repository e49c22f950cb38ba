"""Ridge, trees and users' own regressors as source-only, target-only, pooled and residual models."""

from functools import partial
from typing import Any

import numpy as np

from dino.features.pixels import Pooled
from scr_dino.candidates.correction import Correction
from scr_dino.candidates.learners import LEARNERS, Foreign, Learner, Predictor
from scr_dino.candidates.mean_only import MeanOnlyEstimator
from shift_core.data.domains import TARGET
from shift_core.data.rows import Prediction, Rows
from shift_core.data.spectra import thinned_features
from shift_core.data.time_order import Timeline
from shift_core.names import look_up, unknown_name
from shift_core.numerics import soft_clip
from shift_core.storage.schema import storable
from shift_core.validation.plan import SplitPlan

USES = ("source", "target", "pooled", "residual")
MAX_TREE_BANDS = 48
TARGET_WEIGHT_IN_FOREST = 4.0
CLIP = 5.0


@storable("blend.baseline")
class PlainRegressor(MeanOnlyEstimator):
    """`learner` is "ridge", "trees", "forest" or a scikit-learn regressor, and `use` says which labels it sees.

    "pooled" sees all, with a flag for the target. "residual" learns the source, and a small GP then corrects it on
    the target. With labels from one side only, all four uses are the same.
    """

    base_: Predictor | None
    top_: Predictor | None

    def __init__(
        self, learner: Any = "ridge", use: str = "pooled", *, target_domain: Any = None, random_state: Any = None
    ) -> None:
        self.learner = learner
        self.use = use
        self.target_domain = target_domain
        self.random_state = random_state

    def _fit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        if self.use not in USES:
            raise unknown_name("use", self.use, USES)
        has_trees = self.learner in ("trees", "forest")
        self.columns_ = thinned_features(rows.x, self.encoder_, MAX_TREE_BANDS) if has_trees else None
        self.pixels_, self.clip_ = Pooled(8 if has_trees else 16), CLIP
        self.timeline_, self.seed_ = Timeline.find(rows), int(rng.integers(2**31))
        return super()._fit(rows, plan, rng)

    def _settle(self, rows: Rows, rng: np.random.Generator) -> None:
        source = rows.settled if rows.settled.any() else rows.trainable & ~rows.in_target
        self.flag_, self.base_ = 0.0, None
        if self.timeline_:
            self.timeline_ = self.timeline_.after(rows)
        if source.any() and (self.use in ("source", "residual") or not (rows.trainable & rows.in_target).any()):
            self.base_ = self._train(self._learner, rows, source)

    def _condition(self, rows: Rows, rng: np.random.Generator) -> None:
        source, target = rows.trainable & ~rows.in_target, rows.trainable & rows.in_target
        if not rows.settled.any() or (self.base_ is None and not target.any()):
            self._settle(rows, rng)
        if self.base_ is not None and (self.use == "source" or not target.any()):
            self.top_ = None
        elif self.base_ is not None and self.use == "residual":
            self.top_ = self._train(Correction.learn, rows, target)
        else:
            pools = self.use == "pooled" and source.any()
            self.base_, self.flag_ = None, 1 / max(rows.in_target[rows.trainable].std(), 1e-3) if pools else 0.0
            if self.learner == "forest":
                rows = rows._replace(weight=rows.weight * np.where(target, TARGET_WEIGHT_IN_FOREST, 1))
            self.top_ = self._train(self._learner, rows, rows.trainable if pools else target)

    @property
    def _needs_settled_rows(self) -> bool:
        return self.use == "pooled"

    @property
    def _learner(self) -> Learner:
        is_named = isinstance(self.learner, str)
        return look_up("learner", self.learner, LEARNERS) if is_named else partial(Foreign.learn, self.learner)

    def _train(self, learner: Learner, rows: Rows, mask: np.ndarray) -> Predictor:
        own = rows.take(np.flatnonzero(mask))
        x, offset = self._inputs(own.x, own.domain)
        return learner(own._replace(x=x, y=own.y - offset), self.seed_)

    def _inputs(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, Any]:
        """The features, and the source model's prediction if there is one, which a correction also sees."""
        x = soft_clip(self.pixels_(x if self.columns_ is None else x[:, self.columns_]), self.clip_)
        x = np.column_stack([x, *([self.timeline_(domain)] if self.timeline_ else []), self.flag_ * (domain == TARGET)])
        if self.base_ is None:
            return x, 0.0
        offset = self.base_(x)
        return np.hstack([x, offset]), offset

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        x, offset = self._inputs(x, domain)
        if self.top_ is None:
            return offset
        return offset + self.top_(x) * (1 if self.base_ is None else (domain == TARGET)[:, None])
