"""Writing a sheet's rows back out as they were typed, with new columns beside them."""

import csv
import datetime
import decimal
import io
import math
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shift_core.data.files import replacing
from shift_core.data.reading.sheets import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, Sheet
from shift_core.data.schema.cells import as_arrow, matches
from shift_core.data.schema.numbers import QUANTITY

MAX_WORKBOOK_ROWS, MAX_WORKBOOK_COLUMNS, MAX_WORKBOOK_CHARACTERS = 1_048_575, 16_384, 32_767
WORKBOOK_DIGITS = 15
_CELLS_AT_ONCE = 1_000_000
_FORMULA_START = r"^\s*[=+\-@]\s*[^\s]"
_HARMLESS = rf"\s*(?:{QUANTITY}|[+\-/]+)\s*"


def check_output(output: Path, inputs: list[Path]) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input, and would be overwritten. Choose another name.")
    if not output.resolve().parent.is_dir() or output.is_dir():
        raise ValueError(f"Cannot write {output}: it is a folder, or its folder does not exist.")
    if output.suffix.lower() in set(WORKBOOK_SUFFIXES) - {".xlsx"}:
        raise ValueError(f"Cannot write {output.suffix} files. Use .xlsx, .csv, .tsv or .parquet.")


def write_rows(sheet: Sheet, added: pd.DataFrame, output: Path | None, mark: str) -> None:
    """The rows at `added`'s index. Text keeps the input's separator and decimal `mark`, and a file its encoding."""
    suffixes = ("" if number == 1 else f"_{number}" for number in count(1))
    suffix = next(suffix for suffix in suffixes if not sheet.match([name + suffix for name in added]))
    added = added.add_suffix(suffix)
    cells = sheet.cells if added.index.equals(sheet.cells.index) else sheet.cells.loc[added.index]
    header, rows = [*sheet.header, *added], pd.concat([cells, added], axis=1)
    kind = output.suffix.lower() if output else ""
    separator = "\t" if kind == ".tsv" else sheet.separator or ","
    if kind not in (*PARQUET_SUFFIXES, ".xlsx"):
        # A workbook's and a Parquet file's own numbers are written with a point.
        spelled = _spelled(added, mark if sheet.separator else ".")
        rows = pd.concat([cells, spelled], axis=1)
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        _write_text(sys.stdout, header, rows, separator)
        return
    with replacing(output) as temporary:
        if kind in PARQUET_SUFFIXES:
            _write_parquet(temporary, rows)
        elif kind == ".xlsx":
            _write_workbook(temporary, header, rows)
        else:
            with temporary.open("w", encoding=sheet.encoding, errors="backslashreplace", newline="") as file:
                _write_text(file, header, rows, separator)


def _spelled(added: pd.DataFrame, mark: str) -> pd.DataFrame:
    def spell(value: float) -> str:
        text = "" if math.isnan(value) else f"{value:.12g}"
        # 1.234 could be read back as a thousand and more.
        return (text + "0" * (text[-4:-3] == "." and "e" not in text)).replace(".", mark)

    return added.assign(**{name: column.map(spell) for name, column in added.select_dtypes(float).items()})


def _blocks(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    step = 1 + _CELLS_AT_ONCE // rows.shape[1]
    return (rows.iloc[start : start + step] for start in range(0, len(rows), step))


def _write_text(file: IO[str], header: list[Any], rows: pd.DataFrame, separator: str) -> None:
    # Before Python 3.13, csv quotes a carriage return only if its lines end in one.
    lines = SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))
    writer = csv.writer(lines, delimiter=separator, lineterminator="\r\n")
    writer.writerow(_inert(as_arrow(pd.Series(header, dtype=object))))
    for block in _blocks(rows):
        texts = _inert(pa.concat_arrays([chunk for _, column in block.items() for chunk in _as_text(column).chunks]))
        writer.writerows(texts.reshape(block.shape[::-1]).T.tolist())


def _as_text(column: pd.Series) -> Any:
    return as_arrow(column.map(str, na_action="ignore") if column.dtype == object else column)


def _inert(texts: Any) -> np.ndarray:
    """A spreadsheet would run text like =A1 or -A1 as a formula; an apostrophe keeps it text."""
    texts = texts.fill_null("")
    cells = np.array(texts, object)
    suspects = np.flatnonzero(pc.and_not(pc.match_substring_regex(texts, _FORMULA_START), _is_numeral(texts)))
    formulas = suspects[~matches(texts.take(suspects), _HARMLESS)]
    cells[formulas] = "'" + cells[formulas]
    return cells


def _is_numeral(texts: Any) -> Any:
    return pc.match_substring_regex(texts, r"^-[\d.,]+$")


def _write_parquet(path: Path, rows: pd.DataFrame) -> None:
    def fits_one_type(column: pd.Series) -> bool:
        try:
            pa.array(column)
        except (pa.ArrowException, OverflowError):
            return False
        return pd.api.types.infer_dtype(column) != "date" or len(set(map(type, column.dropna()))) == 1

    mixed = [name for name, column in rows.items() if column.dtype == object and not fits_one_type(column)]
    rows.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)


def _write_workbook(path: Path, header: list[Any], rows: pd.DataFrame) -> None:
    import xlsxwriter

    if len(rows) > MAX_WORKBOOK_ROWS or len(header) > MAX_WORKBOOK_COLUMNS:
        raise ValueError(
            f"{len(rows):,} rows by {len(header):,} columns do not fit in a workbook. Write .csv or .parquet."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        page = workbook.add_worksheet()
        formats = {
            datetime.datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            datetime.date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.time: workbook.add_format({"num_format": "hh:mm:ss"}),
            datetime.timedelta: workbook.add_format({"num_format": "[h]:mm:ss"}),
        }
        body = (row for block in _blocks(rows) for row in block.astype(object).where(block.notna(), None).to_numpy())
        for number, row in enumerate([header, *body]):
            for position, cell in enumerate(row):
                if cell is not None and _write_cell(page, number, position, cell, formats):
                    raise ValueError(
                        f"Column {header[position]!r}, {rows.index.name} {rows.index[number - 1]}, has more than the "
                        f"{MAX_WORKBOOK_CHARACTERS:,} characters that a workbook's cell holds. Write .csv or .parquet."
                    )
    path.write_bytes(content.getvalue())


def _write_cell(page: Any, row: int, column: int, cell: Any, formats: dict[type, Any]) -> int:
    """Whatever a workbook would round or cannot hold is written as text. The result is 0 unless that is too long."""
    if isinstance(cell, bool | np.bool_):
        return page.write_boolean(row, column, bool(cell))
    if isinstance(cell, float | np.floating) and math.isfinite(cell):
        return page.write_number(row, column, float(cell))
    if isinstance(cell, int | np.integer | decimal.Decimal) and sum(map(str.isdigit, str(cell))) <= WORKBOOK_DIGITS:
        return page.write_number(row, column, float(cell))
    shape = next((own for kind, own in formats.items() if isinstance(cell, kind)), None)
    if shape and getattr(cell, "tzinfo", None) is None and getattr(cell, "year", 1901) > 1900:
        return page.write_datetime(row, column, cell, shape)
    text = str(cell)
    if text.startswith("<r>") and text.endswith("</r>"):
        # xlsxwriter would copy this into the file as markup.
        return page.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    return page.write_string(row, column, text) if text else 0
