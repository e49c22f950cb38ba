"""A column of words, as one flag for each common value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from shift_core.data.columns import as_words
from shift_core.data.schema.cells import GAP_WORDS
from shift_core.storage.schema import storable

MAX_CATEGORIES = 200
# As often an answer as the lack of one, so a gap is never taken for them.
_ANSWERS = ("none", "-", "--", "–", "—")


@storable("categories")
@dataclass(frozen=True)
class Categories:
    """`levels` are words, with "" for a gap. With `ignores_zeros`, the codes 01 and 1 are the same."""

    levels: list[str]
    ignores_zeros: bool

    @classmethod
    def fit(cls, column: pd.Series) -> "Categories":
        """The most frequent words. One seen only once says nothing, which also silences ID columns."""
        counts = as_words(column).value_counts()
        unpadded = _without_zeros(counts.index.to_series())
        ignores_zeros = unpadded.is_unique
        counts = counts.set_axis(unpadded) if ignores_zeros else counts
        spelled_gaps = counts.index[counts.index.isin(GAP_WORDS) & ~counts.index.isin(_ANSWERS)]
        if len(spelled_gaps) == 1:
            counts = counts.rename({spelled_gaps[0]: ""})
        counts = counts.sort_index().sort_values(ascending=False, kind="stable")
        return cls(counts.index[counts > 1][:MAX_CATEGORIES].tolist(), ignores_zeros)

    def __len__(self) -> int:
        return len(self.levels)

    def words(self, column: pd.Series) -> pd.Series:
        """A word like NA or None is a gap, unless training showed it to be a category."""
        words = as_words(column)
        words = words.mask(words.isin(set(GAP_WORDS) - set(self.levels)), "")
        return _without_zeros(words) if self.ignores_zeros else words

    def codes(self, words: pd.Series) -> np.ndarray:
        """The position of each word's flag, or -1."""
        return pd.Index(self.levels, dtype="string").get_indexer(words)


def _without_zeros(words: pd.Series) -> pd.Series:
    return words.str.replace(r"^0+(\d+)$", r"\1", regex=True)
