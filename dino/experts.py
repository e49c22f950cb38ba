"""A fitted GP with its label map, and the weighted mixture of several."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dino.covariances.base import Covariance
from dino.posterior import Posterior
from dino.solvers import condition
from dino.solvers.exact import held_out_residuals, solve_exact
from dino.warp import LabelMap
from shift_core.data.rows import HeldOut, Prediction, Rows, nested_sample, positions_in
from shift_core.storage.schema import storable
from shift_core.types import Params
from shift_core.validation.plan import assign_folds, validation_scheme
from shift_core.validation.stacking import Weights, blend, with_say

MAX_CHECKED_ROWS = 1000
MAX_ROWS_FOR_CHECKS = 3000
DOMAIN_FOLDS = 5


class Hypothesis(NamedTuple):
    """A GP that is ready to be conditioned on the training rows in the mask `uses`."""

    covariance: Covariance
    params: Params
    labels: LabelMap
    uses: np.ndarray
    weights: Weights = Weights()


@storable("gp.component")
@dataclass(frozen=True)
class Expert:
    """`typical_variance` stands in for each row's own when undoing a warp, so that a mean needs no solve."""

    posterior: Posterior
    labels: LabelMap
    typical_variance: np.ndarray
    weights: Weights

    def mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return self.labels.moments(self.posterior.mean(x, domain), self.typical_variance)[0]

    def predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        return self.restore(*self.posterior.marginals(x, domain))

    def restore(self, mean: np.ndarray, variance: np.ndarray) -> Prediction:
        return Prediction(self.labels.moments(mean, self.typical_variance)[0], self.labels.moments(mean, variance)[1])


def mixed_mean(experts: list[Expert], x: np.ndarray, domain: np.ndarray) -> np.ndarray:
    return np.sum([weight * expert.mean(x, domain) for expert, weight in _consulted(experts, domain)], axis=0)


def mixed_prediction(experts: list[Expert], x: np.ndarray, domain: np.ndarray) -> Prediction:
    return blend([(expert.predict(x, domain), weight) for expert, weight in _consulted(experts, domain)])


def mixed_covariance(experts: list[Expert], x: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """`(rows, rows, outputs)`, with noise. A warped expert keeps its GP's correlations."""
    consulted = _consulted(experts, domain)
    predictions = [(expert.predict(x, domain), weight) for expert, weight in consulted]
    overall = blend(predictions).mean
    total = np.zeros((len(x), *overall.shape))
    for (expert, weight), ((mean, std), _) in zip(consulted, predictions, strict=True):
        covariance, noise = expert.posterior.joint(x, domain)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0) + noise)
        stretch, gap = std * np.sqrt(weight / covariance.diagonal()[:, None]), np.sqrt(weight) * (mean - overall)
        total += covariance[..., None] * stretch[:, None] * stretch + gap[:, None] * gap
    return total


def _consulted(experts: list[Expert], domain: np.ndarray) -> list[tuple[Expert, np.ndarray]]:
    return with_say(((expert, expert.weights) for expert in experts), domain)


def fit_experts(
    hypotheses: list[Hypothesis], rows: Rows, max_exact_rows: int, rng: np.random.Generator
) -> tuple[list[Expert], HeldOut]:
    """Condition each hypothesis, and predict held-out rows the way that the model will be used."""
    common = np.logical_and.reduce([hypothesis.uses for hypothesis in hypotheses])
    checked, fold = _rows_to_check(rows, common, max_exact_rows, rng)
    experts, predictions = [], []
    for covariance, params, labels, uses, weights in hypotheses:
        own = _target_last(rows, np.flatnonzero(uses))
        modelled = rows._replace(y=labels.forward(np.where(uses[:, None], rows.y, labels.centre)))
        posterior = condition(covariance, params, modelled.take(own), max_exact_rows, rng)
        if rows.validation.any():
            mean, variance = posterior.marginals(rows.x[checked], rows.domain[checked])
        else:
            exact = posterior
            if posterior.inner is not None:
                # Cross-validation has a closed form only for the exact solver, so it runs on a sample.
                own = _target_last(rows, np.union1d(checked, nested_sample(uses, MAX_ROWS_FOR_CHECKS)))
                exact = solve_exact(covariance, params, modelled.take(own))
            residuals, variance = held_out_residuals(exact, positions_in(own, checked), fold)
            mean = modelled.y[checked] - residuals
        experts.append(Expert(posterior, labels, np.median(variance, keepdims=True), weights))
        predictions.append((experts[-1].restore(mean, variance), weights.of(rows.domain[checked])))
    return experts, HeldOut(checked, *blend(predictions))


def _target_last(rows: Rows, positions: np.ndarray) -> np.ndarray:
    return positions[np.argsort(rows.in_target[positions], kind="stable")]


def _rows_to_check(
    rows: Rows, usable: np.ndarray, max_exact_rows: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows to hold out, and their folds unless each is left out alone."""
    if rows.validation.any():
        return np.flatnonzero(rows.validation), None
    # Only labels and domains matter here, so the inputs are not copied.
    rows = rows._replace(x=rows.domain)
    scheme = validation_scheme(rows.take(np.flatnonzero(usable)))
    if scheme != "domains":
        return nested_sample(usable & (rows.in_target | (scheme == "rows")), MAX_CHECKED_ROWS), None
    checked = nested_sample(usable, MAX_ROWS_FOR_CHECKS if usable.sum() > max_exact_rows else len(usable))
    return checked, assign_folds(rows.take(checked), scheme, DOMAIN_FOLDS, rng)
