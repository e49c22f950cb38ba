"""What a row of raw cells looks like. A cell is text, a workbook's own value, or None."""

import re
from typing import Any, NamedTuple

from shift_core.data.schema.cells import GAP_WORDS

_VALUE = re.compile(r"[(<>+\-−$€£¥ ]*[.,]?\d|(?:true|false|-?inf)$|[a-z]{3,9}\.? \d\d?\w*,? \d{4}", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[Any]

    @property
    def texts(self) -> list[str]:
        return ["" if cell is None else str(cell).strip() for cell in self.cells]

    @property
    def is_comment(self) -> bool:
        first = str(self.cells[0]).strip()
        return first.startswith("#") and first.lower() not in GAP_WORDS


def is_filled(cell: Any) -> bool:
    return cell is not None and (not isinstance(cell, str) or bool(cell.strip()))


def is_value(text: str) -> bool:
    """Whether it starts like a number, a date or a time."""
    return bool(_VALUE.match(text))


def is_word(text: str) -> bool:
    return text.lower() not in GAP_WORDS and not is_value(text)
