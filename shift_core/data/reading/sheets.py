"""A file's cells exactly as typed, under their header."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from shift_core.data.reading.body import check_cells, has_text, trim
from shift_core.data.reading.header import Header
from shift_core.data.reading.rows import is_filled, is_value
from shift_core.data.reading.text import read_text
from shift_core.data.schema import Source
from shift_core.names import column_key, match_columns, unknown_name

MAX_BYTES = 500_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_AXIS_NAME = re.compile(r"wave ?(length|number)|raman ?shift|^(nm|cm-1|m/z|lambda|λ)$", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """`cells` is indexed by line number and has unique column names; `header` is as typed.

    `skipped` has the lines of units and notes that were left out. `uncalculated` has, for a workbook's columns, the
    line of a formula without a value.
    """

    path: Path
    header: list[Any]
    cells: pd.DataFrame
    separator: str | None = None
    encoding: str = "utf-8"
    skipped: Sequence[int] = ()
    uncalculated: dict[str, int] = field(default_factory=dict)

    @property
    def skipped_note(self) -> str:
        return f"{self.path}: skipped units or notes on line {', '.join(map(str, self.skipped))}."

    def find(self, name: str) -> str | None:
        """The column of that name, in any letter case and spacing unless that is ambiguous."""
        return name if name in self.cells else self.match([name]).get(name)

    def match(self, names: Sequence[str]) -> dict[str, str]:
        try:
            return match_columns(names, list(self.cells))
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from error

    def column(self, name: str, taken: Iterable[str] = ()) -> str:
        if (found := self.find(name)) is None:
            raise self.lacks(name, taken)
        return found

    def lacks(self, name: str, taken: Iterable[str] = ()) -> ValueError:
        """The error for a column that is not there, with the likeliest cause."""
        leading = self.cells.iloc[:5000, :2].astype("string").fillna("")
        if any(map(_AXIS_NAME.search, leading)) or column_key(name) in set(map(column_key, leading.to_numpy().flat)):
            return ValueError(
                f"{self.path} has no column {name!r}, and looks transposed: "
                "it needs a row for each sample and a column for each band or variable."
            )
        if all(is_value(str(own)) for own in self.header if is_filled(own)):
            return ValueError(
                f"{self.path} has no column {name!r}: its first row holds only numbers. Add a header row."
            )
        spare = self.cells.columns.difference(list(taken), sort=False)
        return ValueError(f"{self.path}: {unknown_name('column', name, spare if len(spare) else self.cells)}")

    def source(self, names: Sequence[str] | None = None) -> Source:
        """The cells of those columns or of all, in that order and under those names, for a schema to read."""
        if names is None:
            return Source(self.cells, str(self.path), self.separator)
        found = self.match(names)
        for name in names:
            if name not in found:
                raise self.lacks(name, found.values())
        own = [found[name] for name in names]
        self.check_calculated(own)
        cells = self.cells if own == list(self.cells) else self.cells[own]
        return Source(cells.set_axis(names, axis=1), str(self.path), self.separator)

    def check_calculated(self, columns: Iterable[str]) -> None:
        if name := next((name for name in columns if name in self.uncalculated), None):
            raise ValueError(
                f"{self.path}, line {self.uncalculated[name]}: column {name!r} has a formula whose value was never "
                "saved. Open the workbook in a spreadsheet program and save it."
            )


def read_sheet(path: str | os.PathLike[str], sheet: str | None = None, expected: Iterable[str] = ()) -> Sheet:
    """`expected` column names help to tell the header from a title above it. The path "-" is standard input."""
    path = Path(path)
    content = _content(path)
    keys = set(map(column_key, expected))
    try:
        if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or path.suffix.lower() in PARQUET_SUFFIXES):
            return _parquet_sheet(path, content)
        if content.startswith(_WORKBOOK_SIGNATURES):
            from shift_core.data.reading.workbooks import read_workbook

            page = read_workbook(content, sheet, keys)
            return _under_header(path, page.header, page.cells, {}, page.uncalculated)
        text = read_text(content, keys)
        found = _under_header(path, text.header, text.cells, text.misfits, {})
        return replace(found, separator=text.separator, encoding=text.encoding)
    except ValueError as error:
        # The readers' messages start with "it" or with a line.
        message = str(error)
        joined = message[2:] if message.startswith("it ") else f"{',' if message.startswith('line') else ':'} {message}"
        raise ValueError(f"{path}{joined}") from error


def _content(path: Path) -> bytes:
    if str(path) == "-":
        content = sys.stdin.buffer.read(MAX_BYTES + 1)
    elif not path.exists() or path.is_dir():
        raise FileNotFoundError(f"There is no file {path}.")
    elif path.is_file():
        content = path.read_bytes() if path.stat().st_size <= MAX_BYTES else None
    else:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    if content is None or len(content) > MAX_BYTES:
        raise ValueError(
            f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Pass arrays to the Python interface instead."
        )
    return content


def _parquet_sheet(path: Path, content: bytes) -> Sheet:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        check_cells(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
        table.validate(full=True)
        # Whole numbers with gaps would pass through floats, which changes long IDs.
        gapped = {own.type for own in table.columns if pa.types.is_integer(own.type) and own.null_count}
        frame = table.to_pandas(types_mapper=lambda own: pd.ArrowDtype(own) if own in gapped else None)
    except (pa.ArrowException, OSError, KeyError, TypeError) as error:
        if isinstance(error, MemoryError):
            raise
        raise ValueError(f"it is not a readable Parquet file: {error}") from error
    if frame.empty:
        raise ValueError("it needs a header row and at least one row of data.")
    if not (frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))):
        names = [f"Unnamed: {n}" if name is None else name for n, name in enumerate(frame.index.names)]
        frame = frame.rename_axis([f"{name} (index)" if name in frame else name for name in names]).reset_index()
    frame = frame.rename(columns=str).set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
    return Sheet(path, list(frame), frame)


def _under_header(
    path: Path, header: Header, cells: pd.DataFrame, misfits: dict[int, int], uncalculated: dict[int, int]
) -> Sheet:
    cells, notes = trim(cells, misfits)
    if cells.empty:
        raise ValueError("it needs a header row and at least one row of data.")
    used = [n for n, name in enumerate(header.cells) if is_filled(name) or has_text(cells[n]).any()]
    names = {n: str(header.cells[n]).strip() if is_filled(header.cells[n]) else f"Unnamed: {n}" for n in used}
    index = pd.Index(list(names.values()))
    if index.has_duplicates:
        raise ValueError(f"column {index[index.duplicated()][0]!r} appears more than once. Is the header row missing?")
    return Sheet(
        path,
        ["" if header.cells[n] is None else header.cells[n] for n in used],
        (cells if len(used) == cells.shape[1] else cells[used]).set_axis(index, axis=1),
        skipped=[*header.units, *notes],
        uncalculated={names[n]: line for n, line in uncalculated.items() if n in names},
    )
