"""Padding to a few sizes, so that a new number of rows or columns reuses compiled code."""

from collections.abc import Callable

import jax
import numpy as np

from shift_core.types import PyTree

MAX_PADDED_BYTES = 2**26


def bucket(rows: int, smallest: int = 16) -> int:
    """The next power of two."""
    return max(smallest, 1 << (rows - 1).bit_length())


def pad_rows(array: np.ndarray, rows: int) -> np.ndarray:
    """Repeat the last row, which unlike zeros is always a valid input."""
    if len(array) == rows:
        return array
    return array[np.minimum(np.arange(rows), len(array) - 1)]


def column_bucket(columns: int) -> int:
    """8, 16, 32, 64 or 128, and past that the next multiple of 128."""
    return bucket(columns, 8) if columns <= 128 else -(-columns // 128) * 128


def pad_columns(array: np.ndarray, columns: int | None = None) -> np.ndarray:
    """Zeros after the last axis, up to `columns` or its `column_bucket`.

    They change no product or distance, but they do change a mean over columns.
    """
    width = array.shape[-1]
    if (columns := columns or column_bucket(width)) == width:
        return array
    padded = np.zeros((*array.shape[:-1], columns), array.dtype)
    padded[..., :width] = array
    return padded


def device_rows(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Training arrays in the device's types, padded unless they are too large to copy. Unknown labels become 0."""
    x = x if x.dtype == np.uint8 else x.astype(np.float32, copy=False)
    rows = bucket(len(x), 2048 if x.ndim == 2 else 256) if x.nbytes < MAX_PADDED_BYTES else len(x)
    return pad_rows(x, rows), pad_rows(np.nan_to_num(y).astype(np.float32), rows)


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
