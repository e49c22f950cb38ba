"""A table with a spectrum as several sets of features, one for each way to pretreat it."""

from dataclasses import dataclass, replace

import numpy as np

from dino.spectra.basis import Basis
from shift_core.data.components import principal_axes
from shift_core.data.rows import Rows, sample_rows
from shift_core.data.spectra import Spectrum
from shift_core.numerics import soft_clip
from shift_core.ridge import Design
from shift_core.storage.schema import storable

MAX_FITTING_ROWS = 1024
# Each pretreatment, and whether its bands are then scaled to the same variance.
CHOICES = (
    ("raw", True),
    ("slope", False),
    ("slope", True),
    ("curvature", True),
    ("snv raw", False),
    ("snv raw", True),
    ("snv slope", True),
    ("snv curvature", True),
)
MAX_OTHER_COMPONENTS = 32
OTHER_SCALES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)


@storable("spectral_gp.features")
@dataclass(frozen=True)
class SpectralFeatures:
    """Each set starts with the columns beside the spectrum, which `other_axes` rotates and scales."""

    spectrum: Spectrum
    bases: list[Basis]
    other_axes: np.ndarray

    @classmethod
    def fit(cls, spectrum: Spectrum, rows: Rows, teaching: np.ndarray, rng: np.random.Generator) -> "SpectralFeatures":
        """Labels are read only from the rows in the mask `teaching`, to weigh the other columns against the bands."""
        x = rows.x[rng.permutation(sample_rows(rng, ~rows.validation, MAX_FITTING_ROWS))]
        treated = _treated(spectrum, x, [name for name, _ in CHOICES])
        bases = [Basis.fit(name, treated[name], autoscale) for name, autoscale in CHOICES]
        others = _others(spectrum, x)
        if not others.shape[1]:
            return cls(spectrum, bases, np.empty((0, 0)))
        features = cls(spectrum, bases, principal_axes(others - others.mean(axis=0), MAX_OTHER_COMPONENTS))
        sample = rows.take(sample_rows(rng, teaching, MAX_FITTING_ROWS))
        design, first = features(sample.x)[0], features.other_axes.shape[1]
        outputs = [Design(column, sample.weight, sample.group) for column in sample.y.T]

        def error(scale: float) -> float:
            scaled = np.c_[scale * design[:, :first], design[:, first:]]
            return sum(np.log(output.fit(scaled).error) for output in outputs)

        scale = min(OTHER_SCALES, key=error) if len(np.unique(sample.group)) > 2 else OTHER_SCALES[2]
        return replace(features, other_axes=scale * features.other_axes)

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        treated = _treated(self.spectrum, x, [basis.pretreatment for basis in self.bases])
        others = _others(self.spectrum, x) @ self.other_axes
        return [np.c_[others, basis(treated[basis.pretreatment])] for basis in self.bases]


def _treated(spectrum: Spectrum, x: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    bands = spectrum.bands(x)
    return {name: spectrum.pretreatments[name](bands) for name in set(names)}


def _others(spectrum: Spectrum, x: np.ndarray) -> np.ndarray:
    return soft_clip(x[:, spectrum.other_features(x.shape[1])])
