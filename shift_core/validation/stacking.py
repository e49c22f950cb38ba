"""The one stacker: weights for blending several predictors, from their held-out errors."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import softmax

from shift_core.data.domains import TARGET
from shift_core.data.rows import Prediction
from shift_core.storage.schema import storable

DRAWS = 4096
# The Dirichlet prior's total, and how much of a label one held-out label counts for, since errors are not Gaussian.
CONCENTRATION, LEARNING_RATE = 4.0, 0.5
# Every blend is charged this many labels at the prior blend's error, which caps what a lucky fit can earn.
PRIOR_LABELS = 2.0
# The prior itself leans, at this slower rate, away from predictors that are poor on their own. It stops at this many
# labels, or it would rule out a weaker predictor that still improves the blend.
SOLO_RATE, MAX_SOLO_LABELS = 0.1, 40
MIN_WEIGHT = 0.03
T = TypeVar("T")


@storable("blend_weight")
class BlendWeight(NamedTuple):
    """A predictor's weight for target rows, and for source rows, where a target-only one has none."""

    target: float = 1.0
    source: float = 1.0

    def of(self, domain: np.ndarray) -> np.ndarray:
        return np.where(domain == TARGET, self.target, self.source)[:, None]


def contributing(parts: Iterable[tuple[T, BlendWeight]], domain: np.ndarray) -> list[tuple[T, np.ndarray]]:
    """The parts that count for any of these rows, each with its weights `(rows, 1)`."""
    return [(part, own) for part, weights in parts if (own := weights.of(domain)).any()]


def blend(parts: list[tuple[Prediction, np.ndarray]]) -> Prediction:
    """The mean and spread of a mixture, which widens where its parts disagree."""
    mean = np.sum([weight * own.mean for own, weight in parts], axis=0)
    variance = np.sum([weight * (own.std**2 + (own.mean - mean) ** 2) for own, weight in parts], axis=0)
    return Prediction(mean, np.sqrt(variance))


def stack(residuals: np.ndarray, evidence: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The posterior mean of non-negative weights that sum to one.

    The errors' size is integrated out, so what counts is the ratio of two blends' errors raised to the number of
    labels. A few labels therefore move the weights only a little, however well one predictor happens to fit them.
    A row that is hard for all predictors counts for less, or a few such rows would decide alone.

    Args:
        residuals: Held-out residuals `(rows, outputs, predictors)`.
        evidence: How many independent labels each row is worth.
        prior: The relative weights before any evidence.
    """
    prior = prior / prior.sum()
    difficulty = np.mean(residuals**2, axis=(1, 2))
    if not evidence @ difficulty:
        return prior
    tempered = evidence / (difficulty + evidence @ difficulty / evidence.sum())
    products = np.einsum("r,roi,roj->ij", tempered, residuals, residuals)
    charge = PRIOR_LABELS * (prior @ products @ prior) / evidence.sum() + 1e-12 * np.trace(products)
    alone = -SOLO_RATE * min(evidence.sum(), MAX_SOLO_LABELS) / 2 * np.log(products.diagonal() + charge)
    draws = np.random.default_rng(0).dirichlet(CONCENTRATION * softmax(np.log(prior) + alone) + 1e-3, DRAWS)
    errors = np.sum(draws @ products * draws, axis=1) + charge
    weights = softmax(-LEARNING_RATE * evidence.sum() / 2 * np.log(errors)) @ draws
    weights[weights < min(MIN_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def cross_stack(residuals: np.ndarray, evidence: np.ndarray, prior: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Weights `(rows, predictors)` from the other folds alone, so that the blend's own errors are held out too."""
    weights = np.empty((len(fold), len(prior)))
    for held in (fold == number for number in np.unique(fold)):
        weights[held] = stack(residuals[~held], evidence[~held], prior)
    return weights
