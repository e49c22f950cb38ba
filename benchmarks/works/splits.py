"""Fitting and predicting a split that `benchmarks.timing.bench` has written. Errors are in label deviations."""

import pickle
import pkgutil
from functools import partial
from pathlib import Path

from benchmarks.works.data import Run


def _ours(estimator: str, path: Path) -> Run:
    split, build = pickle.loads(path.read_bytes()), pkgutil.resolve_name(estimator)

    def run() -> float:
        model = build(random_state=0).fit(split.x, split.y, split.sample_domain)
        return split.error(model.predict(split.x_test)) / split.y_test.std()

    return run


def gpytorch(path: Path) -> Run:
    from benchmarks.peers import gp
    from benchmarks.peers.encoding import on_numbers

    split = pickle.loads(path.read_bytes())
    return lambda: split.error(on_numbers(gp.predict, split)) / split.y_test.std()


dino, blend = partial(_ours, "dino:DINORegressor"), partial(_ours, "scr_dino:ShiftRegressor")
