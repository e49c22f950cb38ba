"""The rows that both sides of a work get."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

Run = Callable[[], float | None]
# The noise variance of the exact GPs.
NOISE = 0.05


class Table(NamedTuple):
    """`marked` is the validation rows for SCR, and the target rows for a GP."""

    x: np.ndarray
    y: np.ndarray
    marked: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    @property
    def domain(self) -> np.ndarray:
        return 1 - 2 * self.marked

    def error(self, predicted: np.ndarray) -> float:
        return float(np.sqrt(np.mean((np.ravel(predicted) - self.y_test) ** 2)))


def _split(rows: np.ndarray, plain: int, marked: int) -> Table:
    seen = plain + marked
    return Table(rows[:seen, :-1], rows[:seen, -1], np.arange(seen) >= plain, rows[seen:, :-1], rows[seen:, -1])


def airfoil(data_dir: Path) -> Table:
    return _split(
        np.random.default_rng(0).permutation(np.loadtxt(data_dir / "airfoil/airfoil_self_noise.dat")), 1003, 300
    )


def no2(data_dir: Path) -> Table:
    return _split(np.roll(np.loadtxt(data_dir / "no2/NO2.dat"), -1, axis=1), 200, 200)


def abalone(data_dir: Path) -> Table:
    rows = np.loadtxt(data_dir / "abalone/abalone.data", delimiter=",", usecols=range(1, 9))
    return _split(np.random.default_rng(0).permutation(rows), 1600, 400)


def wine(data_dir: Path) -> Table:
    """2,000 white wines and 50 labelled red ones."""
    files = (data_dir / f"wine_quality/winequality-{colour}.csv" for colour in ("white", "red"))
    white, red = (
        np.random.default_rng(0).permutation(np.unique(np.loadtxt(file, delimiter=";", skiprows=1), axis=0))
        for file in files
    )
    return _split(np.r_[white[:2000], red], 2000, 50)


def generated(rows: int, columns: int = 10, target_rows: int = 100) -> Table:
    """Friedman's first function with unit noise; the target is shifted and scaled."""
    rng = np.random.default_rng(0)
    x = rng.random((rows + target_rows + 2000, columns))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    y[rows:] = 2 + 1.1 * y[rows:]
    return _split(np.c_[x, y + rng.normal(size=len(y))], rows, target_rows)
