"""Choosing which rows to label next."""

import numpy as np

MAX_POOL_ROWS = 3000


def most_informative(covariance: np.ndarray, noise: np.ndarray, count: int) -> np.ndarray:
    """Greedily pick the rows whose noisy labels most reduce the summed variance of all rows."""
    covariance = covariance.copy()
    chosen: list[int] = []
    for _ in range(count):
        variance = np.maximum(covariance.diagonal(), 0) + noise
        reduction = np.einsum("ij,ij->i", covariance, covariance) / variance
        reduction[chosen] = -np.inf
        best = int(reduction.argmax())
        covariance -= np.outer(covariance[best], covariance[best] / variance[best])
        chosen.append(best)
    return np.array(chosen)
