"""Numbers like -999 that instruments and surveys write where they have no value."""

from dataclasses import dataclass

import numpy as np

from shift_core.storage.schema import storable

_NINES = [999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999]
# The ends of 16-bit integers and of 32-bit floats, and the fill values of NetCDF and climate files.
_FILL_VALUES = [-32767, -32768, 32767, 65535, -3.4028235e38, 3.4028235e38, 9.96921e36, 1e20, -1e30, 1e30]
CODES = np.array([*_NINES, *np.negative(_NINES), -200, -777, -888, -999.25, -7777, -8888, *_FILL_VALUES], np.float32)
# These are ordinary values too often to be set aside in a column that did not have them in training.
SHORT_CODES = np.array([99, 99.9, 99.99, -99, -99.9, -99.99], np.float32)
# A code lies this many times the range of the other values beyond them, or is the only value below zero.
RANGES_BELOW, RANGES_ABOVE = 1.0, 3.0


@storable("missing_codes")
@dataclass(frozen=True)
class MissingCodes:
    """One of `codes` is a gap where it lies below its column's `floor` or above its `ceiling`."""

    codes: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    seen: dict[int, list[float]]

    @classmethod
    def fit(cls, values: np.ndarray) -> "MissingCodes":
        every = np.r_[CODES, SHORT_CODES]
        low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        suspects = np.flatnonzero(_is_among(low, every) | _is_among(high, every))
        for column in suspects:
            rest = np.where(_is_among(values[:, column], every), np.nan, values[:, column])
            low[column], high[column] = np.fmin.reduce(rest), np.fmax.reduce(rest)
        with np.errstate(over="ignore", invalid="ignore"):
            span = np.where(high > low, high - low, np.nan)
            floor = np.where(low >= 0, 0 * span, low - RANGES_BELOW * span)
            fences = cls(every, floor, high + RANGES_ABOVE * span, {})
        is_code = fences.find(values)
        seen = {
            int(own): np.unique(values[is_code[:, own], own]).tolist() for own in np.flatnonzero(is_code.any(axis=0))
        }
        short = SHORT_CODES[
            _is_among(SHORT_CODES, np.array([code for own in seen.values() for code in own], np.float32))
        ]
        return cls(np.r_[CODES, short], fences.floor, fences.ceiling, seen)

    def find(self, values: np.ndarray) -> np.ndarray:
        is_code = (values < self.floor) | (values > self.ceiling)
        if is_code.any():
            is_code[is_code] = _is_among(values[is_code], self.codes)
        return is_code

    def cleared(self, values: np.ndarray) -> np.ndarray:
        is_code = self.find(values)
        return np.where(is_code, np.nan, values) if is_code.any() else values


def _is_among(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """In single precision, which many instruments write."""
    with np.errstate(over="ignore"):
        return np.isin(values.astype(np.float32), codes)
