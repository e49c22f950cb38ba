"""A file as a DataFrame, for use from Python."""

import os

import pandas as pd

from shift_core.data.reading.sheets import read_sheet
from shift_core.data.reading.values import Spelling, interpret


def read_table(
    path: str | os.PathLike[str], *, sheet: str | None = None, decimal: str | None = None, date_order: str | None = None
) -> pd.DataFrame:
    """A file's table with its numbers and dates recognised, as the command line reads it.

    Args:
        path: A text, Excel or Parquet file.
        sheet: Which sheet, if a workbook has several.
        decimal: "." or ",", if the file leaves it ambiguous.
        date_order: "dmy" or "mdy", if the file leaves it ambiguous.
    """
    found = read_sheet(path, sheet)
    return interpret(found, list(found.cells), Spelling(decimal, date_order))[0].reset_index(drop=True)
