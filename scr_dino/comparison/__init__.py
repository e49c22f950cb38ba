"""Did the old data help? `compare` answers with a table, a sentence and a report."""

import os
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scr_dino.comparison.scores import error_table, verdict
from scr_dino.comparison.trials import BLEND, COVERAGE, MIN_LABELS, Trials, learning_curve, run_trials
from scr_dino.estimator import ShiftRegressor
from shift_core.validation.evaluation import Outcomes


def compare(
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    target_domain: Any = None,
    candidates: Sequence[Any] | None = None,
    time_budget: float | None = None,
    report: str | os.PathLike[str] | None = None,
    progress: bool = False,
    random_state: int = 0,
) -> pd.DataFrame:
    """Score the blend, its candidates, target-only and source-only on labels that none of them saw.

    The folds are those that `ShiftRegressor.fit` makes, and the arguments are that estimator's. Each fold's blend
    weights and intervals come from the other folds.

    Returns:
        A row per method, best first: RMSE with its 95% range, MAE, and the coverage and mean width of 90% intervals.
        With several outputs the index is (output, method). `attrs` holds the `verdict`, a sentence per output, what
        was `held_out`, and any `suspect_labels`. If `report` is given, one self-contained HTML page is written there.
    """
    started, rng = time.monotonic(), np.random.default_rng(random_state)
    model = ShiftRegressor(
        candidates=candidates,
        time_budget=time_budget,
        target_domain=target_domain,
        progress=progress,
        random_state=random_state,
    )
    data = model._prepare(X, y, sample_domain, None, groups, sample_weight)
    if (count := np.sum(~np.isnan(data.rows.y), axis=0).min()) < MIN_LABELS:
        raise ValueError(f"A comparison needs at least {MIN_LABELS} labelled rows; there are {count}.")
    validations = model._learn(data)
    if not all(own.plan.folds for own in validations):
        raise ValueError("A comparison needs rows to hold out, but all the labelled rows are in one group.")

    def seconds_left() -> float | None:
        return time_budget and max(time_budget - (time.monotonic() - started), 1e-9)

    each = [
        own for pair in zip(model._models, validations, strict=True) for own in run_trials(*pair, seconds_left(), rng)
    ]
    names = model.label_names_ or [f"output {number}" for number in range(len(each))]
    tables = {name: error_table(own) for name, own in zip(names, each, strict=True)}
    table = pd.concat(tables, names=["output"]) if len(each) > 1 else tables[names[0]].copy()
    sentences = [f"{name}: " * (len(each) > 1) + verdict(own) for name, own in zip(names, each, strict=True)]
    table.attrs = {
        "verdict": "\n".join(sentences),
        "held_out": model.validation_note_,
        "suspect_labels": model.suspect_labels_,
    }
    if report is not None:
        from scr_dino.report import write_comparison

        has_time = time_budget is None or time.monotonic() - started < time_budget
        source, target = (np.sum(data.rows.labelled & side) for side in (~data.rows.in_target, data.rows.in_target))
        write_comparison(
            report,
            model,
            X,
            verdict=table.attrs["verdict"],
            methods=tables,
            held_out=_outcomes(each),
            names=names,
            curve=learning_curve(model._models[0], validations[0], rng) if has_time else None,
            coverage=COVERAGE,
            about={"Labels": f"{source:,} in the source, {target:,} in the target"},
        )
    return table


def _outcomes(each: list[Trials]) -> Outcomes:
    """The blend's held-out predictions side by side, with NaN where an output was not tested."""
    columns = [
        pd.DataFrame(np.c_[own.y, own.predictions[BLEND], own.intervals[BLEND].T], own.plan.checked) for own in each
    ]
    return Outcomes(*pd.concat(columns, axis=1).to_numpy().reshape(-1, len(each), 4).transpose(2, 0, 1))
