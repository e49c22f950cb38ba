"""Numbers as people write them: decimal commas, thousands marks, currencies and percentages."""

import re

_NOISE = str.maketrans({"−": "-", **dict.fromkeys("$€£¥")})
_THOUSANDS = {mark: other + " '’\u00a0\u202f" for mark, other in (".,", ",.")}
_PATTERNS = {
    mark: re.compile(rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, group in _THOUSANDS.items()
}
_TO_PYTHON = {mark: str.maketrans({mark: ".", **dict.fromkeys(group)}) for mark, group in _THOUSANDS.items()}


def parse_number(text: str, decimal: str) -> float | None:
    """None if `text` is not a number under that decimal mark."""
    text, factor = text.translate(_NOISE).strip(), 1
    if text.startswith("(") and text.endswith(")"):
        text, factor = text[1:-1].strip(), -1
    if text.endswith("%"):
        text, factor = text[:-1].strip(), 100 * factor
    return float(text.translate(_TO_PYTHON[decimal])) / factor if _PATTERNS[decimal].fullmatch(text) else None


def marks_shown(texts: list[str]) -> tuple[set[str], str | None]:
    """The decimal marks that some text proves, and a text like 1,234 whose value depends on the mark."""
    proven, ambiguous = set(), None
    for text in texts:
        point, comma = parse_number(text, "."), parse_number(text, ",")
        if (point is None) != (comma is None):
            proven.add("." if comma is None else ",")
        elif point != comma:
            ambiguous = ambiguous or text
    return proven, ambiguous
