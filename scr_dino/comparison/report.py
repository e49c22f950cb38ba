"""The comparison as one self-contained HTML page."""

import os

import jinja2
import numpy as np
import pandas as pd

from scr_dino.comparison import charts
from scr_dino.comparison.shift import Shift
from scr_dino.comparison.trials import BLEND, Study, Trials
from scr_dino.wording import figure
from shift_core.data.files import replacing

MAX_COLUMNS_SHOWN, MAX_OUTPUTS_SHOWN = 12, 6


def write_report(
    path: str | os.PathLike[str],
    study: Study,
    trials: Trials,
    table: pd.DataFrame,
    shift: Shift | None,
    curve: pd.DataFrame | None,
) -> None:
    lower, upper = np.moveaxis(trials.intervals[BLEND], -1, 0)
    covered = (lower <= trials.y) & (trials.y <= upper)
    scatters = {
        name: charts.predicted_against_true(trials.y[:, k], trials.predictions[BLEND][:, k], covered[:, k])
        for k, name in enumerate(study.label_names[:MAX_OUTPUTS_SHOWN])
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("scr_dino"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["figure"] = figure
    page = templates.get_template("report.html").render(
        study=study,
        trials=trials,
        table=table,
        shift=shift,
        columns_shown=MAX_COLUMNS_SHOWN,
        scatters=scatters,
        curve=curve,
        curve_chart=None if curve is None else charts.learning_curve(curve),
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
