"""A thousand predictions of one DataFrame row."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

import scr_dino
from benchmarks.works import data
from benchmarks.works.data import Run
from dino import DINORegressor
from scr_jax import SCRRegressor


def _one_row(model: Any, table: data.Table) -> Run:
    row = pd.DataFrame(table.x_test[:1]).add_prefix("c")

    def run() -> None:
        for _ in range(1000):
            model.predict(row)

    return run


def _loaded(model: Any, data_dir: Path) -> Run:
    table = data.wine(data_dir)
    with tempfile.TemporaryDirectory() as folder:
        model.fit(pd.DataFrame(table.x).add_prefix("c"), table.y, table.domain).save(Path(folder, "model"))
        return _one_row(scr_dino.load(Path(folder, "model")), table)


def dino(data_dir: Path) -> Run:
    return _loaded(DINORegressor(random_state=0), data_dir)


def scr(data_dir: Path) -> Run:
    return _loaded(SCRRegressor(random_state=0), data_dir)


def blend(data_dir: Path) -> Run:
    return _loaded(scr_dino.ShiftRegressor(random_state=0), data_dir)


def lightgbm(data_dir: Path) -> Run:
    from lightgbm import LGBMRegressor

    table = data.wine(data_dir)
    return _one_row(LGBMRegressor(n_jobs=1, verbose=-1).fit(pd.DataFrame(table.x).add_prefix("c"), table.y), table)
