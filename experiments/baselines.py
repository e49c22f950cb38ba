"""Trivial and plain predictors, for every table to be read against."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor

from dino.features.pixels import Pooled
from shift_core.data.domains import TARGET
from shift_core.data.inputs import InputEncoder, check_inputs
from shift_core.data.rows import is_labelled
from shift_core.names import look_up

MAX_GP_GRADIENT_VALUES = 10**8


class Constant(BaseEstimator):
    """The mean of the target's labels if there are any, and otherwise of all."""

    def fit(self, X: Any, y: np.ndarray, sample_domain: Any, validation: Any, groups: Any = None) -> Self:
        in_target = is_labelled(y) & (sample_domain == TARGET)
        self.mean_ = y[in_target if in_target.any() else is_labelled(y)].mean(axis=0)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.broadcast_to(self.mean_, (len(X), *self.mean_.shape))


class LastValue(BaseEstimator):
    """Each window's last row."""

    def fit(self, X: Any, y: np.ndarray, sample_domain: Any, validation: Any, groups: Any = None) -> Self:
        if X.ndim != 3 or X.shape[2:] != y.shape[1:]:
            raise ValueError("last_value needs windows with one output per series.")
        return self

    def predict(self, X: Any) -> np.ndarray:
        return X[:, -1]


class Plain(BaseEstimator):
    """Tuned ridge, boosted trees or an RBF GP, on the pooled training rows with a target flag.

    With `train_on="target"` it ignores the sources, and so shows what they add.
    """

    def __init__(self, learner: str = "ridge", train_on: str = "pooled", random_state: int = 0) -> None:
        self.learner = learner
        self.train_on = train_on
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray, sample_domain: Any, validation: Any, groups: Any = None) -> Self:
        rows = is_labelled(y) & (True if validation is None else ~validation)
        rows &= look_up("train_on", self.train_on, {"pooled": True, "target": sample_domain == TARGET})
        if not rows.any():
            raise ValueError(f"train_on={self.train_on} leaves no labelled row.")
        flag = np.broadcast_to(sample_domain == TARGET, len(y))[rows]
        self.encoder_ = InputEncoder.fit(check_inputs(X[rows]), "standard")
        self.flag_ = 1 / flag.std() if flag.std() else 0.0
        self.shape_ = y.shape[1:]
        order = np.random.default_rng(self.random_state).permutation(rows.sum())
        features, labels = self._features(X[rows], flag)[order], y[rows][order].reshape(len(order), -1)
        # A GP's length scale reaches its bound wherever a column does not matter.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.model_ = self._learner(*features.shape).fit(features, labels)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(self._features(X, np.ones(len(X)))).reshape(len(X), *self.shape_)

    def _features(self, X: Any, flag: np.ndarray) -> np.ndarray:
        return np.c_[Pooled(16)(self.encoder_.transform(check_inputs(X))), self.flag_ * flag]

    def _learner(self, rows: int, columns: int) -> Any:
        if self.learner == "ridge":
            return RidgeCV(np.logspace(-6, 6, 37))
        if self.learner == "gp":
            if rows**2 * columns > MAX_GP_GRADIENT_VALUES:
                raise ValueError(f"gp cannot tune {columns} length scales on {rows:,} rows. Lower --source_rows.")
            kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(columns)) + kernels.WhiteKernel(0.1)
            return GaussianProcessRegressor(kernel, normalize_y=True)
        trees = HistGradientBoostingRegressor(
            max_iter=300, min_samples_leaf=10, max_features=0.5, random_state=self.random_state
        )
        return MultiOutputRegressor(
            GridSearchCV(trees, {"learning_rate": [0.02, 0.1], "max_leaf_nodes": [6, 24]}, cv=3)
        )
