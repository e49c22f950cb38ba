"""How the target departs from a source GP, inferred from its few labels. It is quick enough to redo in every fold."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dino import variances
from dino.covariances.adaptive import DEPARTURES, TARGET_PRIOR, UNCORRELATED, noise_and_correlation
from dino.covariances.base import Points, embed_points, gram
from dino.linalg import factorise, solve, whiten
from dino.posterior import Posterior
from dino.solvers import with_params
from shift_core.data.domains import TARGET
from shift_core.data.groups import within_group_variance
from shift_core.data.rows import Rows
from shift_core.types import Params
from shift_core.validation.plan import MIN_TARGET_LABELS

# Log odds that the evidence must overcome before the source is flipped or rescaled, or else ignored.
ODDS_AGAINST_NEW_SCALE, ODDS_AGAINST_UNRELATED, ODDS_AGAINST_CENTRING = 3.0, 3.0, 1.0
_OFF = dict.fromkeys(DEPARTURES, np.asarray(-np.inf)) | {"target_correlation": np.asarray(UNCORRELATED)}
# For a target on its own: the fractions of its labels' variance that may be noise.
_NOISE_FRACTIONS = np.array([0.03, 0.1, 0.3, 0.6, 0.9])


class Adaptation(NamedTuple):
    """The covariance's parameters, and the probability that the target has nothing to do with the source."""

    params: Params
    unrelated: float


@dataclass(frozen=True)
class _Moments:
    """What the `source` GP expects at the target's rows. Most candidates for `centring` need only the mean."""

    source: Posterior
    x: np.ndarray
    domain: np.ndarray

    @cached_property
    def mean(self) -> np.ndarray:
        return self._cross @ self.source.weights

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the function that all domains share."""
        return self.source.covariance(self._points, self._cross) - self.usual

    @cached_property
    def usual(self) -> np.ndarray:
        """The covariance of any domain's departure."""
        return self._departure()

    @cached_property
    def departures(self) -> np.ndarray:
        """That of each of `DEPARTURES`, at unit variance."""
        return np.array([self._departure(name) - self.usual for name in DEPARTURES])

    @cached_property
    def _points(self) -> Points:
        return self.source.support.embed(self.x, self.domain)

    @cached_property
    def _cross(self) -> np.ndarray:
        return self.source.support.gram(self._points, self.source.support.points)

    def _departure(self, *names: str) -> np.ndarray:
        support = self.source.support
        params = support.device_params | dict.fromkeys(("loading", *names), np.zeros(()))
        points = embed_points(support.covariance, params, self.x, self.domain)
        return gram(support.covariance, params, points, points)


