"""A fitted GP with its label map, and the weighted mixture of several."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dino.covariances.base import Covariance
from dino.posterior import Posterior
from dino.warp import LabelMap
from shift_core.data.rows import Prediction, Rows
from shift_core.storage.schema import storable
from shift_core.types import Params
from shift_core.validation.stacking import BlendWeight, blend, contributing


@storable("gp.prior")
class Prior(NamedTuple):
    """A tuned GP that has not been conditioned yet."""

    covariance: Covariance
    params: Params
    labels: LabelMap

    def modelled(self, rows: Rows) -> Rows:
        """With the labels as the GP models them."""
        return rows._replace(y=self.labels.forward(rows.y))


@storable("gp.component")
@dataclass(frozen=True)
class Component:
    """`typical_variance` stands in for each row's own when undoing a warp, so that a mean needs no solve."""

    posterior: Posterior
    labels: LabelMap
    typical_variance: np.ndarray
    weight: BlendWeight = BlendWeight()  # noqa: RUF009

    def mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return self.labels.mean(self.posterior.mean(x, domain), self.typical_variance)

    def predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        return self.labels.prediction(*self.posterior.marginals(x, domain), self.typical_variance)


def mixed_mean(components: list[Component], x: np.ndarray, domain: np.ndarray) -> np.ndarray:
    return np.sum([weight * own.mean(x, domain) for own, weight in _consulted(components, domain)], axis=0)


def mixed_prediction(components: list[Component], x: np.ndarray, domain: np.ndarray) -> Prediction:
    return blend([(own.predict(x, domain), weight) for own, weight in _consulted(components, domain)])


def mixed_covariance(components: list[Component], x: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """`(rows, rows, outputs)`, with noise. A warped component keeps its GP's correlations."""
    consulted = _consulted(components, domain)
    predictions = [(own.predict(x, domain), weight) for own, weight in consulted]
    overall = blend(predictions).mean
    total = np.zeros((len(x), *overall.shape))
    for (own, weight), ((mean, std), _) in zip(consulted, predictions, strict=True):
        covariance, noise = own.posterior.joint(x, domain)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0) + noise)
        stretch, gap = std * np.sqrt(weight / covariance.diagonal()[:, None]), np.sqrt(weight) * (mean - overall)
        total += covariance[..., None] * stretch[:, None] * stretch + gap[:, None] * gap
    return total


def _consulted(components: list[Component], domain: np.ndarray) -> list[tuple[Component, np.ndarray]]:
    return contributing(((own, own.weight) for own in components), domain)
