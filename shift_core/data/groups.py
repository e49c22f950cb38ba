"""Finding the rows that depend on each other: declared groups, exact copies and replicate measurements."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from shift_core.data.rows import Rows, group_sizes, nested_sample

Pairs = tuple[np.ndarray, np.ndarray]

# Equal rows are copies only if chance would make fewer than this many of them.
MAX_CHANCE_COPIES = 0.1
MAX_COMPARED_VALUES, MAX_TELLING_COLUMNS = 4096, 64
NEIGHBOURS, PROJECTED_COLUMNS = 24, 48
# The rows whose replicates are looked for. They include every row that a split plan may test.
MAX_SEARCHED_ROWS = 2000
# Replicates are this many times closer to each other than to any other row, and their labels agree.
REPLICATE_GAP, MAX_LABEL_GAP = 4.0, 0.25
MIN_VARYING_COLUMNS = 3
_BLOCK_VALUES = 2**22


def declared_groups(groups: Any, rows: int) -> np.ndarray:
    """Codes for the user's names. A row with a gap is a group of its own."""
    if groups is None:
        return np.arange(rows)
    if isinstance(groups, str) or np.shape(groups) != (rows,):
        raise ValueError(f"groups takes one name per row, like table['subject']: expected shape ({rows},).")
    codes, names = pd.factorize(np.asarray(groups, object))
    return np.where(codes < 0, len(names) + np.arange(rows), codes)


def dependent_groups(rows: Rows, *groupings: np.ndarray, first_new: int = 0) -> np.ndarray:
    """`rows.group`, merged with any other groupings and wherever rows are copies or replicates of each other.

    The rows before `first_new` have been searched for replicates already.
    """
    flat = _compared_values(rows.x)
    codes = _row_codes(flat)
    pairs = [*map(_to_first, (rows.group, *groupings)), _copies(np.c_[codes, rows.y], flat, rows.y)]
    if rows.x.ndim == 2:
        pairs += [_copies(codes[:, None], flat, rows.y[:, :0]), _replicates(rows, first_new)]
    first, second = map(np.concatenate, zip(*pairs, strict=True))
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(flat),) * 2)
    return connected_components(links, directed=False)[1]


def without_copies(rows: Rows) -> Rows:
    """Hide each label that repeats an earlier row of its group and domain. It would pass for a noise-free replicate."""
    grouped = np.flatnonzero(group_sizes(rows.group) > 1)
    if not len(grouped):
        return rows
    own = rows.take(grouped)
    _, first = _to_first(_row_codes(np.c_[_row_codes(_compared_values(own.x)), own.y, own.domain, own.group]))
    return rows.with_labels(~np.isin(np.arange(len(rows.y)), grouped[first != np.arange(len(grouped))]))


def within_group_variance(values: np.ndarray, group: np.ndarray) -> float:
    """The pooled variance of `(rows, outputs)` about their group's mean; infinite if no group has two rows."""
    freedom = len(group) - len(np.unique(group))
    means = pd.DataFrame(values).groupby(group).transform("mean").to_numpy() if freedom else values
    return float(np.mean((values - means) ** 2, axis=1).sum() / freedom) if freedom else np.inf


def _compared_values(x: np.ndarray) -> np.ndarray:
    flat = x.reshape(len(x), -1)
    return flat[:, :: 1 + flat.shape[1] // MAX_COMPARED_VALUES]


def _row_codes(values: np.ndarray) -> np.ndarray:
    as_bytes = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}")
    return np.unique(as_bytes.ravel(), return_inverse=True)[1]


def _to_first(codes: np.ndarray) -> Pairs:
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.arange(len(codes)), first[inverse]


def _copies(key: np.ndarray, x: np.ndarray, y: np.ndarray) -> Pairs:
    """Rows with the same `key`, unless they are alike merely because their columns take few values."""
    codes = _row_codes(key)
    copies = group_sizes(codes)
    log_chance = np.full(len(codes), np.log(len(codes)))
    if copies.max() > 1:
        for column in (*x[:, :: 1 + x.shape[1] // MAX_TELLING_COLUMNS].T, *y.T):
            log_chance += np.log((np.maximum(group_sizes(column) - copies, 0) + 0.5) / len(codes))
    own, first = _to_first(codes)
    linked = (copies > 1) & (log_chance < np.log(MAX_CHANCE_COPIES))
    return own[linked], first[linked]


def _replicates(rows: Rows, first_new: int) -> Pairs:
    """A row's nearest neighbours are its replicates if they stand apart in the inputs, or alone share its label."""
    labelled = ~np.isnan(rows.y).all(axis=1)
    pool = np.flatnonzero(labelled)
    x, y = rows.x[pool], np.nan_to_num(rows.y[pool])
    labelled[:first_new] = False
    if len(pool) < 4 or not labelled.any() or np.sum(np.ptp(x, axis=0) > 0) < MIN_VARYING_COLUMNS:
        return pool[:0], pool[:0]
    sides = labelled & rows.in_target, labelled & ~rows.in_target
    searched = np.searchsorted(pool, np.concatenate([nested_sample(side, MAX_SEARCHED_ROWS) for side in sides]))
    distance, neighbour = _nearest(x, searched)
    gap = np.max(np.abs(y[neighbour] - y[searched, None]) / np.maximum(y.std(axis=0), 1e-300), axis=-1)[:, :-1]

    agreeing = np.logical_and.accumulate(gap <= MAX_LABEL_GAP, axis=1)
    # At distance zero they are equal rows, which `_copies` has judged.
    apart = agreeing & (distance[:, 1:] > REPLICATE_GAP * distance[:, :-1]) & (distance[:, :-1] > 1e-6)
    count = np.max(apart * np.arange(1, gap.shape[1] + 1), axis=1)
    same = gap == 0
    leading = np.logical_and.accumulate(same, axis=1).sum(axis=1)
    # A label that the neighbours have and at most one set of rows elsewhere, as on another instrument.
    is_own_label = (leading == same.sum(axis=1)) & (group_sizes(y[:, 0])[searched] <= 2 * (leading + 1))
    count = np.maximum(count, leading * (is_own_label & (leading < gap.shape[1])))
    row, rank = np.nonzero(np.arange(gap.shape[1]) < count[:, None])
    return pool[searched[row]], pool[neighbour[row, rank]]


def _nearest(x: np.ndarray, searched: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distances to the nearest other rows, in ascending order, and their positions."""
    if x.shape[1] > PROJECTED_COLUMNS:
        x = x @ np.random.default_rng(0).normal(0, PROJECTED_COLUMNS**-0.5, (x.shape[1], PROJECTED_COLUMNS))
    x = x - x.mean(axis=0)
    count, norms, found = min(NEIGHBOURS, len(x) - 1), np.einsum("ij,ij->i", x, x), []
    for block in np.array_split(searched, min(len(searched), 1 + len(searched) * len(x) // _BLOCK_VALUES)):
        squared = -2 * x[block] @ x.T
        squared += norms
        squared[np.arange(len(block)), block] = np.inf
        found.append(np.argpartition(squared, count - 1, axis=1)[:, :count])
    neighbour = np.concatenate(found)
    distance = np.linalg.norm(x[neighbour] - x[searched, None], axis=-1)
    order = np.argsort(distance, axis=1, kind="stable")
    return np.take_along_axis(distance, order, 1), np.take_along_axis(neighbour, order, 1)
