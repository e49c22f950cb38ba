"""Finding a table's header under titles, comments and metadata, and its data under rows of units."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shift_core.data.reading.rows import Row, is_value, is_word
from shift_core.data.schema.numbers import KNOWN_UNIT
from shift_core.names import column_key

MAX_UNITS_ROWS = 2
MIN_BANDS = 4
_INSPECTED_ROWS, _INSPECTED_COLUMNS = 25, 100
# Year and Hour are names of columns, and so is "Fat %".
_UNIT = re.compile(
    rf"[(\[].*[)\]]|units?|yyyy.*|hh:mm.*|deg.*|(?!(?:year|month|week|day|hour|minute|second|count)$)(?=\S{{1,10}}$)(?:{KNOWN_UNIT})",
    re.IGNORECASE,
)


class Header(NamedTuple):
    """The header's `cells` and `line`, the lines of units under it, and the first line of data."""

    cells: list[Any]
    line: int
    units: list[int]
    start: int


def find_header(rows: Sequence[Row], expected: Collection[str], has_row_names: bool = False) -> Header:
    """`rows` are the first that are not empty, and `expected` has the keys of names that the header should hold.

    `has_row_names` allows for R's habit of giving the first column no cell in the header.
    """
    if len(rows) < 2:
        raise ValueError("it needs a header row and at least one row of data.")
    shape = _Shape(rows)
    position = shape.named(expected) if expected else None
    position = shape.likeliest(has_row_names) if position is None else position
    row = rows[position]
    below = [own for own in rows[position + 1 :] if not own.is_comment or len(own.cells) >= len(row.cells) - 1 > 0]
    units = 0
    while units < min(MAX_UNITS_ROWS, len(below) - 1) and shape.holds_units(below[units]):
        units += 1
    if not below:
        raise ValueError("it needs a header row and at least one row of data.")
    cells = _uncommented(row, shape.width)
    if has_row_names and len(cells) == shape.width - 1 > 0 and shape.starts_with_names():
        cells = ["", *cells]
    _refuse_second_header(cells, below[units:])
    return Header(cells, row.line, [own.line for own in below[:units]], below[units].line)


def holds_values(rows: Sequence[Row]) -> bool:
    """Whether these rows are a table with a column of numbers or dates, unlike a page of notes."""
    return len(rows) > 1 and (shape := _Shape(rows)).extent > 1 and bool(shape.numeric)


