"""Deciding whether a column of text holds numbers, dates, times or words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shift_core.data.schema.cells import mask, matches, parts
from shift_core.data.schema.dates import DATE, MONTH_OR_QUARTER
from shift_core.data.schema.durations import DURATION
from shift_core.data.schema.numbers import KNOWN_UNIT, QUANTITY, joined_units, unit_key

MAX_INSPECTED_VALUES = 2000
# So few values, like 1, 2 and 3+, lose nothing as categories.
MAX_VALUES_OF_A_SCALE = 20
MAX_MIXED_UNITS = 4
_CHOICES = r"\d\d?(?:[,;|] ?\d\d?)*"
_SURELY_CHOICES = r".*(?:[;| ]|,.*,).*"


def kind_of_texts(columns: Sequence[Any]) -> str:
    """What most cells hold, over one column of every table. Reading the column then names any stray cell."""
    counted = pc.value_counts(pa.chunked_array([chunk for own in columns for chunk in own.chunks], pa.large_string()))
    counted = counted.filter(counted.field("values").is_valid())
    if not len(counted):
        return "empty"
    counted = counted[:: 1 + len(counted) // MAX_INSPECTED_VALUES]
    texts, counts = counted.field("values"), np.asarray(counted.field("counts"))

    def fraction(where: np.ndarray) -> float:
        return counts[where].sum() / counts.sum()

    is_date, is_duration = matches(texts, DATE), matches(texts, DURATION)
    if fraction(is_duration) > max(0.9, fraction(is_date)):
        return "duration"
    if fraction(is_date) > 0.5:
        # Many cells that are no dates, and not just a word like "unknown", show codes, versions or ranges.
        return "date" if fraction(~is_date & matches(texts, r".*\d.*")) < 0.1 or len(texts) < 4 else "text"
    if (is_date | matches(texts, MONTH_OR_QUARTER)).all():
        return "date"
    if matches(texts, _CHOICES).all() and matches(texts, _SURELY_CHOICES).any():
        return "text"
    return "number" if _are_numbers(texts, counts) else "text"


def _are_numbers(texts: Any, counts: np.ndarray) -> bool:
    found = parts(texts, QUANTITY)
    is_truth = matches(texts, "true|false")
    # Dots that group no thousands, as in an address or a version, make a word.
    is_number = (
        mask(found["digits"].is_valid()) & ~matches(texts, r"\d+\.\d\d?\..*|.*\.\d+\.\d\d?|inf[a-z].*") | is_truth
    )
    keys = unit_key(joined_units(found)).fill_null("")
    has_unit = is_number & mask(pc.not_equal(keys, ""))
    units = pd.Series(counts[has_unit]).groupby(np.asarray(keys)[has_unit]).sum()
    if is_number.all() and units.empty:
        return True
    is_uniform = is_number.all() and len(units) == 1 and matches(keys, KNOWN_UNIT)[has_unit].all()
    if len(texts) <= MAX_VALUES_OF_A_SCALE and not is_uniform:
        odd = ~is_number | has_unit
        if np.median(counts) > 1 and np.median(counts[odd]) > 1:
            return False
    is_measured = mask(pc.not_equal(found["space"], "")) | matches(texts, r".*\d[.,]\d.*") | matches(keys, KNOWN_UNIT)
    if len(units) > 1 and not (len(units) <= MAX_MIXED_UNITS and is_measured[has_unit].all()):
        # Seats like 12A, or addresses. Only the cells with the commonest ending could still be measurements.
        is_main = mask(pc.equal(keys, units.idxmax())) & (units.max() > 0.9 * units.sum())
        is_number &= ~has_unit | is_main
    is_mostly_one_word = is_number.sum() > MAX_VALUES_OF_A_SCALE and (~is_number).sum() <= 2
    return bool(counts[is_number].sum() > counts.sum() / 2 or is_mostly_one_word)
