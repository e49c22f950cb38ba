"""Writing a sheet's rows back out as they were typed, with new columns beside them."""

import csv
import io
import re
import sys
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from shift_core.data.files import replacing
from shift_core.data.reading.sheets import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, Sheet

MAX_WORKBOOK_ROWS, MAX_WORKBOOK_COLUMNS = 1_048_575, 16_384
_FORMULA = re.compile(r"\s*(=.|[+\-@].*[(|!])", re.DOTALL)


def check_output(output: Path, inputs: list[Path]) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input, and would be overwritten. Choose another name.")
    if not output.resolve().parent.is_dir() or output.is_dir():
        raise ValueError(f"Cannot write {output}: it is a folder, or its folder does not exist.")
    if output.suffix.lower() in set(WORKBOOK_SUFFIXES) - {".xlsx"}:
        raise ValueError(f"Cannot write {output.suffix} files. Use .xlsx, .csv, .tsv or .parquet.")


def write_rows(sheet: Sheet, added: pd.DataFrame, output: Path | None, decimal: str) -> None:
    """The rows at `added`'s index. Text output keeps the input's separator, decimal mark and encoding."""
    suffixes = ("" if number == 1 else f"_{number}" for number in count(1))
    suffix = next(suffix for suffix in suffixes if not any(sheet.find(name + suffix) for name in added))
    added = added.add_suffix(suffix)
    cells, header = sheet.cells.loc[added.index], [*sheet.header, *added]
    kind = output.suffix.lower() if output else ""
    separator = "\t" if kind == ".tsv" else sheet.separator or ","
    if output is None:
        sys.stdout.write(_as_text(header, cells, added, separator, decimal))
        return
    with replacing(output) as temporary:
        if kind in PARQUET_SUFFIXES:
            mixed = [name for name, column in cells.items() if pd.api.types.infer_dtype(column).startswith("mixed")]
            cells.astype(dict.fromkeys(mixed, "string")).join(added).to_parquet(temporary, index=False)
        elif kind == ".xlsx":
            _write_workbook(temporary, header, cells.join(added))
        else:
            encoding = "utf-8" if sheet.encoding == "ascii" else sheet.encoding
            temporary.write_bytes(_as_text(header, cells, added, separator, decimal).encode(encoding))


def _as_text(header: list[Any], cells: pd.DataFrame, added: pd.DataFrame, separator: str, decimal: str) -> str:
    def inert(cell: Any) -> Any:
        """A spreadsheet would run such text as a formula; an apostrophe keeps it text."""
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    numbers = added.map(lambda value: f"{value:.10g}".replace(".", decimal))
    rows = cells.astype(object).where(cells.notna(), "").map(inert).join(numbers)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(
        [list(map(inert, header)), *rows.to_numpy().tolist()]
    )
    return text.getvalue()


def _write_workbook(path: Path, header: list[Any], rows: pd.DataFrame) -> None:
    import xlsxwriter

    if len(rows) > MAX_WORKBOOK_ROWS or len(header) > MAX_WORKBOOK_COLUMNS:
        raise ValueError(
            f"{len(rows):,} rows by {len(header):,} columns do not fit in a workbook. Write .csv or .parquet."
        )
    options = {
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "remove_timezone": True,
        "nan_inf_to_errors": True,
        "in_memory": True,
    }
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, options) as workbook:
        page = workbook.add_worksheet()
        page.add_write_handler(str, lambda own, *cell: own.write_string(*cell) if cell[2] else 0)
        for number, row in enumerate([header, *rows.astype(object).where(rows.notna(), None).to_numpy().tolist()]):
            page.write_row(number, 0, row)
    path.write_bytes(content.getvalue())
