"""Principal components that a few wild rows do not decide."""

import numpy as np
from scipy.linalg import eigh

from shift_core.numerics import reciprocal

MAX_ROWS = 2048
WILD_DISTANCE = 4.0


def typicality(x: np.ndarray) -> np.ndarray:
    """A weight for each row: 1, but less for one that lies many times further from the median than most do."""
    squared = np.sum((x - np.median(x[:: 1 + len(x) // 128], axis=0)) ** 2, axis=1)
    limit = WILD_DISTANCE**2 * np.median(squared)
    return limit / np.maximum(squared, limit) if limit > 0 else np.ones(len(x))


def principal_axes(centred: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` orthonormal columns, by falling variance, without the directions in which nothing varies."""
    centred = centred[:: 1 + len(centred) // MAX_ROWS]
    is_wide = len(centred) < centred.shape[1]
    values, vectors = eigh(centred @ centred.T if is_wide else centred.T @ centred, driver="evd")
    kept = np.flatnonzero(values > 1e-13 * values.max(initial=0.0))[::-1][:most]
    return centred.T @ (vectors[:, kept] / np.sqrt(values[kept])) if is_wide else vectors[:, kept]


def scaled_axes(x: np.ndarray, autoscale: bool, most: int) -> tuple[np.ndarray, np.ndarray]:
    """A centre and axes that give scores of total variance 1. With `autoscale`, all columns count alike."""
    weight = typicality(x)
    centre = np.average(x, axis=0, weights=weight)
    centred = (x - centre) * np.sqrt(weight / weight.sum())[:, None]
    variance = np.sum(centred**2, axis=0)
    total = len(variance) * (variance if autoscale else np.full_like(variance, variance.mean()))
    gain = np.sqrt(reciprocal(total, floor=1e-20 * np.mean(centre**2)))
    return centre, gain[:, None] * principal_axes(centred * gain, most)
