from pathlib import Path

import numpy as np

from benchmarks.works import data
from benchmarks.works.data import Run
from scr_jax import SCRRegressor


def _fit_and_score(model: SCRRegressor, table: data.Table, validation: np.ndarray | None) -> Run:
    return lambda: table.error(model.fit(table.x, table.y, validation=validation).predict(table.x_test))


def paper_recipe(data_dir: Path) -> Run:
    table = data.airfoil(data_dir)
    return _fit_and_score(SCRRegressor("paper", bandwidth=1.75, random_state=0), table, table.marked)


def paper_recipe_on_no2(data_dir: Path) -> Run:
    table = data.no2(data_dir)
    return _fit_and_score(SCRRegressor("paper", random_state=0), table, table.marked)


def default_on_2000_rows(data_dir: Path) -> Run:
    return _fit_and_score(SCRRegressor(random_state=0), data.abalone(data_dir), None)


def many_models(data_dir: Path, models: int = 256, epochs: int = 10) -> Run:
    table = data.airfoil(data_dir)
    model = SCRRegressor(
        "paper", bandwidth=1.75, epochs=epochs, n_members=models, settings={"two_stages": False}, random_state=0
    )
    return _fit_only(model, table.x, table.y, table.marked)


def resnet_steps(data_dir: Path, steps: int = 1000, side: int = 224) -> Run:
    """A whole fit, so each step's share of setting up and of moving the images to the device is included."""
    rng = np.random.default_rng(0)
    x, y = rng.integers(256, size=(2048, 64, 64, 3), dtype=np.uint8), rng.random((2048, 2))
    settings = {
        "model_options": {"side": side},
        "sigmoid": True,
        "two_stages": False,
        "optimiser": "sgd",
        "mix_at": "input",
    }
    model = SCRRegressor("paper", steps=steps, batch_size=36, alpha=1e-12, beta=0.01, settings=settings, random_state=0)
    return _fit_only(model, x, y, np.arange(2048) == 0)


def _fit_only(model: SCRRegressor, x: np.ndarray, y: np.ndarray, validation: np.ndarray) -> Run:
    def run() -> None:
        model.fit(x, y, validation=validation)

    return run
