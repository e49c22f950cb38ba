"""Did the old data help? `compare` answers with a table, a sentence and a report."""

import os
from typing import Any

import numpy as np
import pandas as pd

from scr_dino.comparison.scores import error_table, verdict
from scr_dino.comparison.shift import measure_shift
from scr_dino.comparison.trials import Study, cross_validate, learning_curve


def compare(
    X: Any,
    y: Any,
    sample_domain: Any = None,
    *,
    target_domain: Any = None,
    report: str | os.PathLike[str] | None = None,
    progress: bool = False,
    random_state: int = 0,
) -> pd.DataFrame:
    """Score the blend, its candidates, target-only and source-only on rows that none of them saw.

    Everything is refitted in each fold, the choice of weights included. The folds hold out target
    labels, or whole domains if there are too few of those.

    Returns:
        A row per method, best first: RMSE with its 95% range, MAE, and the coverage and mean width of
        90% intervals. `attrs["verdict"]` is the conclusion in one sentence. If `report` is given, one
        self-contained HTML page is written there.
    """
    study = Study.prepare(X, y, sample_domain, target_domain, random_state)
    rng = np.random.default_rng(random_state)
    trials = cross_validate(study, rng, progress)
    table = error_table(trials, rng)
    table.attrs["verdict"] = verdict(trials, study.scheme, rng)
    if report is not None:
        from scr_dino.comparison.report import write_report

        write_report(
            report, study, trials, table, measure_shift(study, rng), learning_curve(study, trials, rng, progress)
        )
    return table
