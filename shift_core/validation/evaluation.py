"""Scoring a batch in the figures that a laboratory signs off, and deciding whether to recalibrate."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from shift_core.data.suspect_labels import WILD, SuspectLabel, stand_out
from shift_core.numerics import reciprocal
from shift_core.validation.drift import Difference
from shift_core.validation.metrics import mae, rmse

FIGURES = ("rmse", "mae", "bias", "sep", "slope", "r2", "rpd", "coverage", "n")
# Of the test for bias and of the test for coverage, each over all outputs.
SIGNIFICANCE = 0.02
# `check` promises no more false alarms than this, and more are drift at this significance.
ORDINARY_ALARM_RATE, ALARM_SIGNIFICANCE = 0.05, 0.01
# Fewer labels can show that a model fails, but not that it holds.
MIN_LABELS_TO_PASS = 10
# A model is held to the precision that this many labels give, so that a large batch does not fail on a trifle.
MAX_CALIBRATION_LABELS = 100
MAX_NAMED = 5


class Outcomes(NamedTuple):
    """Labels with NaN where unknown, predictions and interval bounds, each `(n, outputs)`."""

    y: np.ndarray
    predicted: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def covered(self) -> np.ndarray:
        return (self.lower <= self.y) & (self.y <= self.upper)

    def take(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(*(field[rows] for field in self))


def score_outputs(outcomes: Outcomes, names: list[Any]) -> pd.DataFrame:
    """A row of `FIGURES` per output, each from the rows in which that output is known."""
    rows = [
        _figures(outcomes.y[known, k], outcomes.predicted[known, k], outcomes.covered[known, k])
        for k, known in enumerate(~np.isnan(outcomes.y.T))
    ]
    return pd.DataFrame(rows, pd.Index(names, name="output"), FIGURES, float).astype({"n": int})


def _figures(y: np.ndarray, predicted: np.ndarray, covered: np.ndarray) -> dict[str, float]:
    """A figure that these rows do not define is left out."""
    figures: dict[str, float] = {"n": len(y)}
    if not len(y):
        return figures
    errors = predicted - y
    figures |= {"rmse": rmse(y, predicted), "mae": mae(y, predicted), "bias": errors.mean(), "coverage": covered.mean()}
    if len(y) > 1:
        figures["sep"] = errors.std(ddof=1)
    if np.ptp(predicted):
        figures["slope"] = stats.linregress(predicted, y).slope
    if np.ptp(y):
        figures["r2"] = 1 - np.mean(errors**2) / y.var()
        figures["rpd"] = y.std(ddof=1) / figures["sep"] if figures["sep"] else np.inf
    return figures


def find_suspects(outcomes: Outcomes) -> list[SuspectLabel]:
    """The labels whose errors dwarf the others', by the rule that sets training labels aside."""
    errors = (outcomes.y - outcomes.predicted) * reciprocal(outcomes.upper - outcomes.lower)
    suspects = []
    for output, y in enumerate(outcomes.y.T):
        if len(rows := np.flatnonzero(~np.isnan(y))):
            own = errors[rows, output]
            wild = rows[stand_out(own - np.median(own), y[rows], np.ones(len(rows), bool))]
            suspects += [SuspectLabel(int(row), output, float(y[row]), WILD) for row in wild]
    return sorted(suspects)


def find_failures(scores: pd.DataFrame, coverage: float, calibration_labels: int) -> list[str]:
    """Where bias or coverage is worse than both this batch's size and the model's own few labels can account for."""
    labels = int(np.clip(calibration_labels, 2, MAX_CALIBRATION_LABELS))
    level, failures = SIGNIFICANCE / len(scores), []
    for name, row in scores[scores.n > 0].iterrows():
        of_output = f" for {name!r}" if len(scores) > 1 else ""
        tolerance = stats.t.isf(level / 2, min(row.n, labels) - 1) * row.sep * np.sqrt(1 / row.n + 1 / labels)
        if abs(row.bias) > tolerance > 0:
            failures.append(f"predictions{of_output} are {abs(row.bias):.3g} too {'high' if row.bias > 0 else 'low'}")
        covered = stats.betabinom(int(row.n), coverage * (labels + 1), (1 - coverage) * (labels + 1))
        if covered.cdf(round(row.coverage * row.n)) <= level:
            failures.append(f"{coverage:.0%} intervals{of_output} cover {row.coverage:.0%}")
    return failures


def conclude(
    difference: Difference | None,
    unusual: np.ndarray | None,
    failures: list[str],
    labels: int,
    suspects: list[SuspectLabel],
) -> dict[str, Any]:
    """Enough labels decide whether to recalibrate, and otherwise drift does. `unusual` is None without a reference."""
    columns = difference.differing if difference else []
    if unusual is None:
        drift, inputs = None, "This model's file is too old to judge drift by; fit it again for that."
    else:
        many = stats.binom.sf(unusual.sum() - 1, len(unusual), ORDINARY_ALARM_RATE) <= ALARM_SIGNIFICANCE
        drift = bool(many or (difference is not None and difference.is_clear))
        inputs = "The inputs have drifted" if drift else "The inputs show no drift"
        if not drift and difference is None:
            inputs = "There is too little to judge drift by"
        if columns:
            more = f" and {len(columns) - MAX_NAMED} more" if len(columns) > MAX_NAMED else ""
            inputs += f" in {', '.join(map(repr, columns[:MAX_NAMED]))}{more}"
        inputs += f", and {unusual.mean():.0%} of the rows are unusual." if many else "."

    passed = labels >= MIN_LABELS_TO_PASS
    if failures:
        advice = f"Recalibrate: {'; '.join(failures)}. These labels can go to update."
    elif passed:
        advice = f"No need to recalibrate: bias and coverage hold on {labels:,} independent labels."
    elif drift:
        advice = f"Recalibrate, or check the errors on at least {MIN_LABELS_TO_PASS} labels."
    else:
        advice = (
            f"Nothing calls for recalibration, but it takes at least {MIN_LABELS_TO_PASS} labels "
            "to show that the errors hold."
        )
    if suspects:
        values = ", ".join(f"{own.value:g}" for own in suspects[:MAX_NAMED]) + ", ..." * (len(suspects) > MAX_NAMED)
        inputs += f" Check these labels, which are far from their predictions and weigh on the figures: {values}."
    return {
        "verdict": f"{advice} {inputs}",
        "recalibrate": bool(failures or (drift and not passed)),
        "drift": drift,
        "drifted_columns": columns,
        "suspect_labels": suspects,
    }
