"""Training steps of each network on generated inputs. Ours are whole fits, so setting up is counted too."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.works.data import Run

ROWS = 512


class Shape(NamedTuple):
    """`symbols` is the number of values of an integer input, or 0 for floats."""

    row: tuple[int, ...]
    symbols: int
    outputs: int
    batch_size: int
    optimiser: str
    steps: int

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        rng, size = np.random.default_rng(0), (ROWS, *self.row)
        x = rng.integers(self.symbols, size=size, dtype=np.uint8) if self.symbols else rng.random(size, np.float32)
        return x, rng.random((ROWS, self.outputs), np.float32)


SHAPES = {
    "resnet18": Shape((64, 64, 3), 256, 2, 36, "sgd", 30),
    "convnet": Shape((64, 64, 3), 256, 2, 64, "adam", 200),
    "lstnet": Shape((168, 8), 0, 8, 128, "adam", 100),
    "deepdta": Shape((1100, 1), 26, 1, 64, "adam", 20),
}


def _steps(name: str, data_dir: Path) -> Run:
    from scr_jax import SCRRegressor

    shape = SHAPES[name]
    x, y = shape.draw()
    model = SCRRegressor(
        "paper",
        method="erm",
        model=name,
        steps=shape.steps,
        batch_size=shape.batch_size,
        learning_rate=1e-3,
        settings={"optimiser": shape.optimiser, "steps_per_check": shape.steps},
        random_state=0,
    )

    def run() -> None:
        model.fit(x, y, validation=np.arange(ROWS) < 8)

    return run


resnet18, convnet, lstnet, deepdta = (partial(_steps, name) for name in SHAPES)
