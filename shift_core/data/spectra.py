"""Recognising columns that form a spectrum, and the chemometric views of it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shift_core.data.inputs import InputEncoder
from shift_core.storage.schema import storable

MIN_BANDS, MAX_BANDS = 50, 384
MAX_INSPECTED_ROWS = 4096
MIN_NEIGHBOUR_CORRELATION = 0.95
SLOPE_WINDOW_SHARE = 0.01


@storable("spectrum")
@dataclass(frozen=True)
class Spectrum:
    """Features `start` to `stop`, with the `centre` and `spread` that undo their scaling."""

    start: int
    stop: int
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def find(cls, x: np.ndarray, encoder: InputEncoder) -> "Spectrum | None":
        """The longest run of number columns in which each moves almost exactly with the next."""
        if encoder.table is None or len(encoder.table.numbers) < MIN_BANDS or len(x) < 8:
            return None
        values = x[:, : len(encoder.table.numbers)]
        values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
        linked = np.mean(values[:, :-1] * values[:, 1:], axis=0) > MIN_NEIGHBOUR_CORRELATION
        # Closing bridges the few weak links where detectors meet, without growing past the ends.
        runs, _ = ndimage.label(linked | ndimage.binary_closing(linked, np.ones(7)))
        sizes = np.bincount(runs)[1:]
        if sizes.max(initial=0) + 1 < MIN_BANDS:
            return None
        start = int(np.argmax(runs == sizes.argmax() + 1))
        stop = start + int(sizes.max()) + 1
        return cls(start, stop, encoder.centre[start:stop], encoder.spread[start:stop])

    def other_features(self, features: int) -> np.ndarray:
        return np.r_[0 : self.start, self.stop : features]

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        """The spectrum, its standard normal variate, which removes scatter, and that variate's smoothed slope."""
        raw = x[:, self.start : self.stop] * self.spread + self.centre
        variate = (raw - raw.mean(axis=1, keepdims=True)) / np.maximum(raw.std(axis=1, keepdims=True), 1e-300)
        bands = raw.shape[1]
        reach = max(2, round(SLOPE_WINDOW_SHARE * bands))
        slope = ndimage.correlate1d(variate, np.arange(-reach, reach + 1.0), axis=1, mode="nearest")
        edges = np.arange(0, bands, math.ceil(bands / MAX_BANDS))
        return [np.add.reduceat(view, edges, axis=1) for view in (raw, variate, slope)]


def thinned_features(x: np.ndarray, encoder: InputEncoder, most_bands: int) -> np.ndarray | None:
    """All features but with a spectrum's bands thinned out, since neighbours add only cost. None without a spectrum."""
    spectrum = Spectrum.find(x[:: 1 + len(x) // MAX_INSPECTED_ROWS], encoder)
    if spectrum is None:
        return None
    stride = math.ceil((spectrum.stop - spectrum.start) / most_bands)
    return np.r_[spectrum.other_features(x.shape[1]), spectrum.start : spectrum.stop : stride]
