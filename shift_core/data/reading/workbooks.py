"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd
import python_calamine

from shift_core.data.reading.body import check_cells
from shift_core.data.reading.header import Header, find_header, holds_values
from shift_core.data.reading.rows import Row, is_filled
from shift_core.names import column_key, unknown_name

_HEAD_ROWS = 300
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


class Page(NamedTuple):
    """`uncalculated` has, by column, the line of a formula whose value was never saved."""

    header: Header
    cells: pd.DataFrame
    uncalculated: dict[int, int]


def read_workbook(content: bytes, name: str | None, expected: Collection[str]) -> Page:
    try:
        workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if name is not None and name not in workbook.sheet_names:
            raise unknown_name("sheet", name, workbook.sheet_names)
        shown = [
            own.name
            for own in workbook.sheets_metadata
            if own.visible == python_calamine.SheetVisibleEnum.Visible
            and own.typ == python_calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = {
            own: workbook.get_sheet_by_name(own, load_merged_cells=False) for own in (shown if name is None else [name])
        }
    except python_calamine.CalamineError as error:
        raise ValueError(f"it is not a readable workbook: {error}") from error
    for sheet in sheets.values():
        check_cells(sheet.total_height, sheet.total_width)
    heads = {own: _rows(sheet, _HEAD_ROWS) for own, sheet in sheets.items() if sheet.height}
    name = _choose(heads, expected)
    header = find_header(heads[name], expected)
    rows = [row for row in _rows(sheets[name]) if row.line >= header.start]
    cells = pd.DataFrame([row.cells for row in rows], pd.Index([row.line for row in rows], name="line"), dtype=object)
    return Page(header, cells, _uncalculated(content, workbook.sheet_names.index(name), header.start))


def _choose(heads: dict[str, list[Row]], expected: Collection[str]) -> str:
    """The one sheet that has the expected columns, or that holds a table at all."""

    def merit(rows: list[Row]) -> tuple[int, bool]:
        named = (sum(column_key(text) in expected for text in row.texts) for row in rows[:50] if expected)
        return max(named, default=0), holds_values(rows)

    if not heads:
        raise ValueError("it needs a header row and at least one row of data.")
    merits = {name: merit(rows) for name, rows in heads.items()}
    best = [name for name, own in merits.items() if own == max(merits.values())]
    if len(best) > 1:
        raise ValueError(f"it has several sheets: {', '.join(map(repr, best))}. Choose one with --sheet.")
    return best[0]


def _rows(sheet: Any, most: int | None = None) -> list[Row]:
    most = None if most is None else most + sheet.start[0]
    rows = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True, empty_as_none=True)
    return [Row(line, list(map(_as_typed, row))) for line, row in enumerate(rows, 1) if any(map(is_filled, row))]


def _as_typed(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
    return cell.value if isinstance(cell, python_calamine.CellError) else cell


def _uncalculated(content: bytes, sheet: int, first_line: int) -> dict[int, int]:
    """Programs that write formulas without calculating them number their sheets' files in order."""
    found: dict[int, int] = {}
    with suppress(KeyError, zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
        for letters, line in _UNCALCULATED.findall(archive.read(f"xl/worksheets/sheet{sheet + 1}.xml")):
            if int(line) >= first_line:
                column = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
                found.setdefault(column - 1, int(line))
    return found
