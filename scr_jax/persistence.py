"""Forecasting the change from a window's last value, instead of the value itself."""

from dataclasses import dataclass, replace

import numpy as np

from shift_core.data.inputs import InputEncoder
from shift_core.data.labels import LabelScaler
from shift_core.data.rows import Rows
from shift_core.storage.schema import storable

MAX_UNEXPLAINED_SHARE = 0.5


@storable("scr.persistence")
@dataclass(frozen=True)
class Persistence:
    """The last values in the units of the scaled labels, and the typical size of the change."""

    slope: np.ndarray
    offset: np.ndarray
    step: float
    trust: float = 1.0

    @classmethod
    def find(cls, rows: Rows, encoder: InputEncoder, scaler: LabelScaler) -> "Persistence | None":
        """None unless there is one output per series and repeating the last value explains most of it."""
        if rows.x.ndim != 3 or rows.x.shape[2] != rows.y.shape[1] or encoder.is_uint8:
            return None
        unscaled = cls(encoder.spread / scaler.scale, (encoder.centre - scaler.centre) / scaler.scale, 1.0)
        y = rows.y[rows.trainable]
        unexplained = np.mean((y - unscaled.last(rows.x)[rows.trainable]) ** 2)
        if not 0 < unexplained < MAX_UNEXPLAINED_SHARE * y.var(axis=0).mean():
            return None
        return cls(unscaled.slope, unscaled.offset, float(np.sqrt(unexplained)))

    def last(self, x: np.ndarray) -> np.ndarray:
        return x[:, -1] * self.slope + self.offset

    def changes(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (y - self.last(x)) / self.step

    def trusting(self, predicted: np.ndarray, actual: np.ndarray) -> "Persistence":
        """Shrink forecast changes by their held-out slope, because most series are nearly random walks."""
        slope = np.sum(predicted * actual) / max(np.sum(predicted**2), 1e-12)
        return replace(self, trust=float(np.clip(slope, 0, 1))) if len(actual) else self

    def values(self, x: np.ndarray, changes: np.ndarray) -> np.ndarray:
        return self.last(x) + self.trust * self.step * changes
