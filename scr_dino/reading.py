"""A file as a DataFrame, for use from Python."""

import os
from collections.abc import Iterable

import pandas as pd

from shift_core.data.reading.sheets import read_sheet
from shift_core.data.schema import Schema, Spelling


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Iterable[str | float] | str | float = (),
    categories: Iterable[str] | str = (),
) -> pd.DataFrame:
    """A file's table with its numbers and dates recognised, as the command line reads it.

    Args:
        path: A text, Excel or Parquet file.
        sheet: Which sheet, if a workbook has several tables.
        decimal: "." or ",", if the file leaves it ambiguous.
        date_order: "dmy" or "mdy", if the file leaves it ambiguous.
        missing: Codes or words that stand for a gap, such as -200 or "ND".
        categories: Columns to keep as text whatever they hold, such as codes and long IDs.
    """
    codes = [missing] if isinstance(missing, str | int | float) else missing
    spelling = Spelling(decimal, date_order, tuple(map(str, codes)))
    found = read_sheet(path, sheet)
    found.check_calculated(found.cells)
    names = [found.column(name) for name in ([categories] if isinstance(categories, str) else categories)]
    _, (typed,) = Schema.fit([found.source()], spelling, [found.cells.columns.get_loc(name) for name in names])
    frame = typed.frame.astype(dict.fromkeys(names, "category")) if names else typed.frame
    first_rows = frame.iloc[:1000].select_dtypes(float)
    for name in first_rows.columns[(abs(first_rows.to_numpy()) >= 2**53).any(axis=0)]:
        frame[name] = _exact(found.cells[name], frame[name])
    return frame.reset_index(drop=True)


def _exact(cells: pd.Series, numbers: pd.Series) -> pd.Series:
    """Long IDs, which floats would change, as whole numbers or else as text."""
    digits = cells.astype("string").str.strip().where(numbers.notna())
    if not digits.dropna().str.fullmatch(r"[0-9]+").all():
        return numbers
    whole = [None if pd.isna(own) else int(own) for own in digits]
    return pd.Series(pd.array(whole, "Int64"), cells.index) if numbers.max() < 2**63 else digits
