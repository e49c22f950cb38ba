"""Dates as people write them. pandas parses them; this decides whether the day or the month comes first."""

import re

import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:,?[ T]+\d{1,2}:\d\d.*)?"
_YEAR_LAST = re.compile(rf"(\d{{1,2}})([./-]) ?(\d{{1,2}})\2 ?(?:\d{{4}}|\d\d){_TIME}")
_YEAR_FIRST = r"\d{4}([./-])\d{1,2}\1\d{1,2}"
_NAMED_MONTH = rf"(?:[a-z]+,? )?(?:\d{{1,2}}\w*[ .-]+{_MONTH}|{_MONTH} \d{{1,2}}\w*)[ ,-]+\d{{2,4}}"
_UNAMBIGUOUS = re.compile(f"(?:{_YEAR_FIRST}|{_NAMED_MONTH}){_TIME}", re.IGNORECASE)


def looks_like_date(text: str) -> bool:
    return bool(_YEAR_LAST.fullmatch(text) or _UNAMBIGUOUS.fullmatch(text))


def parse_dates(texts: list[str], order: str | None, column: str) -> dict[str, pd.Timestamp]:
    """The clock time of each text that is a date in the column's order. The rest are left out."""
    pairs = {text: (int(found[1]), int(found[3])) for text in texts if (found := _YEAR_LAST.fullmatch(text))}
    day_first = (order or _infer_order(pairs, column)) == "dmy"
    parsed = {}
    for text in filter(looks_like_date, texts):
        # pandas would quietly swap an impossible month with the day.
        if text not in pairs or pairs[text][day_first] <= 12:
            moment = pd.to_datetime(text, dayfirst=day_first and text in pairs, format="mixed", errors="coerce")
            if not pd.isna(moment):
                parsed[text] = moment.tz_localize(None)
    return parsed


def _infer_order(pairs: dict[str, tuple[int, int]], column: str) -> str:
    days_first, days_second = (sum(pair[place] > 12 for pair in pairs.values()) for place in (0, 1))
    if days_first or days_second:
        return "dmy" if days_first >= days_second else "mdy"
    for text, (first, second) in pairs.items():
        # Dates with dots are day-first wherever they are used.
        if first != second and "." not in text[:3]:
            raise ValueError(
                f"In column {column!r}, {text!r} could be day-first or month-first. Pass --date_order=dmy or mdy."
            )
    return "dmy"
