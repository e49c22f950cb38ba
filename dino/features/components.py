"""A spectrum's pretreated forms as their leading principal components."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import svd

from shift_core.data.spectra import Spectrum
from shift_core.numerics import reciprocal
from shift_core.storage.schema import storable

MAX_COMPONENTS = 40


@storable("gp.spectrum_components")
@dataclass(frozen=True)
class SpectrumComponents:
    """Bands are standardised and rotated but not whitened, so a few numbers keep the distances between rows."""

    spectrum: Spectrum
    axes: list[np.ndarray]

    @classmethod
    def fit(cls, spectrum: Spectrum, x: np.ndarray) -> "SpectrumComponents":
        return cls(spectrum, [_axes(treated) for treated in spectrum(x)])

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        return [treated @ axes for treated, axes in zip(self.spectrum(x), self.axes, strict=True)]


def _axes(treated: np.ndarray) -> np.ndarray:
    gain = reciprocal(treated.std(axis=0), 1e-12)
    directions = svd((treated - treated.mean(axis=0)) * gain, full_matrices=False)[2]
    return gain[:, None] * directions[:MAX_COMPONENTS].T
