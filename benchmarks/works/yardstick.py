"""The fixed adapt tasks and their own `gp_pooled`, from the `yardstick` folder beside the data folder."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np

from benchmarks.works.data import Run

SPECTRA = ("corn", "tablets", "cassava", "leaf")


def _ours(split: Any) -> np.ndarray:
    from dino import DINORegressor

    return DINORegressor(random_state=0).fit(split.x, split.y, split.sample_domain).predict(split.x_test)


def _peer(split: Any) -> np.ndarray:
    # Only its other peers use ADAPT, which would need TensorFlow.
    for part in ("", ".feature_based", ".instance_based", ".parameter_based"):
        sys.modules.setdefault(f"adapt{part}", MagicMock())
    peers = import_module("peers")
    rows, centre, scale = peers.prepare(split)
    return centre + scale * peers.ADAPT["gp_pooled"](rows)


def _every_task(predict: Callable[[Any], np.ndarray], data_dir: Path, spectra: bool) -> Run:
    """The error is the geometric mean of the RMSE in standard deviations of the test labels."""
    sys.path.append(str(data_dir.resolve().parent / "yardstick"))
    splits = [task(0) for name, task in import_module("tasks").ADAPT.items() if (name in SPECTRA) == spectra]

    def run() -> float:
        errors = [np.mean((predict(split) - split.y_test) ** 2) / split.y_test.var() for split in splits]
        return float(np.exp(np.log(errors).mean() / 2))

    return run


dino_on_tables, peer_on_tables = (partial(_every_task, side, spectra=False) for side in (_ours, _peer))
dino_on_spectra, peer_on_spectra = (partial(_every_task, side, spectra=True) for side in (_ours, _peer))