@dataclass(frozen=True)
class TargetLabels:
    """Labelled target `rows`, as the GP sees them, under the `source` posterior and these `params`."""

    source: Posterior
    params: Params
    rows: Rows
    _moments: dict[float, _Moments] = field(default_factory=dict)

    def infer(self, seen: np.ndarray) -> Adaptation:
        """The target's hyperparameters, from the labels at these positions."""
        seen = seen[np.argsort(self._group_rank[seen], kind="stable")][: variances.MAX_ROWS]
        y, options = self.rows.y[seen], self._options(seen)
        draws, results = self.weigh(seen, TARGET_PRIOR, options)
        scores = [
            own.log_evidence
            - y.size * np.log(abs(scale))
            - ODDS_AGAINST_NEW_SCALE * (scale != 1)
            - ODDS_AGAINST_CENTRING * centring
            for own, (centring, scale) in zip(results, options, strict=True)
        ]

        best = int(np.argmax(scores))
        (centring, scale), (_, probability, slope) = options[best], results[best]
        mean = self._at(centring).mean[seen]
        found = {name: probability @ own for name, own in draws.items()}
        # The offset must also cover a jump in level, and what a new loading does to the level.
        jump = np.mean(y / scale - mean, axis=0)
        found["target_offset"] = np.log(
            np.exp(found["target_offset"]) + np.mean(jump**2 * (np.abs(jump) > 1) + (slope * mean.mean(axis=0)) ** 2)
        )
        found |= {"loading": 1 + slope, "centring": centring, "label_scale": scale}
        unrelated = self._evidence_alone(y, seen) - ODDS_AGAINST_UNRELATED - np.logaddexp.reduce(scores)
        return Adaptation(
            self.params | {name: np.asarray(own, float) for name, own in found.items()}, float(expit(unrelated))
        )

    def weigh(
        self, seen: np.ndarray, prior: dict[str, tuple[float, float]], options: list[tuple[float, float]]
    ) -> tuple[dict[str, np.ndarray], list[variances.Weighed]]:
        """Draws from the prior, and how they fare under each option. The options share the uncentred covariances."""
        pair, plain = np.ix_(seen, seen), self._at(0.0)
        draws = variances.prior_draws({name: own for name, own in prior.items() if name != "loading"})
        typical = np.exp(self.params["noise"]) + self.params["noise_floor"]
        within = within_group_variance(self.rows.y[seen] - plain.mean[seen], self.rows.group[seen])
        noise = typical * np.exp(draws["target_noise"])
        draws["target_correlation"] = variances.correlation_logits(noise, within, typical)
        parts = [(plain.covariance + plain.usual)[pair], *(own[pair] for own in plain.departures), *self._noise(seen)]
        problems = []
        for centring, scale in options:
            mean = self._at(centring).mean[seen]
            problems.append((_near(self.rows.y[seen] / scale - mean), mean - mean.mean(axis=0)))
        coefficients = np.c_[np.ones(variances.DRAWS), *self._variances(draws)]
        return draws, variances.weigh(np.array(parts), coefficients, problems, prior["loading"][1])

    def predict(self, params: Params, seen: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance at `test` that conditioning on the source and on `seen` would give."""
        own, loading, scale = self._at(float(params["centring"])), params["loading"], params["label_scale"]
        *departures, grouped, white = self._variances(params)
        prior = loading**2 * own.covariance + own.usual + np.tensordot(departures, own.departures, 1)
        noise = np.tensordot([grouped, white], self._noise(seen), 1)
        lower, _ = factorise((prior[np.ix_(seen, seen)] + noise).copy)
        cross = prior[np.ix_(seen, test)]
        mean = loading * own.mean[test] + cross.T @ solve(lower, self.rows.y[seen] / scale - loading * own.mean[seen])
        variance = np.maximum(prior[test, test] - np.sum(whiten(lower, cross) ** 2, axis=0), 0) + grouped + white
        return scale * mean, scale**2 * variance

    def _options(self, seen: np.ndarray) -> list[tuple[float, float]]:
        """Whether to remove the gap between the domains' mean inputs, and the factor on the source's labels."""
        if len(seen) < MIN_TARGET_LABELS:
            return [(0.0, 1.0)]
        expected = self._at(0.0).mean[seen].var(axis=0) + np.exp(self.params["noise"])
        ratio = float(np.sqrt(np.mean(self.rows.y[seen].var(axis=0) / expected)))
        scales = [1.0, -1.0, ratio, -ratio] if ratio > 2 or 1e-6 < ratio < 0.5 else [1.0, -1.0]
        return [(0.0, scale) for scale in scales] + [(1.0, 1.0)] * bool(self.params["mean_gap"].any())

    def _evidence_alone(self, y: np.ndarray, seen: np.ndarray) -> float:
        if len(np.unique(self.rows.group[seen])) < 2 * MIN_TARGET_LABELS or not y.std(axis=0).all():
            return -np.inf
        _, network, _, linear = (own[np.ix_(seen, seen)] for own in self._at(0.0).departures)
        signal = sum(own / max(own.diagonal().mean() - own.mean(), 1e-9) for own in (network, linear)) / 2
        parts = np.array([np.ones_like(signal), signal, np.mean(self._noise(seen), axis=0)])
        coefficients = np.c_[np.ones(len(_NOISE_FRACTIONS)), 1 - _NOISE_FRACTIONS, _NOISE_FRACTIONS]
        standard = (y - y.mean(axis=0)) / y.std(axis=0)
        (result,) = variances.weigh(parts, coefficients, [(standard, 0 * standard)], 0.0)
        return result.log_evidence - len(y) * np.log(y.std(axis=0)).sum()

    def _variances(self, values: Params) -> list[np.ndarray]:
        """The coefficients of the departures, and of the two parts of `_noise`."""
        noise, correlation = noise_and_correlation(self.params | values, np.asarray(TARGET), np)
        return [*(np.exp(values[name]) for name in DEPARTURES), noise * correlation, noise * (1 - correlation)]

    def _noise(self, seen: np.ndarray) -> np.ndarray:
        """What a group has in common, and what is each row's own."""
        group, scale = self.rows.group[seen], self.rows.weight[seen] ** -0.5
        return np.array([group[:, None] == group, np.eye(len(seen))]) * np.outer(scale, scale)

    @cached_property
    def _group_rank(self) -> np.ndarray:
        """A fixed shuffle that keeps groups together, for when only some labels are used."""
        names, code = np.unique(self.rows.group, return_inverse=True)
        return np.random.default_rng(0).permutation(len(names))[code]

    def _at(self, centring: float) -> _Moments:
        if centring not in self._moments:
            plain = {"centring": np.asarray(centring), "loading": np.ones(()), "label_scale": np.ones(())}
            source = with_params(self.source, self.params | _OFF | plain)
            self._moments[centring] = _Moments(source, self.rows.x, self.rows.domain)
        return self._moments[centring]


def _near(residuals: np.ndarray) -> np.ndarray:
    """Without the part of their mean that lies beyond one standard deviation of the source's labels."""
    level = residuals.mean(axis=0)
    return residuals - level + np.clip(level, -1, 1)
