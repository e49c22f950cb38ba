"""The refits behind a comparison."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from dino import DINORegressor
from scr_dino.estimator import ShiftRegressor
from shift_core.data.domains import Domains
from shift_core.data.inputs import check_inputs
from shift_core.data.labels import check_labels
from shift_core.data.rows import Rows, sample_rows
from shift_core.estimator import ShiftEstimator
from shift_core.validation.plan import Scheme, assign_folds, splits, validation_scheme

BLEND, TARGET_ONLY, SOURCE_ONLY, CONSTANT = "blend", "target only", "source only", "constant"
COVERAGE = 0.9
MIN_LABELS = 6
MANY_LABELS = 200
MAX_SCORED_ROWS_PER_FOLD = 2000
CURVE_LABELS, CURVE_REPEATS, CURVE_SOURCE_ROWS = (5, 10, 30, 100, 300), 3, 2000
# The blend's own candidates when it sees one side only.
ONE_SIDED = ("dino", "ridge_pooled", "trees_pooled", "forest_pooled")


@dataclass(frozen=True)
class Study:
    """`rows` holds the labels in the user's units, and positions in place of inputs."""

    x: Any
    rows: Rows
    domains: Domains
    label_names: list[str]
    scheme: Scheme
    seed: int

    @classmethod
    def prepare(cls, X: Any, y: Any, sample_domain: Any, target_domain: Any, seed: int) -> "Study":
        x = check_inputs(X)
        labels = check_labels(y, len(x)).reshape(len(x), -1)
        domains = Domains.fit(sample_domain, target_domain, len(x))
        rows = Rows(np.arange(len(x)), labels, domains.encode(sample_domain, len(x)), np.zeros(len(x), bool))
        if rows.labelled.sum() < MIN_LABELS:
            raise ValueError(
                f"A comparison needs at least {MIN_LABELS} labelled rows; there are {rows.labelled.sum()}."
            )
        if (
            np.sum(rows.labelled & rows.in_target) < MIN_LABELS
            and np.sum(rows.labelled & ~rows.in_target) >= MIN_LABELS
        ):
            labels[rows.in_target] = np.nan
        names = pd.DataFrame(y).columns if isinstance(y, pd.Series | pd.DataFrame) else range(labels.shape[1])
        label_names = [name if isinstance(name, str) else f"output {name}" for name in names]
        return cls(x, rows, domains, label_names, validation_scheme(rows), seed)

    @property
    def adapts(self) -> bool:
        return self.scheme == "target labels" and bool((self.rows.labelled & ~self.rows.in_target).any())

    def inputs(self, positions: np.ndarray) -> Any:
        return self.x.iloc[positions] if isinstance(self.x, pd.DataFrame) else self.x[positions]

    def fit(self, model: ShiftEstimator, positions: np.ndarray) -> Any:
        own = self.rows.take(positions)
        return model.set_params(random_state=self.seed).fit(self.inputs(positions), own.y, own.domain)


class Trials(NamedTuple):
    """Held-out rows with their labels, and each method's predictions and, for some, interval bounds."""

    rows: np.ndarray
    fold: np.ndarray
    y: np.ndarray
    predictions: dict[str, np.ndarray]
    intervals: dict[str, np.ndarray]


def cross_validate(study: Study, rng: np.random.Generator, progress: bool) -> Trials:
    rows = study.rows
    few_labels = study.scheme == "target labels" and np.sum(rows.labelled & rows.in_target) < MANY_LABELS
    fold = assign_folds(rows, study.scheme, 5 if few_labels else 3, rng)
    if study.scheme != "domains":
        fold = _with_duplicates_together(study, fold)
    predictions: dict[str, list[np.ndarray]] = defaultdict(list)
    intervals: dict[str, list[np.ndarray]] = defaultdict(list)
    scored: list[np.ndarray] = []
    source_only = None
    for kept, left_out in tqdm(list(splits(fold)), "folds", leave=False, disable=not progress):
        held = np.sort(rng.permutation(left_out)[:MAX_SCORED_ROWS_PER_FOLD])
        scored.append(held)
        x, in_target = study.inputs(held), rows.in_target[kept]
        models = {BLEND: study.fit(ShiftRegressor(progress=progress), kept)}
        if study.adapts:
            source_only = source_only or study.fit(ShiftRegressor(candidates=ONE_SIDED), kept[~in_target])
            models |= {
                TARGET_ONLY: study.fit(ShiftRegressor(candidates=ONE_SIDED), kept[in_target]),
                SOURCE_ONLY: source_only,
            }
        for name, model in models.items():
            predictions[name].append(model.predict(x))
            intervals[name].append(np.stack(model.predict_interval(x, COVERAGE), axis=-1))
        for name, predicted in models[BLEND].predict_each(x).items():
            predictions[name].append(predicted)
        known = rows.y[kept[in_target] if study.scheme == "target labels" else kept]
        predictions[CONSTANT].append(np.tile(np.nanmean(known, axis=0), (len(held), 1)))

    def joined(parts: dict[str, list[np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: np.concatenate(own) for name, own in parts.items() if len(own) == len(scored)}

    held = np.concatenate(scored)
    return Trials(held, fold[held], rows.y[held], joined(predictions), joined(intervals))


def _with_duplicates_together(study: Study, fold: np.ndarray) -> np.ndarray:
    """A row whose exact copy is in training would flatter any method that memorises."""
    if study.x.ndim > 2:
        return fold
    parts = study.x, np.c_[study.rows.y, study.rows.domain]
    keys = [pd.util.hash_pandas_object(pd.DataFrame(part), index=False).to_numpy() for part in parts]
    together = pd.Series(fold).groupby(keys).transform("first").to_numpy()
    # A table of little but copies would be left with too few folds.
    return together if len(np.unique(together)) == len(np.unique(fold)) else fold


def learning_curve(study: Study, trials: Trials, rng: np.random.Generator, progress: bool) -> pd.DataFrame | None:
    """DINO's RMSE with and without the source, for growing numbers of target labels."""
    if not study.adapts:
        return None
    rows = study.rows
    source = sample_rows(rng, rows.labelled & ~rows.in_target, CURVE_SOURCE_ROWS)
    tests = [trials.rows[trials.fold == number] for number in range(CURVE_REPEATS)]
    pools = [rng.permutation(np.setdiff1d(np.flatnonzero(rows.labelled & rows.in_target), test)) for test in tests]
    most = min(CURVE_LABELS[-1], *map(len, pools))
    counts = [*(count for count in CURVE_LABELS if count < 0.8 * most), most]
    points = []
    for count, (test, pool) in tqdm(
        list(product(counts, zip(tests, pools, strict=True))), "label counts", leave=False, disable=not progress
    ):
        for name, seen in (("with the source", np.r_[source, pool[:count]]), (TARGET_ONLY, pool[:count])):
            errors = study.fit(DINORegressor(), seen).predict(study.inputs(test)) - rows.y[test]
            points.append((count, name, np.mean(errors**2)))
    return pd.DataFrame(points, columns=["labels", "method", "error"]).pivot_table("error", "labels", "method") ** 0.5
