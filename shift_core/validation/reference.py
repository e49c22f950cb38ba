"""What the training rows looked like, kept with the model to judge later rows against."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from shift_core.data.domains import TARGET
from shift_core.data.inputs import InputEncoder
from shift_core.data.rows import Rows, target_first_sample
from shift_core.numerics import reciprocal
from shift_core.storage.schema import storable
from shift_core.validation.features import FeatureLayout, as_features

MAX_INSPECTED_ROWS, MAX_INSPECTED_VALUES = 2000, 1_000_000
MAX_KEPT_ROWS, MAX_KEPT_VALUES, MIN_ROWS = 400, 100_000, 100
MAX_COMPONENTS = 16
FOLDS = 3
# A training value this many ranges beyond the others is a mistake, and does not stretch the range.
WILD_RANGES, MIN_ROWS_TO_TRIM = 3, 10
# Each limit is a margin times this quantile of held-out scores, and at least a floor. The order is that of `Scores`.
LIMIT_QUANTILE = 0.98
MARGINS, FLOORS = (1.5, 1.5, 1.0, 1.5, 1.5), (0.25, 0.0, 0.0, 0.0, 1e-3)
# A few rows say little about a column's tails, so the first floor grows by this over their number.
FEW_ROWS = 10
# Later dates are what a model is used on, so a date may lie this many times further out than a number.
DATE_TOLERANCE = 20
MIN_TARGET_ROWS = 30


class Scores(NamedTuple):
    """How unusual each row is. Unseen categories count as gaps, and `residual` is what the subspace leaves over."""

    outside: np.ndarray
    changed_constants: np.ndarray
    rarest_gap: np.ndarray
    gap_count: np.ndarray
    residual: np.ndarray


@storable("reference.envelope")
@dataclass(frozen=True)
class Envelope:
    """The principal subspace of the joint features, the range of every coordinate, and how rare each gap is.

    The coordinates are the single features, followed by the scores in the subspace.
    """

    layout: FeatureLayout
    centre: np.ndarray
    components: np.ndarray
    low: np.ndarray
    high: np.ndarray
    surprise: np.ndarray

    @classmethod
    def fit(cls, layout: FeatureLayout, features: np.ndarray, unknown: np.ndarray, in_target: np.ndarray) -> "Envelope":
        joint = features[:, layout.joint]
        centre = joint.mean(axis=0)
        rank = min(MAX_COMPONENTS, len(joint) // 2, joint.shape[1] // 2)
        components = np.zeros((0, len(centre)))
        if rank:
            components = randomized_svd(joint - centre, rank, n_iter=2, random_state=0)[2]
        coordinates = np.c_[features[:, layout.single], (joint - centre) @ components.T]
        rate = np.max([unknown[side].mean(axis=0) for side in _sides(in_target)], axis=0)
        surprise = -np.log(np.maximum(rate, 1 / (2 * MAX_INSPECTED_ROWS)))
        return cls(layout, centre, components, *_range(coordinates, in_target), surprise)

    def coordinates(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates, and the part of the joint features that lies outside the subspace."""
        joint = features[:, self.layout.joint] - self.centre
        scores = joint @ self.components.T
        return np.c_[features[:, self.layout.single], scores], joint - scores @ self.components

    def outside(self, coordinates: np.ndarray) -> np.ndarray:
        """How far each coordinate is beyond its range, as a multiple of that range."""
        width = self.high - self.low
        width[np.flatnonzero(np.isin(self.layout.single, self.layout.dates))] *= DATE_TOLERANCE
        # A minor component's range may be mere rounding, so every score is measured against the widest.
        scores = width[len(self.layout.single) :]
        scores[:] = scores.max(initial=0)
        return np.abs(coordinates - np.clip(coordinates, self.low, self.high)) * reciprocal(width)

    def furthest_outside(self, coordinates: np.ndarray) -> np.ndarray:
        return self.outside(coordinates).max(axis=1, initial=0)

    def changed_constants(self, coordinates: np.ndarray) -> np.ndarray:
        """Which single features differ from the one value that they had in training."""
        return ((self.high == self.low) & (coordinates != self.low))[:, : len(self.layout.single)]

    def scores(self, features: np.ndarray, unknown: np.ndarray) -> Scores:
        coordinates, residual = self.coordinates(features)
        outside = self.furthest_outside(coordinates)
        changed, rarest = (
            self.changed_constants(coordinates).sum(axis=1),
            (unknown * self.surprise).max(axis=1, initial=0),
        )
        return Scores(outside, changed, rarest, unknown.sum(axis=1), root_mean_square(residual))


