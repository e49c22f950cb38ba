"""The papers' error measures, on arrays of shape `(n,)` or `(n, outputs)`."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import mean_absolute_error, mean_absolute_percentage_error, root_mean_squared_error


def _pooled(y: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The papers pool the outputs, where scikit-learn would average each one's score."""
    if y.shape != predicted.shape:
        raise ValueError(f"Labels have shape {y.shape}, but predictions have shape {predicted.shape}.")
    return y.ravel(), predicted.ravel()


def rmse(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(root_mean_squared_error(*_pooled(y, predicted)))


def mae(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(mean_absolute_error(*_pooled(y, predicted)))


def summed_mse(y: np.ndarray, predicted: np.ndarray) -> float:
    """Summed over outputs and averaged over rows, as SCR reports MPI3D."""
    return rmse(y, predicted) ** 2 * y[0].size


def summed_mae(y: np.ndarray, predicted: np.ndarray) -> float:
    return mae(y, predicted) * y[0].size


def mape(y: np.ndarray, predicted: np.ndarray) -> float:
    """In percent, over the labels that are not zero."""
    y, predicted = _pooled(y, predicted)
    return 100 * float(mean_absolute_percentage_error(y, predicted, sample_weight=y != 0)) if y.any() else np.nan


def pearson(y: np.ndarray, predicted: np.ndarray) -> float:
    """Taken as 0 when either side is constant."""
    y, predicted = _pooled(y, predicted)
    return float(np.corrcoef(y, predicted)[0, 1]) if np.ptp(y) and np.ptp(predicted) else 0.0


METRICS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "rmse": rmse,
    "mae": mae,
    "mape": mape,
    "r": pearson,
    "summed_mse": summed_mse,
    "summed_mae": summed_mae,
}


def worst_group(metric: str, y: np.ndarray, predicted: np.ndarray, group: np.ndarray) -> float:
    """The largest error of any group, or the correlation nearest to zero."""
    values = [METRICS[metric](y[group == name], predicted[group == name]) for name in np.unique(group)]
    return min(values, key=abs) if metric == "r" else max(values)
