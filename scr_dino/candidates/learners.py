"""scikit-learn's ridge and trees, fitted and then kept as plain arrays that a model file can hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from threadpoolctl import ThreadpoolController

from shift_core.storage.schema import storable

FEW_ROWS = 150
MAX_FOREST_ROWS = 20_000
# On small tables threads gain nothing, and on a busy machine they cost a hundredfold.
MIN_CELLS_FOR_THREADS = 1_000_000
_thread_pools = cache(ThreadpoolController)
_PENALTIES = np.logspace(-6, 6, 25)
_ROWS_AT_ONCE = 512


class Predictor(Protocol):
    def __call__(self, x: np.ndarray) -> np.ndarray: ...


# From inputs, labels `(rows, outputs)`, row weights and a seed. Only the forest uses the weights.
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray, int], Predictor]


@storable("blend.linear")
@dataclass(frozen=True)
class Linear:
    slope: np.ndarray
    intercept: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.slope + self.intercept


@storable("blend.trees")
@dataclass(frozen=True)
class Trees:
    """The nodes of many trees end to end. A leaf is its own child; `share` maps trees to outputs."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    value: np.ndarray
    share: np.ndarray
    intercept: np.ndarray

    @classmethod
    def join(cls, trees: Sequence[Sequence[tuple[np.ndarray, ...]]], intercept: np.ndarray) -> "Trees":
        """From each output's trees as (is_leaf, feature, threshold, left, right, value)."""
        flat = [tree for own in trees for tree in own]
        is_leaf, feature, threshold, left, right, value = map(np.concatenate, zip(*flat, strict=True))
        sizes = [len(tree[0]) for tree in flat]
        roots = np.cumsum(sizes) - sizes
        children = np.where(is_leaf, np.arange(len(left)), np.array([left, right], int) + np.repeat(roots, sizes))
        share = np.repeat(np.eye(len(trees)), list(map(len, trees)), axis=0)
        return cls(
            roots,
            np.where(is_leaf, 0, feature).astype(np.int32),
            threshold,
            children.T.astype(np.int32),
            value,
            share,
            intercept,
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([self._walk(x[i : i + _ROWS_AT_ONCE]) for i in range(0, len(x), _ROWS_AT_ONCE)])

    def _walk(self, x: np.ndarray) -> np.ndarray:
        cells, row_start = x.ravel(), x.shape[1] * np.arange(len(x))[:, None]
        node = np.broadcast_to(self.roots, (len(x), len(self.roots)))
        while True:
            following = self.children.take(
                2 * node + (cells.take(row_start + self.feature.take(node)) > self.threshold.take(node))
            )
            if np.array_equal(following, node):
                return self.value.take(node) @ self.share + self.intercept
            node = following


def ridge(x: np.ndarray, y: np.ndarray, weight: np.ndarray, seed: int) -> Linear:
    if len(x) < 3:
        return Linear(np.zeros((x.shape[1], y.shape[1])), y.mean(axis=0))
    model = RidgeCV(_PENALTIES).fit(x, y)
    return Linear(model.coef_.reshape(y.shape[1], -1).T, np.ravel(model.intercept_))


def boosted_trees(x: np.ndarray, y: np.ndarray, weight: np.ndarray, seed: int) -> Trees:
    """Early stopping sets the number of trees, or with too few rows for that, there are 60 small ones."""
    settings = (
        {"max_iter": 60, "max_leaf_nodes": 4, "min_samples_leaf": 3, "early_stopping": False, "learning_rate": 0.06}
        if len(x) < FEW_ROWS
        else {
            "max_iter": 400,
            "max_leaf_nodes": 20,
            "min_samples_leaf": 8,
            "early_stopping": True,
            "n_iter_no_change": 20,
            "learning_rate": 0.07,
        }
    )
    share = min(0.6, 12 / x.shape[1]) if x.shape[1] < 100 else 0.15
    learner = HistGradientBoostingRegressor(max_features=share, max_bins=127, random_state=seed, **settings)
    trees, intercepts = [], []
    for column in y.T:
        # scikit-learn has no public view of these trees; a test compares the copy with its `predict`.
        with _thread_pools().limit(limits=1 if x.size < MIN_CELLS_FOR_THREADS else None, user_api="openmp"):
            nodes = [stage[0].nodes for stage in learner.fit(x, column)._predictors]
        trees.append(
            [
                tuple(own[name] for name in ("is_leaf", "feature_idx", "num_threshold", "left", "right", "value"))
                for own in nodes
            ]
        )
        intercepts.append(learner._baseline_prediction.item())
    return Trees.join(trees, np.array(intercepts))


def forest(x: np.ndarray, y: np.ndarray, weight: np.ndarray, seed: int) -> Trees:
    """Extremely randomised trees."""
    rows = np.argsort(-weight * np.random.default_rng(seed).random(len(x)))[:MAX_FOREST_ROWS]
    learner = ExtraTreesRegressor(64, min_samples_leaf=max(2, len(rows) // 2000), max_features=0.5, random_state=seed)
    trees = []
    for column in y.T:
        fitted = [tree.tree_ for tree in learner.fit(x[rows], column[rows], weight[rows]).estimators_]
        trees.append(
            [
                (
                    t.children_left < 0,
                    t.feature,
                    t.threshold,
                    t.children_left,
                    t.children_right,
                    t.value.ravel() / len(fitted),
                )
                for t in fitted
            ]
        )
    return Trees.join(trees, np.zeros(y.shape[1]))


LEARNERS: dict[str, Learner] = {"ridge": ridge, "trees": boosted_trees, "forest": forest}
