"""Ridge, LightGBM, a random forest and CatBoost, and the usual ways to use the first two across domains."""

from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import train_test_split

from benchmarks.peers.encoding import Numbers
from benchmarks.suite.splits import Split

Learner = Callable[[np.ndarray, np.ndarray], Any]
MIN_ROWS_TO_STOP_EARLY = 100
_BOOSTING = {"learning_rate": 0.05, "subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.8, "max_bin": 127}


def _ridge(x: np.ndarray, y: np.ndarray) -> Any:
    return RidgeCV(np.logspace(-6, 6, 37)).fit(x, y)


def _boosted(x: np.ndarray, y: np.ndarray) -> Any:
    trees = lightgbm.LGBMRegressor(**_BOOSTING, n_jobs=1, random_state=0, verbose=-1)
    if len(y) < MIN_ROWS_TO_STOP_EARLY:
        return trees.set_params(num_leaves=4, min_child_samples=3, min_data_in_bin=1).fit(x, y)
    seen, held = train_test_split(np.arange(len(y)), test_size=0.2, random_state=0)
    trees.set_params(n_estimators=1000, min_child_samples=10)
    trees.fit(x[seen], y[seen], eval_X=x[held], eval_y=y[held], callbacks=[lightgbm.early_stopping(30, verbose=False)])
    return trees.set_params(n_estimators=trees.best_iteration_).fit(x, y)


def _on_side(learn: Learner, is_target: bool, rows: Numbers) -> np.ndarray:
    own = rows.in_target == is_target
    return learn(rows.x[own], rows.y[own]).predict(rows.x_test)


def _pooled(learn: Learner, rows: Numbers) -> np.ndarray:
    x, y, _, x_test = rows.flagged()
    return learn(x, y).predict(x_test)


def _corrected(learn: Learner, correct: Learner, rows: Numbers) -> np.ndarray:
    first = learn(rows.x[~rows.in_target], rows.y[~rows.in_target])
    return first.predict(rows.x_test) + _on_side(correct, True, rows._replace(y=rows.y - first.predict(rows.x)))


_LEARNERS = {"ridge": _ridge, "lightgbm": _boosted}
_FOREST = RandomForestRegressor(200, max_features=0.5, min_samples_split=5, random_state=0)
ON_NUMBERS: dict[str, Callable[[Numbers], np.ndarray]] = {
    "mean": partial(_on_side, DummyRegressor().fit, False),
    "target_mean": partial(_on_side, DummyRegressor().fit, True),
    "random_forest": partial(_on_side, _FOREST.fit, False),
    "lightgbm_ridge_residual": partial(_corrected, _boosted, _ridge),
    **{
        f"{name}{use}": predict
        for name, learn in _LEARNERS.items()
        for use, predict in {
            "": partial(_on_side, learn, False),
            "_source": partial(_on_side, learn, False),
            "_target": partial(_on_side, learn, True),
            "_pooled": partial(_pooled, learn),
            "_residual": partial(_corrected, learn, learn),
        }.items()
    },
}


def catboost(split: Split) -> np.ndarray:
    """Its defaults, with text as categories."""
    from catboost import CatBoostRegressor

    x, y, x_test = split.flagged()
    text = list(x.select_dtypes(exclude=["number", "bool"]))
    x, x_test = (rows.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "")) for rows in (x, x_test))
    model = CatBoostRegressor(cat_features=text, random_seed=0, thread_count=1, verbose=0, allow_writing_files=False)
    return model.fit(x, y).predict(x_test)
