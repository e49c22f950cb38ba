"""What a method must provide: it tunes, conditions and predicts, and never chooses its own held-out rows."""

from abc import ABC, abstractmethod
from copy import copy
from typing import ClassVar

import numpy as np

from shift_core.data.rows import Prediction, Rows, nested_sample
from shift_core.validation.plan import Fold, SplitPlan

# Up to this many labels, every fold tunes for itself. Past it, hyperparameters can no longer fit the noise.
MAX_LABELS_RETUNED = 350


class Candidate(ABC):
    """The steps replace fitted attributes and never change them in place, since folds work on shallow copies."""

    # Tuning sees the settled source rows alone, unless the method is defined by the target's likelihood.
    _tunes_on_target: ClassVar[bool] = False
    # Folds of large data train on a sample, which makes their errors a little cautious.
    _max_fold_labels: ClassVar[int] = 20_000

    def _tune(self, rows: Rows, rng: np.random.Generator) -> None:  # noqa: B027
        """Learn hyperparameters from the visible labels. It is the slow step."""

    def _settle(self, rows: Rows, rng: np.random.Generator) -> None:  # noqa: B027
        """Learn, once for all folds and updates, whatever `_condition` needs from the settled rows."""

    def _condition(self, rows: Rows, rng: np.random.Generator) -> None:
        """Take in every visible label, quickly if the source is settled."""
        raise NotImplementedError

    @abstractmethod
    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction: ...

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return self._predict(x, domain).mean

    @property
    def _needs_settled_rows(self) -> bool:
        """Whether taking new labels goes back to the source rows themselves."""
        return False

    def _fit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        """Fit, and predict `plan.checked`, each row without the labels that its fold hides."""
        is_blind = bool(rows.settled.any()) and not self._tunes_on_target
        self._tune(rows.with_labels(rows.settled) if is_blind else rows, rng)
        if rows.settled.any():
            self._settle(rows, rng)
        at_stake = rows.trainable & (rows.in_target | (plan.scheme != "target labels"))
        return self._refit(rows, plan, rng, retune=not is_blind and at_stake.sum() <= self._max_labels_retuned)

    def _refit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator, retune: bool = False) -> Prediction:
        """`_fit` with the present hyperparameters."""
        self._condition(rows, rng)
        if plan.is_given:
            return self._predict(rows.x[plan.checked], rows.domain[plan.checked])
        return plan.collect(lambda fold: self._predict_fold(rows, plan, fold, rng, retune))

    def _predict_fold(
        self, rows: Rows, plan: SplitPlan, fold: Fold, rng: np.random.Generator, retune: bool
    ) -> Prediction:
        visible = rows.trainable & ~fold.hidden
        for side in (rows.in_target, ~rows.in_target & ~rows.settled):
            sample = nested_sample(visible & side, self._max_fold_labels)
            visible[side] = False
            visible[sample] = True
        model, seen = copy(self), rows.with_labels(visible)
        if retune:
            model._tune(seen, rng)
            seen = seen._replace(settled=np.zeros_like(visible))
        model._condition(seen, rng)
        return model._predict(rows.x[fold.test], plan.predicted_domain(fold))

    @property
    def _max_labels_retuned(self) -> int:
        return MAX_LABELS_RETUNED
