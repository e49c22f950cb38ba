"""Deciding what one column of a table holds, and reading it as that."""

import datetime
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

Kind = Literal["number", "date", "text"]

GAP_WORDS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", ".")
SECONDS_PER_DAY = 86_400
_ISO_DATE = r"\d{4}-\d{2}-\d{2}"
_TRUTH_VALUES = {"true": "1", "false": "0"}


def as_words(column: pd.Series) -> pd.Series:
    """Cells as trimmed lower-case text, with gaps as NA. 3 and 3.0 are the same word."""
    words = (
        column.astype("string")
        .str.normalize("NFKC")
        .str.strip()
        .str.casefold()
        .str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    )
    return words.mask(words.isin(GAP_WORDS))


def kind_of(column: pd.Series) -> Kind:
    """A column is numbers or dates if most of its cells are; reading it then names any stray cell."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    if types.is_numeric_dtype(column) or types.is_timedelta64_dtype(column):
        return "number"
    if types.is_datetime64_any_dtype(column) or isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    if column.dtype == object:
        for cell in column.dropna():
            if not (np.isscalar(cell) or isinstance(cell, datetime.date | datetime.time) or types.is_number(cell)):
                raise TypeError(
                    f"Column {column.name!r} holds a {type(cell).__name__}; "
                    "each argument must be a string, a date or a number."
                )
    words = as_words(column).dropna()
    if words.empty or _parse_numbers(words).notna().mean() > 0.5:
        return "number"
    return "date" if words.str.match(_ISO_DATE).mean() > 0.5 else "text"


def as_numbers(column: pd.Series) -> np.ndarray:
    if types.is_complex_dtype(column):
        raise ValueError(f"Complex data not supported (column {column.name!r}).")
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if not types.is_numeric_dtype(column):
        words = as_words(column)
        parsed = _parse_numbers(words)
        refuse_strays(column, words.notna() & parsed.isna(), "numbers")
        # to_numeric is off by a rounding error on long decimals; a cast is not.
        column = words.replace(_TRUTH_VALUES)
    return column.to_numpy(dtype=float, na_value=np.nan)


def as_days(column: pd.Series) -> np.ndarray:
    """Days since 1970. A column with a time zone keeps its local clock time."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if not types.is_datetime64_any_dtype(column):
        words = as_words(column).str.upper().str.replace(r"(:\d\d(?:\.\d+)?) ?(?:Z|[+-]\d\d:?\d\d)$", r"\1", regex=True)
        parsed = pd.to_datetime(words, format="ISO8601", errors="coerce")
        refuse_strays(column, words.notna() & parsed.isna(), "dates (year-month-day)")
        column = parsed
    seconds = column.dt.tz_localize(None).to_numpy("datetime64[s]")
    return np.where(np.isnat(seconds), np.nan, seconds.astype(np.int64) / SECONDS_PER_DAY)


def _parse_numbers(words: pd.Series) -> pd.Series:
    return pd.to_numeric(words.replace(_TRUTH_VALUES), errors="coerce")


def refuse_strays(column: pd.Series, stray: pd.Series, kind: str) -> None:
    if stray.any():
        position = int(np.argmax(stray.to_numpy(bool)))
        where = f"{column.index.name or 'row'} {column.index[position]}"
        raise ValueError(
            f"Column {column.name!r} holds {kind}, but {where} has {column.iloc[position]!r} "
            f"({stray.sum()} such cells in all). Correct or empty those cells, or mark the column as categories."
        )
