"""A file's cells exactly as typed, under their header."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from shift_core.data.tables import MAX_COLUMNS
from shift_core.names import unknown_name

MAX_BYTES = 500_000_000
MAX_CELLS = 50_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
# On a tie the earlier one wins: commas may be decimal marks, and spaces are rarely separators.
SEPARATORS = "\t;|, "
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SAMPLE_ROWS = 200
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)

NumberedRow = tuple[int, list[Any]]


@dataclass(frozen=True)
class Sheet:
    """`cells` is indexed by line number and has unique column names; `header` is as typed."""

    path: Path
    header: list[Any]
    cells: pd.DataFrame
    separator: str | None = None
    encoding: str = "utf-8"

    def find(self, name: str) -> str | None:
        """The column of that name, in any letter case and spacing unless that is ambiguous."""
        if name in self.cells:
            return name
        matches = [column for column in self.cells if plain_name(column) == plain_name(name)]
        if len(matches) > 1:
            raise ValueError(f"{self.path}: {name!r} could mean any of the columns {matches}.")
        return matches[0] if matches else None

    def column(self, name: str, taken: Iterable[str] = ()) -> str:
        if (found := self.find(name)) is not None:
            return found
        header = pd.Series(self.header, dtype="string").str.replace(",", ".")
        if pd.to_numeric(header, errors="coerce").notna().all():
            raise ValueError(f"{self.path} has no column {name!r}: its first row holds only numbers. Add a header row.")
        spare = self.cells.columns.difference(list(taken), sort=False)
        raise ValueError(f"{self.path}: {unknown_name('column', name, spare if len(spare) else self.cells)}")


def plain_name(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def read_sheet(path: str | os.PathLike[str], sheet: str | None = None, expected: Iterable[str] = ()) -> Sheet:
    """`expected` column names help to tell the header from a title above it."""
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(
            f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Pass arrays to the Python interface instead."
        )
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _read_parquet(path)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return Sheet(path, *_under_header(path, _workbook_rows(path, sheet), expected))
    decoded = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if decoded is None or "\0" in str(decoded):
        raise ValueError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252, nor named like an Excel or Parquet file."
        )
    text = str(decoded)
    separator = max(SEPARATORS, key=lambda candidate: _agreeing_rows(text, candidate))
    encoding = "utf-8-sig" if decoded.bom and decoded.encoding == "utf_8" else decoded.encoding
    return Sheet(path, *_under_header(path, _text_rows(text, separator, path), expected), separator, encoding)


def _check_cells(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(f"{path} exceeds the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(path)
        _check_cells(path, metadata.num_rows, metadata.num_columns)
        frame = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from error
    frame = frame.reset_index(drop=frame.index.names == [None]).rename(columns=str)
    return Sheet(path, list(frame), frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")))


def _workbook_rows(path: Path, name: str | None) -> Iterator[NumberedRow]:
    import python_calamine

    try:
        workbook = python_calamine.CalamineWorkbook.from_path(path)
        sheets = {
            own: sheet
            for own in workbook.sheet_names
            if (sheet := workbook.get_sheet_by_name(own, load_merged_cells=False)).height
        }
    except python_calamine.CalamineError as error:
        raise ValueError(f"{path} is not a readable workbook: {error}") from error
    if name is None and len(sheets) > 1:
        raise ValueError(f"{path} has several sheets: {', '.join(map(repr, sheets))}. Choose one with --sheet.")
    if name is not None and name not in sheets:
        raise unknown_name("sheet", name, sheets)
    for sheet in sheets.values() if name is None else [sheets[name]]:
        _check_cells(path, sheet.total_height, sheet.total_width)
        for number, row in enumerate(sheet.to_python(skip_empty_area=False), 1):
            yield (
                number,
                [
                    int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
                    for cell in row
                ],
            )


def _text_rows(text: str, separator: str, path: Path | None = None) -> Iterator[NumberedRow]:
    """Strict about quotes when given the `path` to blame."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator == " ", strict=bool(path)
    )
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if path:
            raise ValueError(f"{path}, line {line}: {error}. Check that line's quotes.") from error


def _agreeing_rows(text: str, separator: str) -> float:
    """How many of the first rows this separator cuts into the same number of cells."""
    widths = Counter(len(row) for _, row in islice(_text_rows(text[:4_000_000], separator), _SAMPLE_ROWS) if any(row))
    agreeing = max((count for width, count in widths.items() if width > 1), default=0)
    # A file that no separator cuts consistently has one column.
    return agreeing if agreeing > (0.9 if separator == " " else 0.3) * widths.total() else 0


def _filled(row: list[Any]) -> list[int]:
    return [position for position, cell in enumerate(row) if str(cell).strip()]


def _under_header(
    path: Path, numbered: Iterator[NumberedRow], expected: Iterable[str]
) -> tuple[list[Any], pd.DataFrame]:
    lines: list[int] = []
    rows: list[list[Any]] = []
    for line, row in numbered:
        if any(str(cell).strip() for cell in row):
            _check_cells(path, len(rows), len(row))
            lines.append(line)
            rows.append(row)
    start = _header_position(rows[:_SAMPLE_ROWS], {plain_name(name) for name in expected}) if rows else 0
    if len(rows) < start + 2:
        raise ValueError(f"{path} needs a header row and at least one row of data.")
    header, lines, rows = rows[start], lines[start + 1 :], rows[start + 1 :]
    named = _filled(header)[-1] + 1
    for line, row in zip(lines, rows, strict=True):
        if len(row) < named or any(str(cell).strip() for cell in row[len(header) :]):
            raise ValueError(
                f"{path}, line {line}: {len(row)} cells, but the header has {len(header)}. Correct or remove that line."
            )
        if len(row) != len(header):
            row[:] = (row + [""] * len(header))[: len(header)]
    first_cells = [str(row[_filled(row)[0]]).strip() for row in rows[-_SAMPLE_ROWS:]]
    if _SUMMARY.fullmatch(first_cells[-1]) and first_cells.count(first_cells[-1]) == 1:
        raise ValueError(f"{path}, line {lines[-1]}: {first_cells[-1]!r} looks like a summary row. Remove it.")

    cells = pd.DataFrame(rows, pd.Index(lines, name="line"), dtype=object)
    used = [n for n, name in enumerate(header) if str(name).strip() or any(str(cell).strip() for cell in cells[n])]
    names = pd.Index([str(header[n]).strip() or f"Unnamed: {n}" for n in used])
    if names.has_duplicates:
        raise ValueError(
            f"{path}: column {names[names.duplicated()][0]!r} appears more than once. Is the header row missing?"
        )
    return [header[n] for n in used], cells[used].set_axis(names, axis=1)


def _header_position(rows: list[list[Any]], expected: set[str]) -> int:
    """The first row that is nearly as full as the table, preferring one that names an expected column."""
    counts = [len(_filled(row)) for row in rows]
    width = max(counts[len(counts) // 2 :])
    wide = [n for n, count in enumerate(counts) if count >= max(min(2, width), width - max(1, width // 4))]
    naming = [sum(plain_name(cell) in expected for cell in rows[n]) for n in wide]
    return wide[naming.index(max(naming))]
