"""One column as numbers, days or comparable words."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd

from shift_core.data.schema import Schema, Source
from shift_core.data.schema.durations import SECONDS_PER_DAY
from shift_core.data.schema.numbers import NumberFormat

_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0$", re.ASCII)


def as_words(column: pd.Series, respell: Callable[[str], str] = str) -> pd.Series:
    """Cells as trimmed lower-case text, with "" for a gap. 3 and 3.0 are the same word."""
    which, distinct = pd.factorize(column.astype("string").array)
    plain = (unicodedata.normalize("NFKC", text).strip().casefold() for text in distinct.tolist())
    words = pd.array([*(respell(_WHOLE_NUMBER.sub(r"\1", word)) for word in plain), ""], "string")
    return pd.Series(words.take(which), column.index)


def as_numbers(column: pd.Series) -> np.ndarray:
    """A column that has to be numbers, such as a label. A stray word is refused by name."""
    source = Source(column.to_frame())
    schema, (typed,) = Schema.fit([source])
    if len(schema.positions("text", "date")):
        typed = Schema.of([NumberFormat()]).read(source)
    return typed.frame.iloc[:, 0].to_numpy(float)


def as_days(dates: pd.Series) -> np.ndarray:
    """Days since 1970, for a column that the schema has read as dates."""
    return ((dates.to_numpy("datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "s")) / SECONDS_PER_DAY
