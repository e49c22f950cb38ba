"""Dates as people write them. pandas parses the day; this settles its order, its century and its time zone."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from shift_core.data.schema.cells import Cells, mask, parts
from shift_core.data.schema.conventions import Evidence
from shift_core.data.schema.durations import SECONDS_PER_DAY, clock_seconds
from shift_core.storage.schema import storable

# Two-digit years are placed so that the middle one is at most this far in the future.
MAX_YEARS_AHEAD = 10

_MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:[12]\d{3}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th)?"
_WHOLE_DAY = "|".join(
    [
        *(rf"\d{{4}}{mark}{_MONTH}{mark}{_DAY}" for mark in (r"\.", "/", "-")),
        *(rf"(?:{_DAY}{mark}{_MONTH}|{_MONTH}{mark}{_DAY}){mark}{_YEAR}" for mark in (r"\. ?", "/", "-")),
        rf"{_WEEKDAY}(?:{_ORDINAL}[ ./-]*{_MONTH_NAME}[ ,/-]*|{_MONTH_NAME}[ -]{_ORDINAL}[ ,-]+){_YEAR}",
        rf"\d{{4}}[ -]{_MONTH_NAME}[ -]{_DAY}",
    ]
)
_TIME = (
    r"(?:,?[ t_]+(?P<time>\d\d?(?:[:.]\d\d){0,2}(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?)"
    r" ?(?P<zone>z|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?|[a-z]{3,4}|))?"
)
DATE = rf"(?:{_WHOLE_DAY}){_TIME}"
# These are dates only if a whole column agrees: 2011-12 may be a season.
MONTH_OR_QUARTER = (
    rf"[12]\d{{3}}(?:[-/](?:0[1-9]|1[0-2])|[ -]?q[1-4]|[ -]{_MONTH_NAME})|(?:{_MONTH_NAME}[ -]|{_MONTH}/)[12]\d{{3}}"
)
_ANY_DATE = rf"(?P<day>{_WHOLE_DAY}|{MONTH_OR_QUARTER}|[12]\d{{3}}(?:0[1-9]|1[0-2])[0-3]\d){_TIME}"
_YEAR_LAST = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d+)")
_SHORT_YEAR = re.compile(r"(?!\d{4})(.*\D)(\d\d)")
_OFFSET = re.compile(r"(?:utc|gmt)?([+-]\d\d):?(\d\d)?")


@storable("schema.date")
@dataclass(frozen=True)
class DateFormat:
    """`order` is that of dates written with `mark`. Two-digit years lie in the century from `first_year`.

    A time in one of `zones` keeps its clock time. One in another zone is converted to the first of them.
    """

    kind: ClassVar = "date"
    first_year: int
    order: str | None = None
    mark: str | None = None
    zones: tuple[str, ...] = ()

    def remembered(self, ambiguous: str) -> str | None:
        return self.order if self.mark and self.mark in ambiguous else None

    def __str__(self) -> str:
        order = {None: "", "dmy": ", day first", "mdy": ", month first"}[self.order]
        return f"dates{order}{f', in time zone {self.zones[0]}' if self.zones else ''}"


class Dates:
    """A column's cells as dates, short of knowing whether the day or the month comes first."""

    options = ("dmy", "mdy")

    def __init__(self, cells: Cells) -> None:
        self.cells = cells

    @cached_property
    def evidence(self) -> Evidence:
        days_first, days_second = (sum(int(found[place]) > 12 for found in self._year_last) for place in (1, 3))
        shown = "mdy" if days_second > days_first else "dmy" if days_first else None
        # Dates with dots are day-first wherever they are used.
        return Evidence(shown, self.ambiguous, "dmy" if "." in (self.ambiguous or "") else None)

    @cached_property
    def ambiguous(self) -> str | None:
        pairs = ((found[0], int(found[1]), int(found[3])) for found in self._year_last)
        return next((text for text, first, second in pairs if first != second and max(first, second) <= 12), None)

    @property
    def mark(self) -> str | None:
        return self._year_last[0][2] if self._year_last else None

    def years(self) -> set[int]:
        """As written, so those below 100 lack their century."""
        if self.cells.dtype_kind == "date":
            return set(self.cells.column.dt.year.dropna().astype(int).unique().tolist())
        found = (_SHORT_YEAR.fullmatch(day) or re.search(r"()(\d{4})", day) for day in self._days)
        return {int(own[2]) for own in found if own}

    def zones(self) -> list[str]:
        """The commonest first."""
        zone = self.cells.column.dt.tz if self.cells.dtype_kind == "date" else None
        if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
            return [name]
        minutes = pd.Series(self._offsets).dropna().astype(int).sort_values().value_counts().index
        return [f"{'-' if own < 0 else '+'}{abs(own) // 60:02}:{abs(own) % 60:02}" for own in minutes]

    def read(self, saved: DateFormat, order: str | None) -> np.ndarray:
        clock = self._clock(saved.first_year, order)
        offsets = self._offsets
        if not saved.zones or np.isnan(offsets).all():
            return clock
        moments = pd.DatetimeIndex(clock - _milliseconds(60 * offsets)).tz_localize("UTC")
        local = [moments.tz_convert(zone).tz_localize(None).to_numpy("datetime64[ms]") for zone in saved.zones]
        return np.where(np.isnan(offsets) | (clock == local).any(axis=0), clock, local[0])

    def _clock(self, first_year: int, order: str | None) -> np.ndarray:
        if self.cells.dtype_kind == "date":
            return self.cells.column.dt.tz_localize(None).to_numpy("datetime64[ms]")
        spelled = pd.Index([*(_unambiguous(day, first_year, order) for day in self._days), None], object)
        days = pd.to_datetime(spelled, format="mixed", errors="coerce").to_numpy("datetime64[ms]")
        which = pc.index_in(self._parts["day"], pc.unique(self._parts["day"]).drop_null()).fill_null(-1)
        seconds = clock_seconds(self._parts["time"])
        clock = days[np.asarray(which)] + _milliseconds(np.where(seconds <= SECONDS_PER_DAY, seconds, np.nan))
        self.cells.refuse(np.isnat(clock) & mask(self.cells.texts.is_valid()), "dates")
        return clock

    @cached_property
    def _offsets(self) -> np.ndarray:
        """Minutes ahead of UTC, or NaN."""
        column = self.cells.column
        if self.cells.dtype_kind == "date":
            if column.dt.tz is None:
                return np.full(len(column), np.nan)
            return ((column.dt.tz_localize(None) - column.dt.tz_convert(None)) / pd.Timedelta(minutes=1)).to_numpy()
        which, zones = pd.factorize(pc.ascii_lower(self._parts["zone"]).to_pandas())
        return np.array([*map(_minutes_ahead, zones), np.nan])[which]

    @cached_property
    def _parts(self) -> dict[str, Any]:
        return parts(self.cells.texts, _ANY_DATE)

    @cached_property
    def _days(self) -> list[str]:
        return [] if self.cells.dtype_kind == "date" else pc.unique(self._parts["day"]).drop_null().to_pylist()

    @cached_property
    def _year_last(self) -> list[re.Match[str]]:
        return [found for day in self._days if (found := _YEAR_LAST.fullmatch(day))]


