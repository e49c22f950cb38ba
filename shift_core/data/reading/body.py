"""A table's rows of data, without the notes under them."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shift_core.data.reading.rows import Row, is_filled, is_value
from shift_core.data.schema.cells import MAX_COLUMNS, as_arrow, mask

MAX_CELLS = 50_000_000
MAX_CLOSING_ROWS = 30
_CELLS_AT_ONCE = 200_000
_NOTE = re.compile(
    r"[#*©`]|(?:sources?|notes?|remarks?|end of|generated|exported|created|printed)\b|.*: ", re.IGNORECASE
)
_SUMMARY = re.compile(
    r"(?:grand |sub)?(?:totals?|totale|totaal|sum|summe|gesamt|mean|average|avg|median|mittelwert|moyenne"
    r"|st(?:an)?d(?:ard)?\.? ?dev(?:iation)?\.?)(?: ?\(.*\))?:?",
    re.IGNORECASE,
)
# These also name people and places, so they count only after a row that is surely a summary.
_FURTHER_SUMMARY = re.compile(
    r"(?:sd|se|sem|std|r?sd ?%?|cv ?%?|min|max|minimum|maximum|range|count|n|var\w*|\d\d%)[.:]?", re.IGNORECASE
)


def check_cells(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(f"it exceeds the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")


def text_frame(table: pa.Table, lines: Iterable[int]) -> pd.DataFrame:
    """Arrow's strings take a fifth of the memory of Python's."""
    columns = {n: pd.arrays.ArrowStringArray(column) for n, column in enumerate(table.columns)}
    return pd.DataFrame(columns, pd.Index(lines, name="line"), copy=False)


def gather(rows: Iterable[Row], header: list[str]) -> tuple[pd.DataFrame, dict[int, int]]:
    """Rows of text of any length as a table, and the number of cells in each line that does not fit it."""
    width, named = len(header), max(n for n, name in enumerate(header) if name.strip() or not n) + 1
    lines: list[int] = []
    misfits: dict[int, int] = {}
    blocks = []
    remaining = iter(rows)
    while block := list(islice(remaining, 1 + _CELLS_AT_ONCE // width)):
        flat = []
        for row in block:
            line, cells = row
            if len(cells) != width:
                if len(cells) < named or any(map(is_filled, cells[width:])):
                    if row.is_comment and (len(cells) == 1 or cells[0].startswith("# ")):
                        continue
                    misfits[line] = len(cells)
                cells = (cells + [""] * width)[:width]
            lines.append(line)
            flat += cells
        check_cells(len(lines), width)
        blocks.append(pa.array(flat, pa.large_string()))
    texts = pa.concat_arrays(blocks)
    del blocks
    columns = [texts.take(np.arange(n, len(texts), width)) for n in range(width)]
    return text_frame(pa.table(columns, names=list(map(str, range(width)))), lines), misfits


def trim(cells: pd.DataFrame, misfits: dict[int, int]) -> tuple[pd.DataFrame, list[int]]:
    """Without empty rows and closing notes, whose lines are returned too. A summary or a broken row is refused."""
    blank = np.arange(len(cells))
    for position in range(cells.shape[1]):
        if not len(blank := blank[~has_text(cells.iloc[:, position].take(blank))]):
            break
    blank = blank[~cells.index[blank].isin(list(misfits))]
    cells = cells.drop(cells.index[blank]) if len(blank) else cells
    closing = [
        Row(line, [None if pd.isna(cell) else cell for cell in row])
        for line, row in zip(
            cells.index[-MAX_CLOSING_ROWS:], cells.iloc[-MAX_CLOSING_ROWS:, :50].to_numpy(object), strict=True
        )
    ]
    notes: list[int] = []
    while len(closing) > 1 and cells.shape[1] > 1 and _is_note(closing, misfits.get(closing[-1].line), cells):
        notes.insert(0, closing.pop().line)
    _refuse_summary(closing)
    if broken := sorted(misfits.keys() - notes):
        raise ValueError(
            f"line {broken[0]}: {misfits[broken[0]]} cells, but the header has {cells.shape[1]}. "
            "Correct or remove that line."
        )
    return cells.iloc[: -len(notes)] if notes else cells, notes


def has_text(column: pd.Series) -> np.ndarray:
    if column.dtype == object:
        return np.fromiter(map(is_filled, column), bool, len(column))
    return mask(pc.not_equal(pc.utf8_trim_whitespace(as_arrow(column)), ""))


def _is_note(closing: list[Row], misfit: int | None, cells: pd.DataFrame) -> bool:
    """Whether the last row is a remark and not a sample that has only its name."""
    row = closing[-1]
    filled = [text for text in row.texts if text]
    if not filled or is_value(filled[0]) or _SUMMARY.fullmatch(filled[0]):
        return False
    if misfit is not None and row.texts[0] and _NOTE.match(filled[0]):
        return True
    if len(filled) > 1 or any(map(is_filled, cells.loc[row.line].iloc[len(row.cells) :])):
        return False
    column = row.texts.index(filled[0])
    above = [text for own in closing[:-1] if len([*filter(None, own.texts)]) > 1 and (text := own.texts[column])]
    if _NOTE.match(filled[0]):
        return not any(map(_NOTE.match, above))
    is_set_apart = any(
        b.line > a.line + 1 for a, b in zip(closing[-4:-1], closing[-3:], strict=False) if sum(map(bool, b.texts)) == 1
    )
    is_sentence = len(filled[0].split()) > 2 + max((len(text.split()) for text in above), default=0)
    return column == 0 and (is_sentence or (" " in filled[0] and (is_set_apart or misfit == 1)))


def _refuse_summary(closing: list[Row]) -> None:
    names = [next(filter(None, row.texts), "") for row in closing]
    found = None
    for row, name in zip(reversed(closing), reversed(names), strict=True):
        if _SUMMARY.fullmatch(name) and names.count(name) == 1:
            found = row.line, name
        elif not _FURTHER_SUMMARY.fullmatch(name):
            break
    subtotals = ((row.line, name) for row, name in zip(closing, names, strict=True) if name.lower() == "subtotal")
    if found := found or next(subtotals, None):
        raise ValueError(f"line {found[0]}: {found[1]!r} looks like a summary row. Remove it.")
