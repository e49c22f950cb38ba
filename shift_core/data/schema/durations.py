"""Times of day and durations, as seconds."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow.compute as pc

from shift_core.data.schema.cells import Cells, floats, mask, matches, parts
from shift_core.storage.schema import storable

SECONDS_PER_DAY = 86_400
# With dots it needs its seconds, or it would be a decimal number.
DURATION = (
    r"(?:[+-]?\d+ days?,? \+?|-)?"
    r"(?:\d+:[0-5]\d(?::[0-5]\d)?(?:[.,]\d+)?|\d\d?\.[0-5]\d\.[0-5]\d)(?: ?[ap]\.?m\.?)?"
)
_CLOCK = (
    r"(?:(?P<days>[+-]?\d+) days?,? ?\+?|(?P<minus>-))?(?P<hours>\d*)"
    r"(?:[:.](?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?(?:[.,](?P<fraction>\d+))?)? ?(?:(?P<half>[ap])\.?m\.?)?"
)


@storable("schema.duration")
@dataclass(frozen=True)
class DurationFormat:
    kind: ClassVar = "duration"

    def __str__(self) -> str:
        return "times, in seconds"


def read_durations(cells: Cells) -> np.ndarray:
    """A column of numbers is seconds already."""
    if cells.dtype_kind == "number":
        return cells.column.to_numpy(float, na_value=np.nan)
    if cells.dtype_kind == "duration":
        return cells.column.dt.total_seconds().to_numpy(float)
    texts = cells.texts
    seconds = np.where(matches(texts, DURATION), clock_seconds(texts), np.nan)
    cells.refuse(np.isnan(seconds) & mask(texts.is_valid()), "times")
    is_short = matches(texts, r"\d+:\d\d") & (seconds > SECONDS_PER_DAY)
    if is_short.any() and pc.any(pc.match_substring_regex(texts, r":\d\d[:.,]")).as_py():
        cells.refuse_at(
            int(np.argmax(is_short)), "holds times, but", "which could be hours or minutes. Write h:mm:ss throughout."
        )
    return seconds


def clock_seconds(texts: Any) -> np.ndarray:
    """1:30 is hours and minutes, but 1:30.5 is minutes and seconds. "" is midnight, and other text NaN."""
    found = parts(pc.replace_substring_regex(texts, r"^(\d\d?)\.(\d\d)\.(\d\d)", r"\1:\2:\3"), _CLOCK)
    days, hours, minutes, seconds, fraction = (
        floats(found[name]) for name in ("days", "hours", "minutes", "seconds", "fraction")
    )
    fraction = fraction / 10.0 ** np.minimum(np.array(pc.utf8_length(found["fraction"]), float), 300)
    half = pc.ascii_lower(found["half"])
    is_twelve_hour = mask(pc.not_equal(half, ""))
    is_valid = mask(half.is_valid()) & ~(is_twelve_hour & (hours > 12))
    hours = np.where(is_twelve_hour, hours % 12 + 12 * mask(pc.equal(half, "p")), hours)
    lacks_hours = np.isnan(seconds) & ~np.isnan(fraction)
    days, hours, minutes, seconds, fraction = np.nan_to_num([days, hours, minutes, seconds, fraction])
    total = (3600 * hours + 60 * minutes) / np.where(lacks_hours, 60, 1) + seconds + fraction
    total = SECONDS_PER_DAY * days + np.where(mask(pc.equal(found["minus"], "-")), -total, total)
    return np.where(is_valid, total, np.nan)
