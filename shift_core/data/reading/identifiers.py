"""Columns that name a row, a sample or a subject, and so must not be inputs."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from shift_core.data.columns import as_words
from shift_core.data.schema.cells import GAP_WORDS

MIN_DISTINCT_FRACTION = 0.95
MIN_GROUPS, MIN_GROUPS_WITHOUT_DIGITS = 3, 20
_COUNTER_NAME = r"index|row(?:[ _.]?names?)?|no\.?|nr\.?|#|unnamed: \d+"
_GROUP_NAME = re.compile(
    r"id|(?:subj(?:ect)?|patient|participant|sample|specimen|animal|individual|person|donor|volunteer)"
    r"[\W_]*(?:id|no|nr|num|number|name|code|)\.?",
    re.IGNORECASE,
)
_ID_NAME = re.compile(rf"(?i:(.*[\W_])?(id|uuid)|{_COUNTER_NAME}|{_GROUP_NAME.pattern})|.*[a-z](ID|Id)")


def is_identifier(name: str, columns: Iterable[pd.Series]) -> bool:
    """Named like one, and with a different whole number or word in nearly every row of each file."""
    return bool(_ID_NAME.fullmatch(name)) and all(_identifies(name, keys(column)) for column in columns)


def count_groups(name: str, columns: Iterable[pd.Series]) -> int:
    """How many subjects or samples the column names, if some have several rows. Otherwise 0."""
    if not _GROUP_NAME.fullmatch(name):
        return 0
    names = pd.concat([keys(column) for column in columns]).dropna()
    distinct = names.drop_duplicates()
    # A subject may also be mathematics, and a sample "training".
    fewest = MIN_GROUPS if distinct.str.contains(r"\d").all() else MIN_GROUPS_WITHOUT_DIGITS
    return len(distinct) if fewest <= len(distinct) < len(names) and not _are_fractions(distinct) else 0


def keys(column: pd.Series) -> pd.Series:
    """The cells as comparable names, with NA for a gap."""
    words = as_words(column)
    return words.mask(words.isin(GAP_WORDS))


def are_counted_apart(names: pd.Series, domain: np.ndarray, labels: pd.DataFrame) -> bool:
    """Whether each domain numbers its own samples from 1, so that equal numbers need not be the same sample."""
    numbers = pd.to_numeric(names.str.replace(r"^\D+", "", regex=True), errors="coerce").astype(float).groupby(domain)
    is_counted = (numbers.min() <= 1) & (numbers.nunique() == numbers.max() - numbers.min() + 1)
    if len(is_counted) < 2 or not is_counted.all():
        return False
    means = labels.iloc[:, 0].groupby([names.to_numpy(object, na_value=None), domain]).mean().unstack()
    spreads = means.std(axis=1).dropna()
    return not (len(spreads) >= MIN_GROUPS and spreads.median() < 0.1 * labels.iloc[:, 0].std())


def _identifies(name: str, names: pd.Series) -> bool:
    if _are_fractions(names.dropna()):
        return False
    if names.nunique() >= MIN_DISTINCT_FRACTION * max(1, names.count()):
        return True
    # An index that starts again wherever tables were stacked.
    steps = pd.to_numeric(names, errors="coerce").astype(float).diff()
    return name.lower().startswith(("index", "unnamed")) and bool((steps > 0).mean() > 0.9)


def _are_fractions(names: pd.Series) -> bool:
    return bool(names.str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").any())
