"""Self-contained HTML pages that a person can read, print and sign."""

import os
from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from importlib import metadata
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from scr_dino.report import charts, sections
from scr_dino.wording import figure
from shift_core.data.files import replacing
from shift_core.validation.evaluation import Outcomes, score_outputs

MAX_ROWS_SHOWN = 12
SET_ASIDE = "Set aside in training"


def write_evaluation(
    path: str | os.PathLike[str],
    model: Any,
    X: Any,
    y: Any = None,
    sample_domain: Any = None,
    *,
    groups: Any = None,
    coverage: float = 0.9,
    about: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Return `model.evaluate`'s table, and write it as a page. `about` adds lines to the page's head."""
    table, outcomes, difference = model._evaluate(X, y, sample_domain, groups, coverage)
    names = list(table.index.get_level_values("output").unique())
    _write(
        path,
        "evaluate.html",
        model,
        names,
        about,
        table=table,
        coverage=coverage,
        scatters=sections.scatters(outcomes, names),
        difference=difference,
        spectra=sections.batch_spectra(model, X),
        suspects={
            "In this batch, where they count in the figures": sections.suspects(
                table.attrs["suspect_labels"], names, X
            ),
            SET_ASIDE: sections.suspects(model.suspect_labels_, names),
        },
        **sections.findings(model, X),
    )
    return table


def write_explanation(
    path: str | os.PathLike[str], model: Any, X: Any, output: Any = None, *, about: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Return `model.explain`'s table, and write it as a page."""
    table = model.explain(X, output)
    names = model.label_names_ or ["the label"]
    _write(
        path,
        "explain.html",
        model,
        names if output is None else [output],
        about,
        spectra=sections.domain_spectra(model),
        suspects={SET_ASIDE: sections.suspects(model.suspect_labels_, model.label_names_)},
        **sections.findings(model, X, table),
    )
    return table


def write_comparison(
    path: str | os.PathLike[str],
    model: Any,
    X: Any,
    *,
    verdict: str,
    methods: Mapping[Any, pd.DataFrame],
    held_out: Outcomes,
    names: list[Any],
    curve: pd.DataFrame | None,
    coverage: float,
    about: Mapping[str, str],
) -> None:
    """The page of `compare`.

    Args:
        path: Where to write it.
        model: The blend, fitted on all rows.
        X: Those rows.
        verdict: The conclusion in words.
        methods: For each output, a row per method with `rmse`, `rmse_low`, `rmse_high`, `mae`, `coverage` and `width`.
        held_out: The blend's held-out predictions.
        names: The outputs' names.
        curve: RMSE by number of target labels, with and without the source.
        coverage: The level of the intervals.
        about: Lines for the page's head, such as what was held out.
    """
    _write(
        path,
        "compare.html",
        model,
        names,
        about,
        verdict=verdict,
        methods=methods,
        table=score_outputs(held_out, names),
        coverage=coverage,
        scatters=sections.scatters(held_out, names),
        curve=curve,
        curve_chart=None if curve is None else charts.learning_curve(curve),
        difference=sections.domain_difference(model),
        sides=" and ".join(sections.domain_sides(model)),
        suspects={SET_ASIDE: sections.suspects(model.suspect_labels_, names, X)},
        spectra=sections.domain_spectra(model),
        **sections.findings(model, X),
    )


def _write(
    path: str | os.PathLike[str], template: str, model: Any, names: list[Any], about: Any, **content: Any
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("scr_dino"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {
        "figure": partial(_cell, figure),
        "percent": partial(_cell, "{:.0%}".format),
        "ratio": partial(_cell, "{:.2f}".format),
    }
    templates.globals["rows_shown"] = MAX_ROWS_SHOWN
    made = {"Made": f"{date.today()} by scr-dino {metadata.version('scr-dino')}"}
    page = templates.get_template(template).render(
        outputs=", ".join(name if isinstance(name, str) else f"output {name}" for name in names),
        about=sections.describe(model) | dict(about or {}) | made,
        **content,
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _cell(spell: Callable[[float], str], value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    return "–" if np.isnan(value) else spell(float(value))
