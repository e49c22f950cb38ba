"""Padding to a few sizes, so that a new row count reuses compiled code."""

from collections.abc import Callable

import jax
import numpy as np

from shift_core.types import PyTree


def bucket(rows: int, smallest: int = 16) -> int:
    """The next power of two."""
    return max(smallest, 1 << (rows - 1).bit_length())


def pad_rows(array: np.ndarray, rows: int) -> np.ndarray:
    """Repeat the last row, which unlike zeros is always a valid input."""
    if len(array) == rows:
        return array
    return array[np.minimum(np.arange(rows), len(array) - 1)]


def take_rows(tree: PyTree, rows: np.ndarray | slice) -> PyTree:
    return jax.tree.map(lambda array: array[rows], tree)


def count_rows(tree: PyTree) -> int:
    return len(jax.tree.leaves(tree)[0])


def padded_block(tree: PyTree, start: int, size: int) -> PyTree:
    """Rows `start` to `start + size` of every array, padded where they run out."""
    return jax.tree.map(lambda array: pad_rows(array[start : start + size], size), tree)


def block_size(rows: int, largest: int) -> int:
    """One of three sizes: a single row, a few, or `largest`."""
    return 1 if rows == 1 else min(64, largest) if rows <= 128 else largest


def map_blocks(function: Callable[[PyTree], PyTree], tree: PyTree, largest: int) -> PyTree:
    """Apply a compiled row-wise function to blocks of rows and join the results on the host."""
    rows = count_rows(tree)
    size = block_size(rows, largest)
    parts = [jax.tree.map(np.asarray, function(padded_block(tree, start, size))) for start in range(0, rows, size)]
    return jax.tree.map(lambda *blocks: np.concatenate(blocks)[:rows], *parts)