def first_year_for(years: Sequence[int]) -> int:
    """The start of a hundred years that has these in its middle."""
    if whole := [year for year in years if year >= 100]:
        return int(np.median(whole)) - 50
    latest = datetime.date.today().year + MAX_YEARS_AHEAD
    if not years:
        return latest - 99
    # The century turns in the longest stretch of years that does not occur.
    ordered = np.sort(years)
    earliest = ordered[np.argmax(np.diff(ordered, prepend=ordered[-1] - 100))]
    middle = earliest + int(np.max((ordered - earliest) % 100) + 1) // 2
    return int(latest - (latest - middle) % 100 - 50)


def _unambiguous(day: str, first_year: int, order: str | None) -> str | None:
    if quarter := re.fullmatch(r"(\d{4})[ -]?[qQ](\d)", day):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}"
    if short := _SHORT_YEAR.fullmatch(day):
        day = f"{short[1]}{first_year + (int(short[2]) - first_year) % 100}"
    if not (found := _YEAR_LAST.fullmatch(day)):
        return day
    month, of_month = (found[1], found[3]) if order == "mdy" else (found[3], found[1])
    # pandas would quietly swap an impossible month with the day.
    return f"{found[4]}-{month:0>2}-{of_month:0>2}" if int(month) <= 12 else None


def _minutes_ahead(zone: str) -> float:
    if found := _OFFSET.fullmatch(zone):
        minutes = 60 * abs(int(found[1])) + int(found[2] or 0)
        return np.nan if minutes >= 24 * 60 else -minutes if found[1][0] == "-" else minutes
    return 0 if zone in ("z", "utc", "gmt") else np.nan


def _milliseconds(seconds: np.ndarray) -> np.ndarray:
    return np.round(1000 * seconds).astype("timedelta64[ms]")
