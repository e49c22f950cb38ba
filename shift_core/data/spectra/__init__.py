"""Spectra: finding one among a table's columns, and the pretreatments that every model draws on."""

from shift_core.data.spectra.bands import Spectrum, thinned_features
from shift_core.data.spectra.pretreatments import Pretreatment

__all__ = ["Pretreatment", "Spectrum", "thinned_features"]
