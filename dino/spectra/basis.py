"""The features of one pretreatment, in which a Gaussian process is a Bayesian linear model."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from shift_core.data.components import scaled_axes
from shift_core.storage.schema import storable

MAX_COMPONENTS, LANDMARKS = 64, 64
# In units of the spectra's overall spread. So long a scale bends a calibration and adds no local detail.
LENGTH_SCALE, AMPLITUDE = 3.0, 3.0


@storable("spectral_gp.basis")
@dataclass(frozen=True)
class Basis:
    """Principal component scores, which keep the bands' inner products, then Nyström features of an RBF kernel."""

    pretreatment: str
    centre: np.ndarray
    axes: np.ndarray
    landmarks: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, pretreatment: str, treated: np.ndarray, autoscale: bool) -> "Basis":
        """From pretreated spectra in random order."""
        centre, axes = scaled_axes(treated, autoscale, MAX_COMPONENTS)
        landmarks = (treated[:LANDMARKS] - centre) @ axes
        values, vectors = eigh(_kernel(landmarks, landmarks), driver="evd")
        kept = values > 1e-10
        return cls(pretreatment, centre, axes, landmarks, AMPLITUDE * vectors[:, kept] / np.sqrt(values[kept]))

    @property
    def curved(self) -> int:
        """How many features, the last ones, are not linear in the spectrum."""
        return self.whitening.shape[1]

    def __call__(self, treated: np.ndarray) -> np.ndarray:
        scores = (treated - self.centre) @ self.axes
        return np.c_[scores, _kernel(scores, self.landmarks) @ self.whitening]


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * LENGTH_SCALE**2))
