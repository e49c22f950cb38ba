"""From a sheet's cells to typed columns."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shift_core.data.columns import GAP_WORDS, SECONDS_PER_DAY, as_days, as_numbers, kind_of, refuse_strays
from shift_core.data.reading.dates import looks_like_date, parse_dates
from shift_core.data.reading.numbers import marks_shown, parse_number
from shift_core.data.reading.sheets import Sheet

# Enough distinct cells to show a column's spelling; one that breaks it later is still refused by name.
_SAMPLE_CELLS = 200


class Spelling(NamedTuple):
    """What the user has said about ambiguous numbers and dates."""

    decimal: str | None = None
    date_order: str | None = None


def interpret(
    sheet: Sheet, columns: list[str], spelling: Spelling, categories: Collection[str] = ()
) -> tuple[pd.DataFrame, str]:
    """Those columns as numbers, dates or text, and the file's decimal mark."""
    if spelling.decimal not in (None, ".", ",") or spelling.date_order not in (None, "dmy", "mdy"):
        raise ValueError(f"decimal must be '.' or ',' and date_order 'dmy' or 'mdy'; got {spelling}.")
    samples = {name: _sample(sheet.cells[name]) for name in sheet.cells}
    numeric = {name: marks_shown(texts) for name, texts in samples.items() if _mostly_numbers(texts)}
    file_marks = {mark for proven, _ in numeric.values() for mark in proven}
    typed = {}
    try:
        for name in columns:
            cells = sheet.cells[name]
            if name in categories:
                typed[name] = cells.astype("string").astype("category")
            elif name in numeric:
                typed[name] = _numbers(
                    cells, spelling.decimal or _decimal_mark(name, *numeric[name], file_marks, sheet.separator)
                )
            elif sum(map(looks_like_date, samples[name])) > len(samples[name]) / 2:
                typed[name] = _dates(cells, spelling.date_order)
            else:
                typed[name] = _as_found(cells)
    except ValueError as error:
        raise ValueError(f"{sheet.path}: {error}") from error
    return pd.DataFrame(typed, sheet.cells.index), spelling.decimal or ("," if file_marks == {","} else ".")


def _is_value(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() not in GAP_WORDS


def _sample(cells: pd.Series) -> list[str]:
    if cells.dtype != object and not isinstance(cells.dtype, pd.StringDtype):
        return []
    try:
        distinct = cells.unique()
    except TypeError:
        return []
    spaced = distinct[:: 1 + len(distinct) // _SAMPLE_CELLS]
    return [cell.strip() for cell in spaced if _is_value(cell)]


def _mostly_numbers(texts: list[str]) -> bool:
    probed = texts[:: 1 + len(texts) // 20]
    return (
        sum(parse_number(text, ".") is not None or parse_number(text, ",") is not None for text in probed)
        > len(probed) / 2
    )


def _decimal_mark(
    name: str, proven: set[str], ambiguous: str | None, file_marks: set[str], separator: str | None
) -> str:
    for marks in (proven, file_marks):
        if len(marks) == 1:
            return min(marks)
    if ambiguous is None or proven or ("," not in ambiguous and separator != ";"):
        return "."
    raise ValueError(
        f"In column {name!r}, {ambiguous!r} could have a decimal or a thousands mark. Pass --decimal=. or --decimal=,"
    )


def _numbers(cells: pd.Series, decimal: str) -> pd.Series:
    if decimal == "." and "_" not in "".join(map(str, cells)):
        with suppress(ValueError, TypeError):
            return cells.astype(float)
    parsed = cells.map({cell: _number(cell, decimal) for cell in cells.dropna().unique()}).astype(float)
    refuse_strays(cells, parsed.isna() & cells.map(_is_value), "numbers")
    return parsed


def _number(cell: Any, decimal: str) -> float | None:
    if isinstance(cell, str):
        return parse_number(cell, decimal)
    if not pd.api.types.is_number(cell):
        raise ValueError(f"A column of numbers holds {cell}, which is a {type(cell).__name__}.")
    return float(cell)


def _dates(cells: pd.Series, order: str | None) -> pd.Series:
    texts = cells.astype("string").str.strip()
    parsed = pd.to_datetime(texts.map(parse_dates(list(texts.dropna().unique()), order, str(cells.name))))
    refuse_strays(cells, parsed.isna() & texts.map(_is_value), "dates")
    return parsed


def _as_found(cells: pd.Series) -> pd.Series:
    """Typed cells and plain text. Reading them now lets an error name the file and line."""
    kind = kind_of(cells)
    if kind == "date":
        seconds = np.round(as_days(cells) * SECONDS_PER_DAY)
        return pd.Series(pd.to_datetime(seconds, unit="s"), cells.index)
    return pd.Series(as_numbers(cells), cells.index) if kind == "number" else cells
