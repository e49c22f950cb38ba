"""Users' files: CSV, TSV, Excel and Parquet as people really save them."""

import os

import pandas as pd

from scr_dino.reading.sheets import read_sheet
from scr_dino.reading.values import Spelling, interpret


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
