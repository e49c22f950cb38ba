"""Free text, or a category with very many values, as its learned effect on each label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from shift_core.storage.schema import storable

GRAM_LENGTHS = (3, 4)
MAX_CHARACTERS = 2000
_WORD = re.compile(r"\w(?:\S*\w)?")


@storable("text_scores")
@dataclass(frozen=True)
class TextScores:
    """A linear function of a cell's `tokens`, with a column of `weights` for each score.

    A category's one token is its value. Free text has its words and their character n-grams of `gram_lengths`,
    as a unit vector in which each is weighed by its `rarity`.
    """

    tokens: list[str]
    gram_lengths: tuple[int, ...]
    max_characters: int
    rarity: np.ndarray
    weights: np.ndarray

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    def design(self, words: pd.Series) -> sparse.csr_array:
        present, _ = token_matrix(words, self.gram_lengths, self.max_characters, self.tokens)
        return unit_rows(present, self.rarity)

    def __call__(self, words: pd.Series) -> np.ndarray:
        return self.design(words) @ self.weights

    def knows(self, words: pd.Series) -> np.ndarray:
        return np.diff(self.design(words).indptr) > 0


def token_matrix(
    words: pd.Series, gram_lengths: Sequence[int], max_characters: int, tokens: Sequence[str] | None = None
) -> tuple[sparse.csr_array, Sequence[str]]:
    """Which of the `tokens`, or of all that occur, each cell has. Each distinct word is cut into n-grams only once."""
    which, cells = pd.factorize(words)
    if not gram_lengths:
        present, tokens = _incidence([[cell] for cell in cells], tokens)
        return present[which], tokens
    in_cells, vocabulary = _incidence([_WORD.findall(cell[:max_characters]) for cell in cells], None)
    padded = [f" {word} " for word in vocabulary]
    grams = [
        [word, *(word[n : n + size] for size in gram_lengths for n in range(len(word) - size + 1))] for word in padded
    ]
    in_words, tokens = _incidence(grams, tokens)
    return (in_cells @ in_words).sign()[which], tokens


def unit_rows(present: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    weighed = present @ sparse.diags_array(rarity.astype(float))
    return sparse.csr_array(sparse.diags_array(1 / np.sqrt(np.maximum(weighed.power(2).sum(axis=1), 1e-300))) @ weighed)


def _incidence(lists: list[list[str]], known: Sequence[str] | None) -> tuple[sparse.csr_array, Sequence[str]]:
    items = pd.Index([item for own in lists for item in own], object)
    known = items.unique().tolist() if known is None else known
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    columns = pd.Index(known, object).get_indexer(items)
    found = rows[columns >= 0], columns[columns >= 0]
    return sparse.csr_array((np.ones(len(found[0])), found), (len(lists), len(known))), known
