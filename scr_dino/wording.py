"""Numbers as a reader wants them."""

import numpy as np


def figure(value: float) -> str:
    """Four significant digits, with an exponent only for extremes."""
    is_ordinary = 1e-4 < abs(value) < 1e9
    return np.format_float_positional(value, 4, fractional=False, trim="-") if is_ordinary else f"{value:.4g}"
