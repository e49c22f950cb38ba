"""The plain learners: each makes a function from encoded inputs to labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from scr_dino.candidates.trees import boosted_trees, forest
from shift_core.data.rows import Rows
from shift_core.ridge import cross_validated_ridge
from shift_core.storage.schema import storable

Predictor = Callable[[np.ndarray], np.ndarray]
Learner = Callable[[Rows, int], Predictor]


@storable("blend.linear")
@dataclass(frozen=True)
class Linear:
    slope: np.ndarray
    intercept: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.slope + self.intercept


def ridge(rows: Rows, seed: int) -> Linear:
    return Linear(*cross_validated_ridge(rows))


@dataclass(frozen=True)
class Foreign:
    """A user's scikit-learn regressor, fitted once for each output."""

    models: list[Any]

    @classmethod
    def learn(cls, regressor: Any, rows: Rows, seed: int) -> "Foreign":
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        unseeded = [
            name for name, own in regressor.get_params().items() if name.endswith("random_state") and own is None
        ]
        regressor = clone(regressor).set_params(**dict.fromkeys(unseeded, seed))
        is_weighted = has_fit_parameter(regressor, "sample_weight") and np.ptp(rows.weight) > 0
        weights = {"sample_weight": rows.weight} if is_weighted else {}
        return cls([clone(regressor).fit(rows.x, column, **weights) for column in rows.y.T])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ravel(model.predict(x)) for model in self.models])


LEARNERS: dict[str, Learner] = {"ridge": ridge, "trees": boosted_trees, "forest": forest}
