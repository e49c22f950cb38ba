"""A column of words, as one flag for each common value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from shift_core.data.columns import as_words
from shift_core.data.schema.cells import GAP_WORDS
from shift_core.storage.schema import storable

MAX_CATEGORIES = 200
# With this many values that occur once, only their words can say something about them.
MIN_SINGLE_TEXTS, MIN_SINGLE_FRACTION = 50, 0.1
# As often an answer as the lack of one, so a gap is never taken for them.
_ANSWERS = ("none", "-", "--", "–", "—")


@storable("categories")
@dataclass(frozen=True)
class Categories:
    """`levels` are words, with "" for a gap. With `ignores_zeros`, the codes 01 and 1 are the same.

    The column `is_open` if the flags leave out values that may yet tell something: rare categories, or free text.
    """

    levels: list[str]
    ignores_zeros: bool
    is_open: bool
    is_free_text: bool

    @classmethod
    def fit(cls, column: pd.Series) -> "Categories":
        """The most frequent words. One seen only once says nothing, which also silences ID columns."""
        counts = as_words(column).value_counts()
        unpadded = counts.index.map(_without_zeros)
        ignores_zeros = unpadded.is_unique
        counts = counts.set_axis(unpadded) if ignores_zeros else counts
        spelled_gaps = counts.index[counts.index.isin(GAP_WORDS) & ~counts.index.isin(_ANSWERS)]
        if len(spelled_gaps) == 1:
            counts = counts.rename({spelled_gaps[0]: ""})
        counts = counts.sort_index().sort_values(ascending=False, kind="stable")
        repeated, single = counts.index[counts > 1], counts.index[counts == 1]
        is_free_text = len(single) >= max(MIN_SINGLE_TEXTS, MIN_SINGLE_FRACTION * len(column)) and _reads_as_text(
            single
        )
        is_open = is_free_text or len(repeated) > MAX_CATEGORIES
        return cls(repeated[:MAX_CATEGORIES].tolist(), ignores_zeros, is_open, is_free_text)

    def __len__(self) -> int:
        return len(self.levels)

    def describe(self, is_scored: bool) -> str:
        if is_scored:
            return "free text, by its words" if self.is_free_text else "categories, each with its learned effect"
        if not self.levels:
            return f"not used, being text that {'tells nothing of the labels' if self.is_open else 'never repeats'}"
        return f"categories, of which the {len(self)} commonest are used" if self.is_open else "categories"

    def words(self, column: pd.Series) -> pd.Series:
        """A word like NA or None is a gap, unless training showed it to be a category."""

        def respell(word: str) -> str:
            if word in GAP_WORDS and word not in self.levels:
                return ""
            return _without_zeros(word) if self.ignores_zeros else word

        return as_words(column, respell)

    def codes(self, words: pd.Series) -> np.ndarray:
        """The position of each word's flag, or -1."""
        which, distinct = pd.factorize(words.array)
        position = {level: number for number, level in enumerate(self.levels)}
        return np.array([position.get(word, -1) for word in distinct.tolist()], int)[which]


def _reads_as_text(words: pd.Index) -> bool:
    """Phrases, names, formulas and sequences do. Serial numbers and hashes do not."""
    sample = words[:: 1 + len(words) // 200]
    return bool(np.mean(sample.str.fullmatch(r"\D{0,12}[\d\W_]*\d[a-z]?|[\da-f-]{8,}")) < 0.5)


def _without_zeros(word: str) -> str:
    return word.lstrip("0") or "0" if word.isascii() and word.isdigit() else word
