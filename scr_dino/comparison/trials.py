"""The held-out predictions behind a comparison. The blend's own validation supplies most of them."""

from copy import copy
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dino.features.image_blocks import has_images
from scr_dino.candidates.images import PRETRAINED, kernel_candidates
from scr_dino.estimator import ShiftRegressor
from shift_core.data.rows import Prediction, Rows
from shift_core.flow import Validation
from shift_core.network_estimator import NetworkEstimator
from shift_core.validation.calibration import Calibration
from shift_core.validation.plan import Fold, SplitPlan

BLEND, TARGET_ONLY, SOURCE_ONLY, CONSTANT = "blend", "target only", "source only", "constant"
COVERAGE = 0.9
MIN_LABELS = 6
CURVE_LABELS, CURVE_FOLDS = (5, 15, 50, 150), 3
# The blend's own candidates when it sees one side only.
ONE_SIDED = ("dino", "ridge_pooled", "trees_pooled", "forest_pooled")


class Trials(NamedTuple):
    """One output's held-out labels in the user's units, with each method's predictions and some methods' bounds."""

    plan: SplitPlan
    y: np.ndarray
    predictions: dict[str, np.ndarray]
    intervals: dict[str, np.ndarray]


def can_judge_transfer(rows: Rows, plan: SplitPlan) -> bool:
    sources = len(np.unique(rows.group[rows.trainable & ~rows.in_target]))
    return plan.scheme == "target labels" and min(plan.independent_labels, sources) >= MIN_LABELS


def run_trials(
    model: ShiftRegressor, validation: Validation, seconds: float | None, rng: np.random.Generator
) -> list[Trials]:
    """For each output of a model that has just been fitted. `seconds` limits the candidates of its rivals."""
    rows, plan, held_out = validation
    full = {BLEND: held_out}
    means = {name: own.mean for name, own in model._held_out.items()}
    if can_judge_transfer(rows, plan):
        full[TARGET_ONLY] = _rival(model, seconds)._fit(_only(rows, rows.in_target), plan, rng)
        means[SOURCE_ONLY] = _source_only(model, rows, plan, seconds, rng)
    means[CONSTANT] = plan.gather(plan.folds, [_constant(rows, plan, fold) for fold in plan.folds])
    means = {name: own.mean for name, own in full.items()} | means

    judged, restore = ~np.isnan(held_out.mean[:, 0]), model.scaler_.to_units
    plan = plan.restricted(judged)
    full = {name: Prediction(*(part[judged] for part in own)) for name, own in full.items()}
    intervals = {name: restore(_intervals(plan, own, model._bounds)) for name, own in full.items()}
    y = rows.y[plan.checked] * model.scaler_.scale + model.scaler_.centre
    return [
        Trials(
            plan,
            y[:, output],
            {name: restore(own[judged])[:, output] for name, own in means.items()},
            {name: own[..., output] for name, own in intervals.items()},
        )
        for output in range(y.shape[1])
    ]


def learning_curve(model: ShiftRegressor, validation: Validation, rng: np.random.Generator) -> pd.DataFrame | None:
    """The GP's RMSE with and without the source, for growing numbers of target labels."""
    rows, plan, _ = validation
    if "dino" not in model.parts_ or not can_judge_transfer(rows, plan):
        return None
    folds, target = plan.folds[:CURVE_FOLDS], rows.trainable & rows.in_target
    pools = [rng.permutation(np.flatnonzero(target & ~fold.hidden)) for fold in folds]
    most = min(2 * CURVE_LABELS[-1], *map(len, pools))
    points = []
    for count, (fold, pool) in product(
        [*(own for own in CURVE_LABELS if own < 0.7 * most), most], zip(folds, pools, strict=True)
    ):
        seen = np.isin(np.arange(len(target)), pool[:count])
        both = rows.with_labels(seen | (~rows.in_target & ~fold.hidden))
        for name, own in (("with the source", both), (TARGET_ONLY, _only(rows, seen))):
            gp = copy(model.parts_["dino"])
            if not own.settled.any():
                gp._tune(own, rng)
            gp._condition(own, rng)
            errors = gp._predict_mean(rows.x[fold.test], rows.domain[fold.test]) - rows.y[fold.test]
            points.append((count, name, np.mean((errors * model.scaler_.scale) ** 2)))
    return pd.DataFrame(points, columns=["labels", "method", "error"]).pivot_table("error", "labels", "method") ** 0.5


def _rival(model: ShiftRegressor, seconds: float | None) -> Any:
    usual = kernel_candidates(PRETRAINED[0] in model.parts_) if has_images(model.encoder_) else ONE_SIDED
    rival = ShiftRegressor(candidates=model.candidates or usual, time_budget=seconds, image_weights=model.image_weights)
    return model._as_part(rival)


def _only(rows: Rows, visible: np.ndarray) -> Rows:
    return rows.with_labels(visible)._replace(settled=np.zeros_like(visible))


def _source_only(
    model: ShiftRegressor, rows: Rows, plan: SplitPlan, seconds: float | None, rng: np.random.Generator
) -> np.ndarray:
    """The candidates as they were before any target label, at their prior weights."""
    parts = {name: part for name, part in model.parts_.items() if not isinstance(part, NetworkEstimator)}
    weights = np.array([model.blend_weights_[name].source for name in parts])
    if not rows.settled.any() or not weights.any():
        return _rival(model, seconds)._fit(_only(rows, ~rows.in_target), plan, rng).mean
    means = []
    for part in map(copy, parts.values()):
        part._condition(rows.with_labels(rows.settled), rng)
        means.append(part._predict_mean(rows.x[plan.checked], rows.domain[plan.checked]))
    return np.average(means, axis=0, weights=weights)


def _constant(rows: Rows, plan: SplitPlan, fold: Fold) -> np.ndarray:
    seen = rows.trainable & ~fold.hidden & (rows.in_target | (plan.scheme != "target labels"))
    return np.tile(np.average(rows.y[seen], axis=0, weights=rows.weight[seen]), (len(fold.test), 1))


def _intervals(plan: SplitPlan, held_out: Prediction, bounds: np.ndarray) -> np.ndarray:
    """`(2, rows, outputs)`, with each fold calibrated on the others."""
    y, levels = plan.rows.y[plan.checked], np.array([1 - COVERAGE, 1 + COVERAGE]) / 2
    intervals = np.empty((2, *y.shape))
    for own in (plan.fold_number == number for number in range(len(plan.folds))):
        others = Prediction(*(part[~own] for part in held_out))
        calibration = Calibration.fit(y[~own], others, plan.evidence[~own], plan.cluster[~own], bounds)
        prediction = Prediction(np.clip(held_out.mean[own], *bounds), calibration.scale * held_out.std[own])
        intervals[:, own] = calibration.quantiles(prediction, levels, bounds)
    return intervals
