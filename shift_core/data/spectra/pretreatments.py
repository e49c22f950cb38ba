"""What chemometricians do to a spectrum before they calibrate on it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shift_core.storage.schema import storable

MAX_BINS = 256
# The derivatives' window reaches this far to each side, as a fraction of the spectrum.
REACH = 0.016


@storable("spectrum.pretreatment")
@dataclass(frozen=True)
class Pretreatment:
    """The standard normal variate (SNV) if asked for, which removes scatter; then a filter; then sums of bands."""

    snv: bool
    taps: np.ndarray
    bin_width: int

    def __call__(self, bands: np.ndarray) -> np.ndarray:
        if self.snv:
            bands = (bands - bands.mean(axis=1, keepdims=True)) / np.maximum(bands.std(axis=1, keepdims=True), 1e-300)
        if len(self.taps) > 1:
            bands = ndimage.correlate1d(bands, self.taps, axis=1, mode="nearest")
        if self.bin_width == 1:
            return bands
        return np.add.reduceat(bands, np.arange(0, bands.shape[1], self.bin_width), axis=1)


def offered(bands: int) -> dict[str, Pretreatment]:
    """With and without SNV: no filter, and Savitzky-Golay first and second derivatives, up to a factor."""
    reach = max(2, round(REACH * bands))
    offsets = np.arange(-reach, reach + 1.0)
    filters = {"raw": np.ones(1), "slope": offsets, "curvature": offsets**2 - np.mean(offsets**2)}
    width = math.ceil(bands / MAX_BINS)
    return {
        prefix + name: Pretreatment(bool(prefix), taps, width)
        for prefix in ("", "snv ")
        for name, taps in filters.items()
    }
