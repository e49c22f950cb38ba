"""Numbers and lists of names as a reader wants them."""

from collections.abc import Sequence

import numpy as np

MAX_NAMES = 8


def figure(value: float) -> str:
    """Four significant digits, with an exponent only for extremes."""
    is_ordinary = 1e-4 < abs(value) < 1e9
    return np.format_float_positional(value, 4, fractional=False, trim="-") if is_ordinary else f"{value:.4g}"


def some_of(names: Sequence[str]) -> str:
    """The first and the last few of a long list, which is where a spectrum's other columns stand."""
    shown = list(map(repr, names))
    if len(shown) > MAX_NAMES:
        shown[MAX_NAMES // 2 : -MAX_NAMES // 2] = ["..."]
    return ", ".join(shown)
