"""The shapes that several losses ask for. They are checked while tracing, and so cost nothing under `jit`."""

import chex

from shift_core.types import Array


def check_labelled(features: Array, labels: Array) -> None:
    """`(rows, features)`, with `(rows,)` or `(rows, outputs)`."""
    chex.assert_rank([features, labels], [2, {1, 2}])
    chex.assert_equal_shape_prefix([features, labels], 1)


def check_comparable(first: Array, second: Array) -> None:
    """Two batches `(rows, features)` of the same features."""
    chex.assert_rank([first, second], 2)
    chex.assert_equal_shape_suffix([first, second], 1)
