"""Recognising the columns that form a spectrum."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from shift_core.data.inputs import InputEncoder
from shift_core.data.spectra.pretreatments import Pretreatment, offered
from shift_core.data.wavelengths import Grid
from shift_core.storage.schema import storable

MIN_BANDS, MIN_ROWS = 50, 8
MAX_INSPECTED_ROWS = 1024
MIN_NEIGHBOUR_CORRELATION = 0.95
# Wavelengths in the names are evidence too, so such a spectrum may be noisier and shorter.
MIN_NAMED_CORRELATION = 0.8


@storable("spectrum")
@dataclass(frozen=True)
class Spectrum:
    """Features `start` to `stop`, the `centre` and `spread` that undo their scaling, and pretreatments by name."""

    start: int
    stop: int
    centre: np.ndarray
    spread: np.ndarray
    pretreatments: dict[str, Pretreatment]

    @classmethod
    def find(cls, x: np.ndarray, encoder: InputEncoder) -> "Spectrum | None":
        """The columns named by wavelength, or else the longest run in which each moves almost exactly with the next."""
        table = encoder.table
        if table is None or len(x) < MIN_ROWS:
            return None
        values = x[:: 1 + len(x) // MAX_INSPECTED_ROWS, : len(table.numbers)]
        values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
        correlation = np.mean(values[:, :-1] * values[:, 1:], axis=0)
        names = [table.names[position] for position in table.numbers] if table.names else []
        span = _named_span(names, correlation) or _correlated_span(correlation)
        if span is None:
            return None
        start, stop = span
        return cls(start, stop, encoder.centre[start:stop], encoder.spread[start:stop], offered(stop - start))

    def other_features(self, features: int) -> np.ndarray:
        return np.r_[0 : self.start, self.stop : features]

    def bands(self, x: np.ndarray) -> np.ndarray:
        """The spectra as they were measured."""
        return x[:, self.start : self.stop] * self.spread + self.centre

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        """Three pretreatments that differ enough for a kernel to weigh them."""
        bands = self.bands(x)
        return [self.pretreatments[name](bands) for name in ("raw", "snv raw", "snv slope")]


def _named_span(names: list[str], correlation: np.ndarray) -> tuple[int, int] | None:
    grid = Grid.find(names)
    if grid is None:
        return None
    positions = pd.Index(names).get_indexer(pd.Index(grid.columns))
    start, stop = int(positions.min()), int(positions.max()) + 1
    together = stop - start == len(positions) and np.median(correlation[start : stop - 1]) > MIN_NAMED_CORRELATION
    return (start, stop) if together else None


def _correlated_span(correlation: np.ndarray) -> tuple[int, int] | None:
    if len(correlation) + 1 < MIN_BANDS:
        return None
    linked = correlation > MIN_NEIGHBOUR_CORRELATION
    # Closing bridges the few weak links where detectors meet, without growing past the ends.
    runs, _ = ndimage.label(linked | ndimage.binary_closing(linked, np.ones(7)))
    sizes = np.bincount(runs)[1:]
    if sizes.max(initial=0) + 1 < MIN_BANDS:
        return None
    start = int(np.argmax(runs == sizes.argmax() + 1))
    return start, start + int(sizes.max()) + 1


def thinned_features(x: np.ndarray, encoder: InputEncoder, most_bands: int) -> np.ndarray | None:
    """All features but with a spectrum's bands thinned out, since neighbours add only cost. None without a spectrum."""
    spectrum = Spectrum.find(x, encoder)
    if spectrum is None:
        return None
    stride = math.ceil((spectrum.stop - spectrum.start) / most_bands)
    return np.r_[spectrum.other_features(x.shape[1]), spectrum.start : spectrum.stop : stride]
