"""An average of calibrations, and its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from dino.spectra.transfer import Posterior, mixture
from shift_core.storage.schema import storable

MIN_PROBABILITY = 0.005


@storable("spectral_gp.average")
@dataclass(frozen=True)
class Average:
    """For one output: the positions of the sets of features that count, their probabilities and their posteriors."""

    sets: list[int]
    probability: np.ndarray
    posteriors: list[Posterior]

    @classmethod
    def of(cls, posteriors: Sequence[Sequence[Posterior]], log_probability: np.ndarray) -> "Average":
        """From a row of alternatives for each set of features."""
        probability = softmax(log_probability).sum(axis=1)
        kept = np.flatnonzero(probability > MIN_PROBABILITY).tolist()
        mixed = [mixture(posteriors[own], softmax(log_probability[own])) for own in kept]
        return cls(kept, probability[kept] / probability[kept].sum(), mixed)

    @property
    def noise(self) -> float:
        return float(self.probability @ [own.noise for own in self.posteriors])

    def mean(self, features: list[np.ndarray]) -> np.ndarray:
        return self.probability @ self._means(features)

    def variance(self, features: list[np.ndarray]) -> np.ndarray:
        """Of the function, without the noise."""
        return np.maximum(np.einsum("ij,ij->i", *self.covariance_factors(features)), 0)

    def covariance_factors(self, features: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """A and B, with a row for each input row, such that the function's covariance is A Bᵀ."""
        means = self._means(features)
        away = (means - self.probability @ means).T
        designs = [np.c_[np.ones(len(away)), features[own]] for own in self.sets]
        parts = zip(designs, self.probability, self.posteriors, strict=True)
        weighted = [design @ (probability * own.covariance) for design, probability, own in parts]
        return np.hstack([away * self.probability, *weighted]), np.hstack([away, *designs])

    def _means(self, features: list[np.ndarray]) -> np.ndarray:
        parts = zip(self.sets, self.posteriors, strict=True)
        return np.array([own.mean[0] + features[position] @ own.mean[1:] for position, own in parts])
