"""Boosted trees and forests, fitted by LightGBM and scikit-learn and then kept as arrays that a model file can hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shift_core.data.rows import Rows
from shift_core.storage.schema import storable
from shift_core.validation.plan import random_folds

FEW_ROWS = 150
MAX_ROUNDS, PATIENCE, STOPPING_FOLDS = 500, 20, 5
FOREST_TREES, MAX_FOREST_ROWS = 48, 20_000
# Without a limit, a tree peels rare categories off one at a time, hundreds deep.
MAX_DEPTH = 32
# On small tables threads gain nothing, and on a busy machine they cost a hundredfold.
MIN_CELLS_FOR_THREADS = 1_000_000
_ROWS_AT_ONCE, _LEVELS_AT_ONCE = 512, 4


class Nodes(NamedTuple):
    """One tree, with its root first. A leaf has no children, which a negative `left` marks."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


@storable("blend.trees")
@dataclass(frozen=True)
class Trees:
    """The nodes of many trees end to end. A leaf is its own child, and `to_output` maps trees to outputs."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    value: np.ndarray
    to_output: np.ndarray
    intercept: np.ndarray

    @classmethod
    def join(cls, trees: Sequence[Sequence[Nodes]], intercept: np.ndarray) -> "Trees":
        """From each output's trees."""
        flat = [tree for own in trees for tree in own]
        feature, threshold, left, right, value = map(np.concatenate, zip(*flat, strict=True))
        sizes = [len(tree.left) for tree in flat]
        roots = np.cumsum(sizes) - sizes
        children = np.where(left < 0, np.arange(len(left)), np.array([left, right], int) + np.repeat(roots, sizes))
        to_output = np.repeat(np.eye(len(trees)), list(map(len, trees)), axis=0)
        feature = np.where(left < 0, 0, feature).astype(np.int32)
        return cls(roots, feature, threshold, children.T.astype(np.int32, order="C"), value, to_output, intercept)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([self._walk(x[i : i + _ROWS_AT_ONCE]) for i in range(0, len(x), _ROWS_AT_ONCE)])

    def _walk(self, x: np.ndarray) -> np.ndarray:
        cells, row_start = x.ravel(), np.repeat(x.shape[1] * np.arange(len(x)), len(self.roots))
        node, (feature, children) = np.tile(self.roots, len(x)), self._indices
        while (children[2 * node] != node).any():
            for _ in range(_LEVELS_AT_ONCE):
                node = children[node + node + (cells[row_start + feature[node]] > self.threshold[node])]
        return self.value[node].reshape(len(x), -1) @ self.to_output + self.intercept

    @cached_property
    def _indices(self) -> tuple[np.ndarray, np.ndarray]:
        """In NumPy's own index type, since converting them would take much of one row's time."""
        return self.feature.astype(np.intp), self.children.ravel().astype(np.intp)


def boosted_trees(rows: Rows, seed: int) -> Trees:
    """Early stopping sets the number of trees for a fit on all rows. With too few rows for that, there are 60."""
    import lightgbm

    settings: dict[str, Any] = {
        "learning_rate": 0.08,
        "num_leaves": 4 if len(rows.y) < FEW_ROWS else 24,
        "min_data_in_leaf": 3 if len(rows.y) < FEW_ROWS else 5,
        "lambda_l2": 3.0,
        "feature_fraction_bynode": 0.4,
        "max_bin": 127,
        "min_data_in_bin": 1,
        "use_missing": False,
        "num_threads": 1 if rows.x.size < MIN_CELLS_FOR_THREADS else 0,
        "force_col_wise": True,
        "deterministic": True,
        "seed": seed,
        "verbosity": -1,
    }
    stopping = random_folds(rows.group, STOPPING_FOLDS, np.random.default_rng(seed)) == 1
    trees = []
    for column in rows.y.T:
        data, rounds = lightgbm.Dataset(rows.x, column, weight=rows.weight, params=settings, free_raw_data=False), 60
        if len(rows.y) >= FEW_ROWS and stopping.any():
            kept, held = (data.subset(np.flatnonzero(mask).tolist()) for mask in (~stopping, stopping))
            stop = lightgbm.early_stopping(PATIENCE, verbose=False)
            rounds = lightgbm.train(settings, kept, MAX_ROUNDS, [held], callbacks=[stop]).best_iteration
        trees.append(_read_trees(lightgbm.train(settings, data, rounds, keep_training_booster=True).model_to_string()))
    return Trees.join(trees, np.zeros(rows.y.shape[1]))


def _read_trees(model: str) -> list[Nodes]:
    """From LightGBM's text format, in which a negative child is the complement of a leaf's number."""
    names = "split_feature", "threshold", "left_child", "right_child", "leaf_value"
    fields = ([np.array(own.split(), float) for own in re.findall(rf"\n{name}=(.*)", model)] for name in names)
    trees = []
    for feature, threshold, left, right, leaves in zip(*fields, strict=True):
        left, right = (np.where(child < 0, len(feature) - 1 - child, child) for child in (left, right))
        splits = (np.r_[own, -np.ones(len(leaves))] for own in (feature, threshold, left, right))
        trees.append(Nodes(*splits, value=np.r_[np.zeros(len(feature)), leaves]))  # type: ignore[misc]
    return trees


def forest(rows: Rows, seed: int) -> Trees:
    """Extremely randomised trees."""
    from sklearn.ensemble import ExtraTreesRegressor

    rows = rows.take(np.argsort(-rows.weight * np.random.default_rng(seed).random(len(rows.y)))[:MAX_FOREST_ROWS])
    leaf = max(2, len(rows.y) // 2000)
    learner = ExtraTreesRegressor(
        FOREST_TREES, min_samples_leaf=leaf, max_features=0.5, max_depth=MAX_DEPTH, random_state=seed
    )
    fitted = [[own.tree_ for own in learner.fit(rows.x, column, rows.weight).estimators_] for column in rows.y.T]
    trees = [
        [Nodes(t.feature, t.threshold, t.children_left, t.children_right, t.value.ravel() / len(own)) for t in own]
        for own in fitted
    ]
    return Trees.join(trees, np.zeros(rows.y.shape[1]))
