"""The contents of the sections that the reports share."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scr_dino.report import charts
from shift_core.data.suspect_labels import SuspectLabel
from shift_core.data.wavelengths import Grid
from shift_core.validation.drift import Difference, measure_difference
from shift_core.validation.evaluation import Outcomes
from shift_core.validation.explanation import MAX_PARTS
from shift_core.validation.features import FeatureLayout

MAX_SCATTERS = 6
MAX_SPECTRA = 1000


class Explanation(NamedTuple):
    """`columns` holds the inputs other than a spectrum, the weightiest first, and `chart` shows the spectrum's."""

    summary: str
    columns: pd.DataFrame
    chart: str | None


def describe(model: Any) -> dict[str, str]:
    domains = model.domains_
    lines = {
        "Source": ", ".join(map(str, domains.sources)),
        "Target": ", ".join(map(str, domains.targets)),
        "Validation": getattr(model, "validation_note_", None),
    }
    return {name: text for name, text in lines.items() if text}


def scatters(outcomes: Outcomes, names: list[Any]) -> dict[Any, str]:
    return {
        name: charts.predicted_against_true(
            outcomes.y[known, k], outcomes.predicted[known, k], outcomes.covered[known, k]
        )
        for k, (name, known) in enumerate(zip(names[:MAX_SCATTERS], ~np.isnan(outcomes.y.T), strict=False))
        if known.any()
    }


def findings(model: Any, X: Any, explained: pd.DataFrame | None = None) -> dict[str, Any]:
    """The explanation and the unusual rows, each None if the model cannot give it."""
    reference = model.reference_
    if explained is None and reference is not None and len(X) > 1 and len(reference.layout.parts()) <= MAX_PARTS:
        explained = model.explain(X)
    return {
        "explanation": None if explained is None else _explanation(reference.layout, explained),
        "checked": None if reference is None else model.check(X).pipe(lambda own: own.set_axis(row_names(own.index))),
    }


def suspects(labels: list[SuspectLabel], names: list[Any] | None, X: Any = None) -> pd.DataFrame:
    """The labels as a table. Their rows go by the index of `X`, or else by position."""
    table = pd.DataFrame(labels, columns=SuspectLabel._fields)
    if names:
        table["output"] = [names[output] for output in table.output]
    if not isinstance(X, pd.DataFrame):
        return table.rename(columns={"row": "row, from 0"})
    rows = row_names(X.index[table.row.to_numpy(int)])
    return table.assign(row=rows).rename(columns={"row": rows.name})


def row_names(index: pd.Index) -> pd.Index:
    """Such as "new.csv, 12" under the name "file, line"."""
    cells = index.to_frame().astype(str).to_numpy()
    return pd.Index(list(map(", ".join, cells)), name=", ".join(str(name or "row") for name in index.names))


def domain_difference(model: Any) -> Difference | None:
    reference = model.reference_
    first, second = (reference.sample[side & reference.independent] for side in domain_sides(model).values())
    return measure_difference(first, second, reference.layout, np.random.default_rng(0))


def domain_spectra(model: Any) -> str | None:
    return _spectra(model, {name: model.reference_.sample[side] for name, side in domain_sides(model).items()})


def domain_sides(model: Any) -> dict[str, np.ndarray]:
    """Two named masks of the model's sampled training rows."""
    domain, in_target = model.reference_.domain, model.reference_.in_target
    if in_target.any():
        return {"the source": ~in_target, "the target": in_target}
    largest = domain == np.bincount(domain).argmax()
    return {"the training rows" if largest.all() else "the largest domain": largest, "the others": ~largest}


def batch_spectra(model: Any, X: Any) -> str | None:
    if model.reference_ is None or not model.reference_.layout.has_spectrum:
        return None
    x, _ = model._encode(X, None)
    return _spectra(model, {"training": model.reference_.baseline(True), "this batch": x[:: 1 + len(x) // MAX_SPECTRA]})


def _spectra(model: Any, sides: dict[str, np.ndarray]) -> str | None:
    layout, encoder = model.reference_.layout, model.encoder_
    if not layout.has_spectrum:
        return None
    raw = {name: (x * encoder.spread + encoder.centre)[:, layout.joint] for name, x in sides.items() if len(x)}
    return charts.spectra(_band_positions(layout), raw)


def _explanation(layout: FeatureLayout, table: pd.DataFrame) -> Explanation:
    summary, table, chart = table.attrs["verdict"], table.dropna(axis=1), None
    if layout.has_spectrum:
        ranges = {name: len(own) for name, own in layout.parts().items() if np.isin(own, layout.joint).any()}
        by_range = table.loc[list(ranges)]
        chart = charts.by_band(_band_positions(layout), by_range.loc[by_range.index.repeat(list(ranges.values()))])
        table = table.drop(list(ranges))
    return Explanation(summary, table.loc[table.max(axis=1).sort_values(ascending=False, kind="stable").index], chart)


def _band_positions(layout: FeatureLayout) -> np.ndarray:
    """Wavelengths if the columns' names give them all, and otherwise positions."""
    columns = layout.origin[layout.joint]
    names = [layout.names[column] for column in columns]
    grid = Grid.find(names)
    if grid is None or len(grid.columns) < len(names):
        return columns
    return pd.Series(grid.wavelengths, grid.columns)[names].to_numpy()