@storable("reference.rows")
@dataclass(frozen=True)
class Reference:
    """An envelope of the training rows, the `limits` of ordinary `Scores`, and a sample of the rows as features.

    `independent` marks one sampled row of each group. `supported` holds the lowest and highest value of each coordinate
    that the labels vouch for. `main_source` is the source with the most labels, or None unless both a source and the
    target have some.
    """

    envelope: Envelope
    limits: np.ndarray
    supported: np.ndarray
    sample: np.ndarray
    domain: np.ndarray
    independent: np.ndarray
    main_source: int | None

    @classmethod
    def fit(cls, rows: Rows, encoder: InputEncoder, unknown: np.ndarray, rng: np.random.Generator) -> "Reference":
        """`unknown` is the encoder's mask of these rows' gaps and unused words."""
        inspected = _row_count(MAX_INSPECTED_ROWS, MAX_INSPECTED_VALUES, rows.x[0].size)
        chosen = target_first_sample(rng, rows.in_target, inspected)
        seen, unknown = rows.take(chosen), unknown[chosen]
        layout, features = FeatureLayout.fit(seen.x, encoder), as_features(seen.x)
        envelope = Envelope.fit(layout, features, unknown, seen.in_target)
        supported = np.array([envelope.low, envelope.high])
        if rows.x.ndim == 2:
            labelled = np.flatnonzero(rows.labelled)
            labelled = labelled[target_first_sample(rng, rows.in_target[labelled], 10 * inspected)]
            single = rows.x[np.ix_(labelled, layout.single)]
            supported[:, : len(layout.single)] = _range(single, rows.in_target[labelled])
        kept = target_first_sample(rng, seen.in_target, _row_count(MAX_KEPT_ROWS, MAX_KEPT_VALUES, features.shape[1]))
        kept = rng.permutation(kept)
        independent = ~pd.DataFrame({"group": seen.group, "side": seen.in_target}).take(kept).duplicated().to_numpy()
        limits = _limits(layout, features, unknown, seen)
        return cls(
            envelope,
            limits,
            supported,
            features[kept].astype(np.float32),
            seen.domain[kept],
            independent,
            _main_source(rows),
        )

    @property
    def layout(self) -> FeatureLayout:
        return self.envelope.layout

    @property
    def in_target(self) -> np.ndarray:
        return self.domain == TARGET

    @property
    def typical(self) -> np.ndarray:
        """Sampled rows like those to be predicted, in random order: the target's, if there are enough."""
        return self.sample[self.in_target] if self.in_target.sum() >= MIN_TARGET_ROWS else self.sample

    def rows_of(self, target: bool) -> np.ndarray:
        """One sampled row per group, of the target or of the sources."""
        return self.sample[self.independent & (self.in_target == target)]

    def baseline(self, target: bool) -> np.ndarray:
        """What drift is measured against: the rows of that side, or of both if it has next to none."""
        return self.rows_of(target) if len(self.rows_of(target)) >= 2 else self.sample[self.independent]


def root_mean_square(values: np.ndarray) -> np.ndarray:
    return np.linalg.norm(values, axis=1) / np.sqrt(max(values.shape[1], 1))


def _main_source(rows: Rows) -> int | None:
    sources = rows.domain[rows.labelled & ~rows.in_target]
    return int(np.bincount(sources).argmax()) if len(sources) and rows.labelled[rows.in_target].any() else None


def _row_count(most_rows: int, most_values: int, row_size: int) -> int:
    return min(most_rows, max(MIN_ROWS, most_values // row_size))


def _sides(in_target: np.ndarray) -> list[np.ndarray]:
    """The source and the target, so that a few target rows are never outvoted."""
    return [side for side in (~in_target, in_target) if side.any()]


def _range(values: np.ndarray, in_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tame = np.ones(values.shape, bool)
    for side in _sides(in_target):
        own = values[side]
        if len(own) >= MIN_ROWS_TO_TRIM:
            trim = max(1, len(own) // 100)
            low, high = np.sort(own, axis=0)[[trim, -1 - trim]]
            reach = np.where(high > low, WILD_RANGES * (high - low), np.inf)
            tame[side] = (own >= low - reach) & (own <= high + reach)
    return values.min(axis=0, where=tame, initial=np.inf), values.max(axis=0, where=tame, initial=-np.inf)


def _limits(layout: FeatureLayout, features: np.ndarray, unknown: np.ndarray, rows: Rows) -> np.ndarray:
    """A row's score is its worst over all columns, so limits from held-out rows hold however many there are."""
    fold, scores = _folds(rows), np.zeros((len(features), len(FLOORS)))
    for held in (fold == number for number in range(FOLDS)):
        if held.any() and not held.all():
            envelope = Envelope.fit(layout, features[~held], unknown[~held], rows.in_target[~held])
            scores[held] = np.column_stack(envelope.scores(features[held], unknown[held]))
    quantiles = [_high_quantile(scores[side]) for side in _sides(rows.in_target)]
    floors = np.array(FLOORS)
    floors[0] += FEW_ROWS / len(features)
    return np.maximum(np.max(quantiles, axis=0) * MARGINS, floors)


def _high_quantile(scores: np.ndarray) -> np.ndarray:
    """Among a few rows this is the largest, unless that one is wild."""
    below, above = (np.quantile(scores, LIMIT_QUANTILE, axis=0, method=method) for method in ("lower", "higher"))
    return np.minimum(above, WILD_RANGES * below) if len(scores) >= MIN_ROWS_TO_TRIM else above


def _folds(rows: Rows) -> np.ndarray:
    """Whole domains if the model is meant for a new one. Otherwise runs of whole groups."""
    if not rows.in_target.any() and len(np.unique(rows.domain)) >= FOLDS:
        return np.unique(rows.domain, return_inverse=True)[1] % FOLDS
    fold = np.zeros(len(rows.domain), int)
    for side in _sides(rows.in_target):
        order, groups = pd.factorize(rows.group[side])
        fold[side] = order * FOLDS // len(groups)
    return fold
