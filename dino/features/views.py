"""The default recipe's features: several views of a row, in groups that each get a learned scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from dino.features.components import SpectrumComponents
from dino.features.pixels import ImageViews, Pooled
from shift_core.data.inputs import InputEncoder
from shift_core.data.spectra import Spectrum
from shift_core.numerics import reciprocal, soft_clip
from shift_core.storage.schema import storable

MAX_FITTING_ROWS = 4096
MAX_GAUSSIANISED = 256
_LEVELS = (np.arange(64) + 0.5) / 64
# A bare spectrum comes only from files of format 1.
Source = SpectrumComponents | Spectrum | ImageViews | Pooled | None


@storable("gp.features")
@dataclass(frozen=True)
class Views:
    """Table columns come first, then the views of a spectrum or an image, then the Gaussian corrections.

    A correction is what must be added to a column to make its distribution Gaussian. `knots` and
    `corrections` tabulate it for the first columns.
    """

    columns: np.ndarray
    source: Source
    centre: np.ndarray
    gain: np.ndarray
    group: np.ndarray
    weight: np.ndarray
    knots: np.ndarray
    corrections: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, encoder: InputEncoder, side: int, keep_grid: bool) -> "Views":
        x = x[:: 1 + len(x) // MAX_FITTING_ROWS]
        source: Source
        if encoder.table is None:
            source = ImageViews(side) if x.ndim == 4 and not keep_grid else Pooled(side)
            columns = origin = np.empty(0, int)
            gaussianised = 0
        else:
            spectrum = Spectrum.find(x, encoder)
            source = SpectrumComponents.fit(spectrum, x) if spectrum else None
            columns = spectrum.other_features(x.shape[1]) if spectrum else np.arange(x.shape[1])
            origin = np.unique(encoder.table.origin[columns], return_inverse=True)[1]
            gaussianised = int(np.sum(columns < encoder.table.n_continuous))
            gaussianised *= gaussianised <= MAX_GAUSSIANISED

        views = _views(source, x)
        sizes = [view.shape[1] for view in views]
        first = origin.max(initial=-1) + 1
        group = np.r_[origin, np.repeat(first + np.arange(len(views)), sizes)].astype(int)
        # Kernels average over features, so weights make each column and each view count alike.
        weight = np.r_[np.ones(len(columns)), np.repeat([np.sqrt(max(first, 1) / size) for size in sizes], sizes)]
        weight *= np.sqrt(len(weight) / (first + max(first, 1) * len(views)))

        centre = np.concatenate([np.zeros(0), *(view.mean(axis=0) for view in views)])
        # A view's features share one scale, or its quiet corners and minor components would be blown up.
        gain = reciprocal(np.repeat([np.sqrt(view.var(axis=0).mean()) for view in views], sizes), 1e-12)
        knots = (
            np.quantile(soft_clip(x[:, columns[:gaussianised]]), _LEVELS, axis=0).T
            if gaussianised
            else np.empty((0, 0))
        )
        corrections = np.array([_correction(column) for column in knots]).reshape(knots.shape)
        return cls(columns, source, centre, gain, group, weight, knots, corrections)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        width = len(self.group)
        features = np.empty((len(x), width + len(self.knots)))
        if len(self.columns):
            features[:, : len(self.columns)] = soft_clip(x[:, self.columns])
        if self.source is not None:
            features[:, len(self.columns) : width] = (np.hstack(_views(self.source, x)) - self.centre) * self.gain
        for number, table in enumerate(zip(self.knots, self.corrections, strict=True)):
            features[:, width + number] = np.interp(features[:, number], *table)
        return features


def _views(source: Source, x: np.ndarray) -> list[np.ndarray]:
    return [] if source is None else [source(x)] if isinstance(source, Pooled) else source(x)


def _correction(knots: np.ndarray) -> np.ndarray:
    """Tied knots share the score of their middle rank."""
    middle = (np.searchsorted(knots, knots, "left") + np.searchsorted(knots, knots, "right")) / (2 * len(knots))
    scores = ndtri(middle)
    return (scores - scores.mean()) / scores.std() - knots if np.ptp(knots) else np.zeros_like(knots)
