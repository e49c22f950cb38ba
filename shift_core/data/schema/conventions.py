"""Choosing between two ways to read a column: a decimal point or comma, and the day or the month first."""

from collections.abc import Iterable
from typing import NamedTuple


class Evidence(NamedTuple):
    """What a column's own cells say.

    `shown` is the convention that some cells prove, and `ambiguous` a cell that reads differently under each.
    `usual` is the convention to assume for that cell if nothing else tells, and `telling` whether `shown` is
    sure enough to settle other columns.
    """

    shown: str | None = None
    ambiguous: str | None = None
    usual: str | None = None
    telling: bool = True


def agreed(evidence: Iterable[Evidence]) -> str | None:
    """The convention that these columns show, if they show just one."""
    shown = {own.shown for own in evidence if own.shown and own.telling}
    return shown.pop() if len(shown) == 1 else None
