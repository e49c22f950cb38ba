"""Checking and scaling `X`, whether it is a table, windows or images."""

import tempfile
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from shift_core.data.tables import Table, TableEncoder, check_size
from shift_core.numerics import reciprocal
from shift_core.pretrained.weights import WeightsSetting
from shift_core.storage.schema import storable
from shift_core.training import devices

# "minmax" is the SCR paper's preparation, in which a gap also takes the mean and sets no flag.
Scaling = Literal["standard", "minmax", "none"]
MAX_VALUES_FOR_SCALING = 20_000_000
_SCAN_ROWS = 1024
_DOUBLE_ROUNDING, _SINGLE_ROUNDING, _MAX_ROUNDINGS = 1e-14, 2.5e-7, 4


def check_inputs(X: Any) -> Table:
    """A pandas frame or a NumPy array that has rows and columns; the caller's object is not copied."""
    if not isinstance(X, pd.DataFrame) and hasattr(X, "get_columns"):
        X = pd.DataFrame({column.name: _from_polars(column) for column in X.get_columns()})
    elif not isinstance(X, pd.DataFrame) and hasattr(X, "column_names") and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2 and X.dtype.kind in "biuf":
        X = np.ma.filled(X.astype(float), np.nan)
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X is empty: it has shape {X.shape}.")
        return X
    if not (isinstance(X, np.ndarray) and X.ndim >= 2 and X.size and X.dtype.kind in "biuf"):
        X = check_array(X, dtype=None, allow_nd=True, ensure_all_finite=False, input_name="X")
    if X.ndim > 4:
        raise ValueError(f"X has shape {X.shape}; expected a table, windows (n, time, series) or images (n, h, w, c).")
    return np.asarray(X)


def check_usable(features: int) -> None:
    if not features:
        raise ValueError("X has no usable column: every one is text that never repeats and tells nothing, like an ID.")


def _from_polars(column: Any) -> Any:
    is_category = str(column.dtype).startswith(("Categorical", "Enum"))
    return pd.Categorical(column.to_numpy()) if is_category else column.to_arrow().to_pandas()