class _Shape:
    """What the rows of data are like, as seen in the later rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        uncommented = [row for row in rows[1:] if not row.is_comment] or rows[1:]
        cells_by_width: Counter[int] = Counter()
        for row in reversed(uncommented[len(uncommented) // 4 :]):
            cells_by_width[len(row.cells)] += len(row.cells)
        self.width = cells_by_width.most_common(1)[0][0]
        fitting = [row for row in uncommented if len(row.cells) == self.width]
        later = fitting[len(fitting) // 2 :]
        self.body = [row.texts for row in later[:: 1 + len(later) // _INSPECTED_ROWS]]
        used = [n for n in range(self.width) if any(texts[n] for texts in self.body)]
        self.used, self.extent = len(used), used[-1] + 1
        ends = (
            used
            if len(used) <= _INSPECTED_COLUMNS
            else used[: _INSPECTED_COLUMNS // 2] + used[-_INSPECTED_COLUMNS // 2 :]
        )
        self.numeric = [n for n in ends if sum(is_value(texts[n]) - is_word(texts[n]) for texts in self.body) > 0]

    def named(self, expected: Collection[str]) -> int | None:
        """The first row that has the most of these names, and about as many cells as the data."""
        best, most = None, 0.0
        for position, row in enumerate(self.rows[:-1]):
            texts = Row(row.line, _uncommented(row, self.width)).texts
            if len(texts) >= self.extent - 1 and 2 * sum(map(bool, texts)) >= self.used:
                score = self._naming_score(texts, expected, is_first=not position)
                best, most = (position, score) if score > most else (best, most)
                if best is not None and position > best + _INSPECTED_ROWS:
                    break
        return best

    def likeliest(self, has_row_names: bool) -> int:
        """The first row that is nearly as full as the data, unless a neighbour has the better claim."""
        rows = self.rows
        fullness = max(min(2, self.used), self.used - max(1, self.used // 4))

        def is_full(row: Row) -> bool:
            fits = len(row.cells) >= self.extent - has_row_names
            return fits and sum(map(bool, row.texts)) >= fullness

        first = next((n for n, row in enumerate(rows) if is_full(row) and not row.is_comment), 0)
        above = Row(0, _uncommented(rows[first - 1], self.width)).texts if first else []
        texts = rows[first].texts
        is_data = not any(is_word(texts[n]) for n in self.numeric if n < len(texts))
        is_header_above = sum(map(bool, above)) >= max(min(2, self.used), self.used / 2)
        is_units = len(above) >= self.extent and self.holds_units(rows[first])
        if is_header_above and (is_units or (is_data and self.numeric)):
            return first - 1
        if first and rows[first - 1].texts[0] == "#" and not self.numeric and len(above) == self.width:
            return first - 1
        for position in range(first + 1, len(rows) - 1):
            row, title = rows[position], rows[first].texts
            if not is_full(row) or self.holds_units(row):
                continue
            if not self._is_wordy(row.texts):
                if len(row.cells) == self.width and not any(row.texts[self.extent :] + title[self.extent :]):
                    break
                continue
            is_set_apart = row.line > rows[position - 1].line + 1
            last = max(n for n, text in enumerate(row.texts) if text)
            if is_set_apart or any(title[last + 1 :]):
                first = position
        return first

    def holds_units(self, row: Row) -> bool:
        texts = row.texts
        own = [texts[n] for n in self.numeric if n < len(texts) and texts[n]]
        words = [text for text in own if is_word(text) or re.fullmatch(r"1/\D.*", text)]
        if not words or any(is_value(text) and text not in words for text in own):
            return False
        units = [text for text in words if _UNIT.fullmatch(text)]
        return 2 * len(units) >= len(words) and not all(re.fullmatch("[A-Za-z]", text) for text in units)

    def starts_with_names(self) -> bool:
        return len({texts[0] for texts in self.body}) == len(self.body) and self.extent == self.width

    def _naming_score(self, texts: list[str], expected: Collection[str], is_first: bool) -> float:
        """The count of names, with ties going to words over numbers and to a row that fits the data."""
        named = [n for n, text in enumerate(texts) if column_key(text) in expected]
        words = sum(is_word(texts[n]) for n in self.numeric if n < len(texts))
        if self.numeric and not (words or is_first or len(named) > 1 or set(named) & set(self.numeric)):
            # A row of data whose name is the label's, as in a transposed table.
            return 0
        is_misfit = sum(map(bool, texts)) < self.used or len(texts) > self.width
        return len(named) * (1 + 0.1 * words / max(1, len(self.numeric)) - 0.01 * is_misfit)

    def _is_wordy(self, texts: list[str]) -> bool:
        return bool(self.numeric) and all(n < len(texts) and is_word(texts[n]) for n in self.numeric)


def _uncommented(row: Row, width: int) -> list[Any]:
    """NumPy and gnuplot write the header as a comment. "#" and "# of rooms" are names, though."""
    first, *rest = row.cells
    if first == "#" and len(rest) == width:
        return rest
    return [re.sub(r"^# (?!of )", "", first), *rest] if isinstance(first, str) else row.cells


def _refuse_second_header(header: list[Any], rows: Sequence[Row]) -> None:
    """A row of band numbers, wavenumbers or widths under a spectrum's wavelengths."""
    bands = [n for n, name in enumerate(header) if re.search(r"\d", str(name))]
    texts = [row.texts for row in rows[:6] if len(row.cells) >= len(header)]
    if len(bands) < MIN_BANDS or len(texts) < 3:
        return

    def numbers(row: list[str]) -> np.ndarray:
        return np.asarray(pd.to_numeric([row[n].replace(",", ".") for n in bands], errors="coerce"), float)

    first = numbers(texts[0])
    if not np.isfinite(first).all() or not ((np.diff(first) >= 0).all() or (np.diff(first) <= 0).all()):
        return
    others = np.array([numbers(row) for row in texts[1:]])
    if not np.isfinite(others).all():
        return
    with np.errstate(all="ignore"):
        is_apart = np.mean(np.abs(first - others.mean(axis=0)) > 3 * np.ptp(others, axis=0)) >= 0.8
        is_grid = [
            np.allclose(own, own[0], rtol=0.01) and own[0] != 0 for own in np.diff([first, 1 / first, others[0]])
        ]
    rest = [n for n in range(len(header)) if n not in bands and is_value(texts[1][n])]
    lacks_label = bool(rest) and not any(is_value(texts[0][n]) for n in rest) and np.ptp(first) > 0
    if is_apart and (lacks_label or (any(is_grid[:2]) and not is_grid[2])):
        raise ValueError(
            f"line {rows[0].line} looks like a second header row of band numbers, not a sample. Remove it."
        )
