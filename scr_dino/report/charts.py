"""The reports' charts, as images that are embedded in the page."""

import base64
import io

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, INK = "#2a6fc9", "#d9661f", "#52514e"
MAX_POINTS = 1500
WIDE, HALF = (8, 3), (4.2, 3.6)


def predicted_against_true(y: np.ndarray, predicted: np.ndarray, covered: np.ndarray) -> str:
    axes = _axes("true value", "prediction", HALF)
    shown = np.arange(len(y)) % (1 + len(y) // MAX_POINTS) == 0
    for rows, colour, marker, label in (
        (covered, BLUE, "o", "inside its interval"),
        (~covered, ORANGE, "x", "outside"),
    ):
        axes.scatter(y[rows & shown], predicted[rows & shown], 16, colour, marker=marker, alpha=0.6, label=label)
    axes.axline((y.mean(), y.mean()), slope=1, color=INK, linewidth=1)
    return _embedded(axes)


def learning_curve(curve: pd.DataFrame) -> str:
    axes = _axes("labelled target rows", "RMSE", WIDE)
    for (name, errors), colour, marker in zip(curve.items(), (ORANGE, BLUE), "so", strict=True):
        axes.plot(errors.index, errors, color=colour, marker=marker, linewidth=2, label=name)
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(curve.index, map(str, curve.index))
    return _embedded(axes)


def spectra(bands: np.ndarray, sides: dict[str, np.ndarray]) -> str:
    """Each side's median spectrum, and the range that holds nine in ten."""
    axes = _axes("band", "value", WIDE)
    for (name, values), colour, style in zip(sides.items(), (BLUE, ORANGE), ("-", "--"), strict=False):
        low, median, high = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
        axes.fill_between(bands, low, high, color=colour, alpha=0.18, linewidth=0)
        axes.plot(bands, median, style, color=colour, label=name)
    return _embedded(axes)


def by_band(bands: np.ndarray, values: pd.DataFrame) -> str:
    """A line for each column of `values`, which has a row per band."""
    axes = _axes("band", "fraction of the spread", WIDE)
    for (name, own), colour, style in zip(values.items(), (BLUE, ORANGE), ("-", "--"), strict=False):
        axes.fill_between(bands, own, step="mid", color=colour, alpha=0.18, linewidth=0)
        axes.step(bands, own, style, where="mid", color=colour, label=name)
    axes.set_ylim(bottom=0)
    return _embedded(axes)


def _axes(x_label: str, y_label: str, size: tuple[float, float]) -> Axes:
    axes = Figure(size, layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e7e3")
    return axes


def _embedded(axes: Axes) -> str:
    axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    image = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(image, format="png", dpi=150)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
