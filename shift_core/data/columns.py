"""One column as numbers, days or comparable words."""

import numpy as np
import pandas as pd

from shift_core.data.schema import Schema, Source
from shift_core.data.schema.durations import SECONDS_PER_DAY
from shift_core.data.schema.numbers import NumberFormat


def as_words(column: pd.Series) -> pd.Series:
    """Cells as trimmed lower-case text, with "" for a gap. 3 and 3.0 are the same word."""
    which, distinct = pd.factorize(column.astype("string"))
    words = pd.Series([*distinct, ""], dtype="string").str.normalize("NFKC").str.strip().str.casefold()
    return words.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True).take(which).set_axis(column.index)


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
