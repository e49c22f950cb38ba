"""A task's rows. Domains follow skada: the target's is negative."""

from typing import NamedTuple

import numpy as np
import pandas as pd

MAX_SOURCE_ROWS = {"adapt": 2000, "generalise": 4000}
MAX_UNLABELLED_ROWS, MAX_TEST_ROWS = 500, 2000


class Split(NamedTuple):
    """`y` is NaN in the target's unlabelled rows."""

    x: pd.DataFrame
    y: np.ndarray
    sample_domain: np.ndarray
    x_test: pd.DataFrame
    y_test: np.ndarray

    def error(self, predicted: np.ndarray) -> float:
        return float(np.sqrt(np.mean((np.ravel(predicted) - self.y_test) ** 2)))

    def flagged(self) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
        """The labelled rows, their labels and the test rows, for tools that take the domain as one more column."""
        labelled, in_target = ~np.isnan(self.y), (self.sample_domain < 0).astype(int)
        return self.x.assign(_target=in_target)[labelled], self.y[labelled], self.x_test.assign(_target=in_target.max())


def adapt(x: pd.DataFrame, y: np.ndarray, is_target: np.ndarray, labels: int, seed: int) -> Split:
    """The source, `labels` labelled target rows and a third of the others without labels. The rest are the test."""
    source, target = _shuffled_sides(is_target, seed)
    source = source[: MAX_SOURCE_ROWS["adapt"]]
    shown, test = np.split(target, [labels + min((len(target) - labels) // 3, MAX_UNLABELLED_ROWS)])
    split = _take(x, y, np.r_[source, shown], np.repeat([1, -1], [len(source), len(shown)]), test)
    split.y[len(source) + labels :] = np.nan
    return split


def generalise(x: pd.DataFrame, y: np.ndarray, is_target: np.ndarray, domain: np.ndarray, seed: int) -> Split:
    """Several source domains, and no target row."""
    source, target = _shuffled_sides(is_target, seed)
    source = source[: MAX_SOURCE_ROWS["generalise"]]
    return _take(x, y, source, 1 + pd.factorize(domain[source], sort=True)[0], target)


def _shuffled_sides(is_target: np.ndarray, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    return [rng.permutation(np.flatnonzero(side)) for side in (~is_target, is_target)]


def _take(x: pd.DataFrame, y: np.ndarray, train: np.ndarray, domain: np.ndarray, test: np.ndarray) -> Split:
    test = test[:MAX_TEST_ROWS]
    x_train, x_test = (x.iloc[rows].reset_index(drop=True) for rows in (train, test))
    return Split(x_train, y[train], domain, x_test, y[test])
