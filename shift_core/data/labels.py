"""Checking and scaling `y` and the sample weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shift_core.data.columns import as_numbers
from shift_core.storage.schema import storable

MIN_LABELS_FOR_BOUNDS = 10
# Labels that pile up at their extreme, in this number and proportion, show a limit of the scale or the instrument.
PILE_COUNT, PILE_FRACTION = 8, 0.02


def check_labels(y: Any, rows: int) -> np.ndarray:
    """A float64 copy of `y`, with NaN for every gap."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), np.nan, y.data.astype(object))
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = np.asarray(y)
    if y.ndim not in (1, 2) or len(y) != rows or not y.size:
        raise ValueError(f"y has shape {y.shape}, but X has {rows} rows: expected ({rows},) or ({rows}, outputs).")
    frame = pd.DataFrame(y).rename(columns={0: "y"})
    labels = np.column_stack([as_numbers(column) for _, column in frame.items()])
    if np.isinf(labels).any():
        raise ValueError(
            f"y contains infinity at row {np.argwhere(np.isinf(labels))[0, 0]}. NaN marks an unlabelled row."
        )
    if np.isnan(labels).all():
        raise ValueError("There is no labelled row: every value of y is NaN.")
    return labels.reshape(y.shape)


def label_names(y: Any) -> list[str] | None:
    names: list[Any] = list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    return names if all(isinstance(name, str) for name in names) else None


def check_weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    weight = np.array(sample_weight, float)
    weight = np.full(rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {rows} rows: expected ({rows},).")
    if (bad := ~np.isfinite(weight) | (weight < 0)).any():
        raise ValueError(f"sample_weight is {weight[bad][0]} at row {np.argmax(bad)}; it must be zero or more.")
    if not weight.any():
        raise ValueError("Every sample_weight is zero; at least one weight must be positive.")
    return weight


def check_same_order(X: Any, **columns: Any) -> None:
    """Rows are matched by position, so an index with the same entries in another order is surely a mistake."""
    for name, column in columns.items():
        if isinstance(X, pd.DataFrame) and isinstance(column, pd.Series | pd.DataFrame):
            own = column.index
            if len(own) == len(X) and not own.equals(X.index) and own.isin(X.index).all() and X.index.isin(own).all():
                raise ValueError(
                    f"{name} has the same index as X, but in another order. Pass {name}.loc[X.index] to match rows "
                    f"by index, or {name}.to_numpy() to match them by position."
                )


@storable("label_scaler")
@dataclass(frozen=True)
class LabelScaler:
    """`bounds` holds each output's lowest and highest possible value, in the user's units."""

    centre: np.ndarray
    scale: np.ndarray
    is_vector: bool
    bounds: np.ndarray

    @classmethod
    def fit(cls, y: np.ndarray, fitted_rows: np.ndarray, standardise: bool, bounded: bool) -> "LabelScaler":
        known = y[fitted_rows].reshape(-1, y[0].size)
        bounds = np.transpose([_bounds(column[~np.isnan(column) & bounded]) for column in known.T])
        if not standardise:
            return cls(np.zeros(known.shape[1]), np.ones(known.shape[1]), y.ndim == 1, bounds)
        centre = np.nanmean(known, axis=0)
        # A tiny scale makes the predictions of a constant label that constant.
        floor = np.maximum(1e-15 * np.abs(centre), 1e-150)
        return cls(centre, np.maximum(np.nanstd(known, axis=0), floor), y.ndim == 1, bounds)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return (y.reshape(len(y), -1) - self.centre) / self.scale

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Back to the user's units and shape; outputs are the last axis."""
        return self.shaped(self.to_units(values))

    def to_units(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values * self.scale + self.centre, *self.bounds)

    def shaped(self, values: np.ndarray) -> np.ndarray:
        return values[..., 0] if self.is_vector else values

    def allowing(self, y: np.ndarray) -> "LabelScaler":
        """Without any bound that these labels break."""
        y = y.reshape(len(y), -1)
        broken = [np.any(y < self.bounds[0], axis=0), np.any(y > self.bounds[1], axis=0)]
        return replace(self, bounds=np.where(broken, [[-np.inf], [np.inf]], self.bounds))

    def of_output(self, output: int) -> "LabelScaler":
        return LabelScaler(self.centre[[output]], self.scale[[output]], False, self.bounds[:, [output]])


def _bounds(labels: np.ndarray) -> tuple[float, float]:
    if len(labels) < MIN_LABELS_FOR_BOUNDS:
        return -np.inf, np.inf
    return _floor(labels), -_floor(-labels)


def _floor(labels: np.ndarray) -> float:
    """A value that the labels pile up on, or else zero if they never go below it."""
    lowest = labels.min()
    values, counts = np.unique(labels, return_counts=True)
    if len(values) > 1 and counts[0] >= max(PILE_COUNT, PILE_FRACTION * len(labels), counts[1]):
        return lowest
    return 0.0 if lowest >= 0 else -np.inf