@storable("input_encoder")
@dataclass(frozen=True)
class InputEncoder:
    """Tables become scaled float64 matrices. Other arrays are scaled by channel; uint8 ones stay as they are."""

    shape: tuple[int, ...]
    table: TableEncoder | None
    is_uint8: bool
    centre: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(
        cls, X: Table, scaling: Scaling, fitted: np.ndarray | None = None, image_weights: WeightsSetting = "auto"
    ) -> "InputEncoder":
        """Learn from the rows in the mask `fitted`, or from all."""
        if X.ndim == 2:
            check_size(*X.shape)
        positions = np.arange(len(X)) if fitted is None else np.flatnonzero(fitted)
        stride = 1 + X.size // MAX_VALUES_FOR_SCALING
        if X.ndim > 2:
            _check_finite(X)
            is_uint8 = bool(X.dtype == np.uint8)
            channels = X[positions[:: len(X) if is_uint8 else stride]].reshape(-1, X.shape[-1]).astype(float)
            centre, gain = _centre_and_gain(channels, "none" if is_uint8 else scaling)
            return cls(X.shape[1:], None, is_uint8, centre, gain)
        table = TableEncoder.fit(X, scaling != "minmax", None if len(positions) == len(X) else positions, image_weights)
        features = table.transform(X if len(positions[::stride]) == len(X) else X.take(positions[::stride], axis=0))
        check_usable(features.shape[1] + sum(own.is_open for own in table.categories.values()))
        centre, gain = _centre_and_gain(features, scaling)
        # Flags keep their unit step, so that a rare category does not become an outlier. Images come scaled.
        gain[table.n_continuous :] = gain[table.n_continuous :] > 0
        return cls(X.shape[1:], table, False, centre, gain)

    @property
    def spread(self) -> np.ndarray:
        """What undoes `gain`; 0 for a constant column."""
        return reciprocal(self.gain)

    @property
    def feature_names(self) -> np.ndarray | None:
        """scikit-learn's `feature_names_in_`, which exist only if every column's name is a string."""
        return np.array(self.table.names, object) if self.table is not None and self.table.is_named else None

    @property
    def trends(self) -> np.ndarray:
        """For each feature of a table, whether it is a date's count of days."""
        return np.zeros(len(self.gain), bool) if self.table is None else self.table.trends

    def unknown(self, X: Table) -> np.ndarray:
        """By row and input column, whether the cell is a gap or a category that sets no feature.

        `table.unknown` tells the two apart. Windows and images have no columns.
        """
        return np.zeros((len(X), 0), bool) if self.table is None else np.logical_or(*self.table.unknown(X))

    def times(self, X: Table) -> np.ndarray | None:
        """Days since 1970 in the table's main date column, with NaN for a gap. None if there is no such column."""
        return None if self.table is None else self.table.times(X)

    def transform(self, X: Table, owner: str = "the model") -> np.ndarray:
        if self.table is not None:
            X = self.table.select(X)
        if X.ndim == 2 == len(self.shape) + 1 and X.shape[1:] != self.shape:
            raise ValueError(
                f"X has {X.shape[1]} features, but {owner} is expecting {self.shape[0]} features as input."
            )
        if X.shape[1:] != self.shape:
            raise ValueError(f"Each row of X has shape {X.shape[1:]}, but {owner} was fitted on {self.shape}.")
        if self.table is not None:
            features = self.table.transform(X)
            features -= self.centre
            features *= self.gain
            return features
        if self.is_uint8:
            if X.dtype != np.uint8:
                raise ValueError(f"X has dtype {X.dtype}, but {owner} was fitted on uint8 values from 0 to 255.")
            return X
        _check_finite(X)
        starts = range(0, len(X), _SCAN_ROWS)
        blocks = (((X[i : i + _SCAN_ROWS] - self.centre) * self.gain).astype(np.float32) for i in starts)
        if 4 * X.size <= devices.HOST_BYTES_TO_COPY:
            return np.concatenate(list(blocks))
        # The original may be a memory map that exceeds the memory, so the scaled copy is one too.
        with tempfile.TemporaryFile() as file:
            file.writelines(block.tobytes() for block in blocks)
            file.flush()
            return np.memmap(file, np.float32, "r", shape=X.shape)


def _check_finite(X: np.ndarray) -> None:
    if X.dtype.kind not in "biuf":
        raise ValueError(f"Windows and images must be numbers, but X has dtype {X.dtype}.")
    if X.dtype.kind == "f" and not (np.isfinite(X.min()) and np.isfinite(X.max())):
        raise ValueError("X contains NaN or infinity. Only tables may have gaps, not windows or images.")


def _centre_and_gain(values: np.ndarray, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
    """A constant column gets gain 0, so that a later change in it has no effect."""
    if scaling == "none":
        return np.zeros(values.shape[1]), np.ones(values.shape[1])
    if scaling == "minmax":
        centre, spread = values.min(axis=0), np.ptp(values, axis=0)
    else:
        # Trimming stops one wild value from squashing the rest of its column.
        trimmed = np.clip(values, *np.quantile(values, [0.005, 0.995], axis=0, method="nearest"))
        centre = trimmed.mean(axis=0)
        spread = np.where(_varies(trimmed), trimmed.std(axis=0), values.std(axis=0))
    return centre, reciprocal(spread * _varies(values))


def _varies(values: np.ndarray) -> np.ndarray:
    """Which columns differ by more than rounding, as 0.1 + 0.2 and a float32 0.3 do not from 0.3."""
    span, size = np.ptp(values, axis=0), np.abs(values[0])
    varies = span > _DOUBLE_ROUNDING * size
    # Timestamps and serial numbers are as close as that in single precision, but take many values or whole ones.
    for column in np.flatnonzero(varies & (span < np.minimum(_SINGLE_ROUNDING * size, 0.5))):
        varies[column] = len(np.unique(values[:, column])) > _MAX_ROUNDINGS
    return varies
