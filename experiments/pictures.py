"""The runner's figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.datasets.tasks import Split
from shift_core.data.files import replacing

MAX_EMBEDDED_ROWS = 1000
PANELS_PER_ROW = 4


def save_embedding(model: Any, split: Split, path: Path) -> None:
    """Two t-SNE coordinates of the test rows' features, and their first label."""
    from sklearn.manifold import TSNE

    features = model.features(split.x_test[:MAX_EMBEDDED_ROWS])
    points = TSNE(perplexity=min(30, len(features) // 3), random_state=0).fit_transform(features)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        np.save(temporary, np.c_[points, split.y_test[: len(points)].reshape(len(points), -1)[:, 0]])


def draw_embeddings(panels: Mapping[str, Path], path: Path) -> None:
    from matplotlib.figure import Figure

    shown = {label: np.load(file) for label, file in panels.items() if file.exists()}
    if not shown:
        return
    columns, rows = min(len(shown), PANELS_PER_ROW), -(-len(shown) // PANELS_PER_ROW)
    figure = Figure((3 * columns + 1, 3 * rows), layout="constrained")
    for number, (label, points) in enumerate(shown.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=label, xticks=[], yticks=[])
        dots = axes.scatter(points[:, 0], points[:, 1], c=points[:, 2], s=10)
    figure.colorbar(dots, ax=figure.axes, label="label")
    figure.savefig(path, dpi=110)


def draw_sweep(scores: pd.DataFrame, setting: str, metric: str, path: Path) -> None:
    """`scores` has the columns method, value, seed and score. Bars are the s.d. over seeds."""
    from matplotlib.figure import Figure

    figure = Figure((6.5, 4), layout="constrained")
    axes = figure.add_subplot(xlabel=setting, ylabel=metric)
    per_seed = scores.groupby(["method", "value", "seed"], sort=False)["score"].mean()
    for method, own in per_seed.groupby("method", sort=False):
        summary = own.groupby("value").agg(["mean", "std"]).fillna(0)
        axes.errorbar(summary.index, summary["mean"], summary["std"], marker="o", capsize=3, label=method)
    if pd.api.types.is_numeric_dtype(scores["value"]) and scores["value"].max() >= 10 * scores["value"].min() > 0:
        axes.set_xscale("log")
    axes.legend()
    figure.savefig(path, dpi=110)
