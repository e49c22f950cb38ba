"""What the source teaches about one output: a straight and a curved calibration on every set of features."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dino.spectra.averaging import Average
from dino.spectra.transfer import Moments, Posterior, transfer
from shift_core.ridge import Design, Fit
from shift_core.storage.schema import storable

# The source's errors count as this many labels: what is best there need not be what transfers best.
SOURCE_EVIDENCE = 10
WILD_RESIDUAL = 2.5


class Scans(NamedTuple):
    """Labelled rows: each set of features, one output, and the rows' weights and groups."""

    features: list[np.ndarray]
    y: np.ndarray
    weight: np.ndarray
    group: np.ndarray


@storable("spectral_gp.calibrations")
@dataclass(frozen=True)
class Calibrations:
    """The average for any target labels follows from these cheaply.

    Attributes:
        fits: For each set of features, the straight fit and the curved one.
        standardised: The same for the target, if there are transfer standards.
        doubt: How much less sure each fit is of the target's rows than of the source's.
    """

    fits: list[list[Fit]]
    standardised: list[list[Fit]] | None
    doubt: np.ndarray

    @classmethod
    def fit(
        cls, scans: Scans, straight: list[int], target: list[np.ndarray], differences: list[np.ndarray] | None
    ) -> "Calibrations":
        """Each list has an entry for every set of features.

        Args:
            scans: The labelled source rows.
            straight: How many features, the first ones, are linear.
            target: The features of some target rows.
            differences: The standards' features in the target less those in the source.
        """
        design = Design(scans.y, scans.weight * _trust(scans, straight), scans.group)
        spans = [(slice(count), slice(None)) for count in straight]
        fits = [[design.fit(own[:, span]) for span in pair] for own, pair in zip(scans.features, spans, strict=True)]
        if differences is None:
            sides = zip(fits, scans.features, target, strict=True)
            doubt = [[_doubt(fit, new) - _doubt(fit, old[: len(new)]) for fit in pair] for pair, old, new in sides]
            return cls(fits, None, np.maximum(doubt, 0))
        standardised = [
            [_standardised(design, own[:, span], moved[:, span]) for span in pair]
            for own, moved, pair in zip(scans.features, differences, spans, strict=True)
        ]
        return cls(fits, standardised, np.zeros((len(fits), 2)))

    @cached_property
    def for_source(self) -> Average:
        posteriors = [[Posterior(fit.mean, fit.covariance, fit.noise) for fit in pair] for pair in self.fits]
        return Average.of(posteriors, _log_prior(self.fits))

    def for_target(self, scans: Scans, moments: list[Moments]) -> Average:
        """Given the target's labelled rows, which may be none."""
        fits = self.standardised or self.fits
        if not len(scans.y):
            # The error on held-out standards is the one measure of how the target's instrument differs.
            posteriors = [
                [Posterior(fit.mean, fit.covariance, fit.error if self.standardised else fit.noise) for fit in pair]
                for pair in fits
            ]
            return Average.of(posteriors, _log_prior(fits, self.doubt))
        moved = [
            [transfer(fit, own, features, scans.y, scans.weight) for fit in pair]
            for pair, own, features in zip(fits, moments, scans.features, strict=True)
        ]
        evidence = [[own for _, own in pair] for pair in moved]
        return Average.of([[own for own, _ in pair] for pair in moved], _log_prior(fits) + evidence)


def _log_prior(fits: list[list[Fit]], doubt: np.ndarray | float = 0.0) -> np.ndarray:
    return -SOURCE_EVIDENCE / 2 * np.log(np.array([[fit.error for fit in pair] for pair in fits]) + doubt)


def _doubt(fit: Fit, features: np.ndarray) -> float:
    design = np.c_[np.ones(len(features)), features[:, : len(fit.mean) - 1]]
    return float(np.median(np.sum(design @ fit.covariance * design, axis=1)))


def _standardised(design: Design, features: np.ndarray, differences: np.ndarray) -> Fit:
    """The fit whose predictions for the standards are nearly the same on both instruments, and exactly on average."""
    fit = design.fit(features, differences)
    fit.mean[0] -= differences.mean(axis=0) @ fit.mean[1:]
    fit.covariance[0, 0] += fit.error / len(differences)
    return fit


def _trust(scans: Scans, straight: list[int]) -> np.ndarray:
    """Less weight for a row that is far out under both of two unlike pretreatments: a bad scan or a wrong label."""
    trust = np.ones(len(scans.y))
    for _ in range(2):
        design = Design(scans.y, scans.weight * trust, scans.group)
        sizes = np.abs([design.fit_and_check(scans.features[own][:, : straight[own]])[1] for own in (0, -1)])
        typical = np.median(sizes, axis=1, keepdims=True) / 0.6745 + 1e-9
        trust = (WILD_RESIDUAL / np.maximum(np.min(sizes / typical, axis=0), WILD_RESIDUAL)) ** 2
    return np.maximum(trust, 1e-6)
