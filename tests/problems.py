"""Small generated problems. Tests share their shapes, and so their compiled code."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    domain: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    @property
    def train(self):
        return self.x, self.y, self.domain

    def error(self, model):
        return np.sqrt(np.mean((model.predict(self.x_test) - self.y_test) ** 2))


def signal(x):
    return np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 2 + x[:, 1]


def shifted(
    seed=0, source=signal, target=lambda x: 1 + 1.2 * signal(x), sources=180, labels=20, unlabelled=20, noise=0.1
):
    rng = np.random.default_rng(seed)
    old, new = rng.normal(size=(sources, 4)), rng.normal(0.2, 1, size=(labels + unlabelled + 300, 4))
    y_old, y_new = source(old) + noise * rng.normal(size=len(old)), target(new) + noise * rng.normal(size=len(new))
    seen = labels + unlabelled
    y = np.r_[y_old, y_new[:labels], np.full(unlabelled, np.nan)]
    return Problem(np.r_[old, new[:seen]], y, np.repeat([1, -1], [sources, seen]), new[seen:], y_new[seen:])


def sales(rows=200, seed=0):
    """Numbers, text, a boolean, dates and gaps, in three regions."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "region": rng.choice(["north", "east", "south"], rows),
            "area": rng.uniform(500, 3000, rows).round(2),
            "kind": rng.choice(["flat", "house", "château"], rows),
            "garden": rng.random(rows) < 0.5,
            "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
        }
    )
    price = frame.area / 10 + 80 * (frame.kind == "château") + 20 * frame.garden + 30 * (frame.region == "south")
    frame["price"] = (price + rng.normal(0, 3, rows)).round(2)
    frame.loc[::23, "area"] = np.nan
    return frame


def blobs(rows, seed=0, side=16):
    """uint8 images of one bright spot, and its position."""
    rng = np.random.default_rng(seed)
    position = rng.uniform(0.2, 0.8, (rows, 2))
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, side)] * 2, indexing="ij"), axis=-1)
    spot = np.exp(-np.sum((grid - position[:, None, None]) ** 2, axis=-1) / 0.02)
    return (255 * spot[..., None] * rng.uniform(0.6, 1, (rows, 1, 1, 3))).astype(np.uint8), position
