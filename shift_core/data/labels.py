"""Checking and scaling `y`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shift_core.data.columns import as_numbers
from shift_core.storage.schema import storable


def check_labels(y: Any, rows: int) -> np.ndarray:
    """A float64 copy of `y`, in which a row is either wholly known or wholly NaN."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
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
    gaps = np.isnan(labels)
    if gaps.all():
        raise ValueError("There is no labelled row: every value of y is NaN.")
    partial = gaps.any(axis=1) & ~gaps.all(axis=1)
    if partial.any():
        raise ValueError(
            f"Row {np.argmax(partial)} of y has some outputs but not all. Fit one model per output, "
            "or set the whole row to NaN."
        )
    return labels.reshape(y.shape)


@storable("label_scaler")
@dataclass(frozen=True)
class LabelScaler:
    centre: np.ndarray
    scale: np.ndarray
    is_vector: bool

    @classmethod
    def fit(cls, y: np.ndarray, fitted_rows: np.ndarray, standardise: bool) -> "LabelScaler":
        known = y[fitted_rows].reshape(-1, y[0].size)
        if not standardise:
            return cls(np.zeros(known.shape[1]), np.ones(known.shape[1]), y.ndim == 1)
        centre = known.mean(axis=0)
        # A tiny scale makes the predictions of a constant label that constant.
        floor = np.maximum(1e-15 * np.abs(centre), 1e-150)
        return cls(centre, np.maximum(known.std(axis=0), floor), y.ndim == 1)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return (y.reshape(len(y), -1) - self.centre) / self.scale

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Back to the user's units and shape; outputs are the last axis."""
        return self.shaped(values * self.scale + self.centre)

    def shaped(self, values: np.ndarray) -> np.ndarray:
        return values[..., 0] if self.is_vector else values
