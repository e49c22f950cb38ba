"""Tabular networks are built for a padded number of columns, so that other tables reuse their compiled code."""

from typing import Any

import numpy as np

from shift_core.training.padding import column_bucket, pad_columns
from shift_core.types import Params

TABULAR_MODELS = ("mlp", "wave_mlp")
_FIRST_LAYER = ("layers.0.kernel", "layers.0.bias")
# Its exponential is exactly 0, and so is the gradient.
_SILENT_LOG_GAIN = -1e4


def padded_shape(model: Any, row_shape: tuple[int, ...]) -> tuple[int, ...]:
    """The input shape to build `model` for. Anyone else's model gets the rows as they are."""
    is_tabular = len(row_shape) == 1 and isinstance(model, str) and model in TABULAR_MODELS
    return (column_bucket(row_shape[0]),) if is_tabular else row_shape


def to_shape(x: np.ndarray, input_shape: tuple[int, ...]) -> np.ndarray:
    return pad_columns(x, input_shape[0]) if x.ndim == 2 else x


def ignoring_padding(params: Params, row_shape: tuple[int, ...], input_shape: tuple[int, ...]) -> Params:
    """Starting values on the scale of the real columns. The padding gives no signal and gets no gradient."""
    if row_shape == input_shape:
        return params
    (real,), (padded,) = row_shape, input_shape

    def adjust(name: str, values: np.ndarray) -> np.ndarray:
        if name.endswith(_FIRST_LAYER):
            return values * (padded / real) ** 0.5
        if name.endswith("log_gain"):
            return np.where(np.arange(padded) < real, values, _SILENT_LOG_GAIN)
        return values

    return {name: adjust(name, values) for name, values in params.items()}
