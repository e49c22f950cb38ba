"""Delimited text files."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from shift_core.data.reading.body import check_cells, gather, text_frame
from shift_core.data.reading.header import Header, find_header
from shift_core.data.reading.rows import Row, is_filled
from shift_core.names import column_key

# On a tie the earlier one wins: commas may be decimal marks, and spaces are rarely separators.
SEPARATORS = "\t;|, "
_NARROW_ENCODINGS, _WIDE_ENCODINGS = ["utf_8", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_HEAD_LINES, _HEAD_CHARACTERS, _MAX_HEAD_LINES = 40, 60_000, 10_000
_BLOCK_BYTES = 1 << 24


class Text(NamedTuple):
    header: Header
    cells: pd.DataFrame
    misfits: dict[int, int]
    separator: str
    encoding: str


def read_text(content: bytes, expected: Collection[str]) -> Text:
    content, encoding = _as_utf8(content)
    head: list[str] = []
    size = count = 0
    for line in _lines(content):
        head.append(line)
        if not line.startswith("#"):
            size, count = size + len(line), count + 1
        if (count >= _HEAD_LINES and size >= _HEAD_CHARACTERS) or len(head) >= _MAX_HEAD_LINES:
            break
    with _any_cell_length():
        hint = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None
        separator = hint[1] if hint and hint[1] in SEPARATORS else _separator(head, expected)
        rows = list(_rows(head, separator))[bool(hint) :]
        check_cells(1, max((len(row.cells) for row in rows), default=0))
        # R quotes its row names, unless told otherwise. Between commas, an extra cell may be a number cut in two.
        header = find_header(rows, expected, separator in "\t " or bool(rows and head[rows[-1].line - 1][:1] == '"'))
        skipped = len("".join(head[: header.start - 1]).encode())
        cells = _regular_rows(content, skipped, header, separator)
        if cells is not None:
            return Text(header, cells, {}, separator, encoding)
        body = _rows(islice(_lines(content), header.start - 1, None), separator, header.start, strict=True)
        return Text(header, *gather(body, header.cells), separator, encoding)


def _as_utf8(content: bytes) -> tuple[bytes, str]:
    encodings = _WIDE_ENCODINGS if 20 * content.count(b"\0", 0, 1000) > len(content[:1000]) else _NARROW_ENCODINGS
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False
    )
    # The readings come best first, but valid UTF-8 is always UTF-8.
    reading = min(readings, key=lambda own: "utf_8" not in own.could_be_from_charset, default=None)
    if reading is not None and "utf_8" in reading.could_be_from_charset:
        utf8, encoding = content.removeprefix(b"\xef\xbb\xbf"), "utf-8-sig" if reading.bom else "utf-8"
    elif reading is not None:
        utf8, encoding = str(reading).removeprefix("\ufeff").encode(), reading.encoding
    if reading is None or 20 * utf8.count(b"\0", 0, 1000) > len(utf8[:1000]):
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252, nor a workbook or a Parquet file.")
    # Loggers and old programs pad the end of a file with these.
    utf8 = utf8.rstrip(b"\0\x1a")
    if (first := utf8.find(b"\0")) >= 0:
        line = 1 + utf8.count(b"\n", 0, first)
        raise ValueError(f"it is not text: line {line} has a NUL byte. If the file is damaged, correct that line.")
    return utf8, encoding


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


@contextmanager
def _any_cell_length() -> Iterator[None]:
    usual = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _rows(lines: Iterable[str], separator: str, first_line: int = 1, strict: bool = False) -> Iterator[Row]:
    """Those that are not empty."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ", strict=strict)
    line = first_line
    try:
        for cells in reader:
            if any(map(is_filled, cells)):
                yield Row(line, cells)
            line = reader.line_num + first_line
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}. Check that line's quotes.") from error


def _separator(head: list[str], expected: Collection[str]) -> str:
    """The one that cuts the most rows into the same number of cells. A file that none cuts has one column."""

    def score(separator: str) -> tuple[bool, int]:
        rows = list(_rows(head, separator)) if any(separator in line for line in head) else []
        comments = next((n for n, row in enumerate(rows) if not row.is_comment), 0)
        widths = Counter(len(row.cells) for row in rows[comments:])
        width, agreeing = max(
            ((width, count) for width, count in widths.items() if width > 1), key=lambda own: own[1], default=(0, 0)
        )
        names = (
            column_key(cell)
            for row in rows[: comments + _HEAD_LINES]
            if len(row.cells) > 1
            for cell in row.cells[:50] + row.cells[-50:]
        )
        is_named = separator != " " and bool(expected) and any(name in expected for name in names)
        if separator == " ":
            # R's header is a cell short.
            agreeing *= agreeing + bool(widths[width - 1]) > 0.9 * widths.total()
        elif separator == "," and rows and all(re.fullmatch(r"\s*(-?[\d.]+(,\d+)?)?\s*", line) for line in head[1:]):
            # One column with decimal commas.
            agreeing *= "," in head[0]
        is_table = agreeing > (0 if is_named else 0.3) * widths.total()
        return is_table and is_named, agreeing * is_table

    scores = {separator: score(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][1] else "\t"


def _regular_rows(content: bytes, skipped: int, header: Header, separator: str) -> pd.DataFrame | None:
    """Arrow is several times faster than `csv`, but needs every line to be a whole row of the header's width."""
    names = list(map(str, range(len(header.cells))))
    lines = content.count(b"\n", skipped) + (not content.endswith(b"\n"))
    has_open_quote = content.find(b'"', skipped) >= 0 and content.count(b'"', skipped) % 2
    if separator == " " or has_open_quote:
        return None
    with suppress(ValueError):
        check_cells(lines, len(names))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[skipped:]),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
        if len(table) == lines:
            return text_frame(table, range(header.start, header.start + lines))
    return None
