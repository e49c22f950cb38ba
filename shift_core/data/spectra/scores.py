"""A spectrum as a few scores, for a learner that cannot find a calibration's faint directions among the bands."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from shift_core.data.components import scaled_axes
from shift_core.data.rows import Rows
from shift_core.data.spectra.bands import Spectrum
from shift_core.numerics import reciprocal, soft_clip
from shift_core.ridge import Design
from shift_core.storage.schema import storable

PRETREATMENTS = ("slope", "snv slope")
FITTED_COMPONENTS, SHOWN_COMPONENTS = 64, 3
COMPONENT_SCALE = 0.3
ERROR_POWER = 5


@storable("spectrum.scores")
@dataclass(frozen=True)
class SpectrumScores:
    """The other columns, a linear calibration for each output, and leading principal components.

    All scores are the sum, over the pretreatments in `projections`, of a projection of the pretreated bands.
    """

    spectrum: Spectrum
    projections: dict[str, np.ndarray]
    intercept: np.ndarray

    @classmethod
    def fit(cls, spectrum: Spectrum, rows: Rows) -> tuple["SpectrumScores", np.ndarray]:
        """Also returns the rows' scores, in which a labelled row's calibration was made without its group."""
        known, outputs = rows.trainable, rows.y.shape[1]
        bands = spectrum.bands(rows.x[known])
        designs = [Design(y, rows.weight[known], rows.group[known]) for y in rows.y[known].T]
        treated = [spectrum.pretreatments[name](bands) for name in PRETREATMENTS]
        frames = [scaled_axes(own, True, FITTED_COMPONENTS) for own in treated]
        scores = [(own - centre) @ axes for own, (centre, axes) in zip(treated, frames, strict=True)]
        fits = [[design.fit_and_check(own) for design in designs] for own in scores]
        weights = softmax(-ERROR_POWER * np.log([[fit.error for fit, _ in own] for own in fits]), axis=0)

        width = outputs + SHOWN_COMPONENTS * len(PRETREATMENTS)
        projections, intercept, residuals = {}, np.zeros(width), np.zeros((len(bands), outputs))
        for number, name in enumerate(PRETREATMENTS):
            (centre, axes), own = frames[number], fits[number]
            coefficients = np.column_stack([fit.mean for fit, _ in own]) * weights[number]
            shown = (axes * COMPONENT_SCALE * reciprocal(scores[number].std(axis=0)))[:, :SHOWN_COMPONENTS]
            projection = projections[name] = np.zeros((len(centre), width))
            projection[:, :outputs] = axes @ coefficients[1:]
            projection[:, outputs + number * SHOWN_COMPONENTS + np.arange(shown.shape[1])] = shown
            intercept -= centre @ projection
            intercept[:outputs] += coefficients[0]
            residuals += np.column_stack([held_out for _, held_out in own]) * weights[number]
        fitted = cls(spectrum, projections, intercept)
        features = fitted(rows.x)
        features[known, -width : outputs - width] = soft_clip(rows.y[known] - residuals, 5.0)
        return fitted, features

    def __call__(self, x: np.ndarray) -> np.ndarray:
        bands = self.spectrum.bands(x)
        scores = sum(self.spectrum.pretreatments[name](bands) @ own for name, own in self.projections.items())
        return np.c_[x[:, self.spectrum.other_features(x.shape[1])], soft_clip(scores + self.intercept, 5.0)]
