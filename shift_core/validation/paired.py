"""How sure an error is, and whether two methods' errors on the same held-out rows really differ."""

from typing import NamedTuple

import numpy as np
from scipy import special

# Folds train on each other's test rows, so their errors vary by more than independent ones would.
VARIANCE_INFLATION = 1.25
SIGNIFICANCE = 0.05


class Difference(NamedTuple):
    """`sign` is -1 if the first method is clearly better, 1 if it is clearly worse, and otherwise 0."""

    change: float
    p_value: float
    sign: int


def paired_test(first: np.ndarray, second: np.ndarray, evidence: np.ndarray, cluster: np.ndarray) -> Difference:
    """A t-test over clusters on the absolute errors, which must point the same way as the change in RMSE."""
    ours, theirs = (np.average(errors**2, weights=evidence) for errors in (first, second))
    change = float(np.sqrt(ours / theirs) - 1) if theirs else np.inf if ours else 0.0
    mean, error, freedom = _clustered_mean(np.abs(first) - np.abs(second), evidence, cluster)
    p_value = float(2 * special.stdtr(freedom, -abs(mean) / error)) if freedom and error else 1.0
    return Difference(change, p_value, int(np.sign(mean)) * (p_value < SIGNIFICANCE and mean * change > 0))


def rmse_range(errors: np.ndarray, evidence: np.ndarray, cluster: np.ndarray) -> tuple[float, float, float]:
    """The RMSE, and the ends of its 95% range."""
    mean, error, freedom = _clustered_mean(errors**2, evidence, cluster)
    if not freedom or not mean:
        return np.sqrt(mean), 0.0, np.inf if mean else 0.0
    reach = special.stdtrit(freedom, 1 - SIGNIFICANCE / 2) * error / mean / 2
    return np.sqrt(mean), np.sqrt(mean) * np.exp(-reach), np.sqrt(mean) * np.exp(reach)


def _clustered_mean(values: np.ndarray, evidence: np.ndarray, cluster: np.ndarray) -> tuple[float, float, int]:
    """The weighted mean, its standard error, and that error's degrees of freedom."""
    mean = float(np.average(values, weights=evidence))
    totals = np.bincount(np.unique(cluster, return_inverse=True)[1], evidence * (values - mean)) / evidence.sum()
    freedom = len(totals) - 1
    return mean, float(np.sqrt(VARIANCE_INFLATION * np.sum(totals**2) * len(totals) / max(freedom, 1))), freedom
