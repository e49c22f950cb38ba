"""The papers' error measures, on arrays of shape `(n,)` or `(n, outputs)`."""

from collections.abc import Callable

import numpy as np


def _errors(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    if y.shape != predicted.shape:
        raise ValueError(f"Labels have shape {y.shape}, but predictions have shape {predicted.shape}.")
    return (predicted - y).reshape(len(y), -1)


def rmse(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean(_errors(y, predicted) ** 2)))


def mae(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(np.abs(_errors(y, predicted))))


def summed_mse(y: np.ndarray, predicted: np.ndarray) -> float:
    """Summed over outputs and averaged over rows, as SCR reports MPI3D."""
    return rmse(y, predicted) ** 2 * y[0].size


def summed_mae(y: np.ndarray, predicted: np.ndarray) -> float:
    return mae(y, predicted) * y[0].size


def mape(y: np.ndarray, predicted: np.ndarray) -> float:
    """In percent, over the labels that are not zero."""
    errors, labels = _errors(y, predicted).ravel(), y.ravel()
    return float(100 * np.mean(np.abs(errors[labels != 0] / labels[labels != 0])))


def pearson(y: np.ndarray, predicted: np.ndarray) -> float:
    """Taken as 0 when either side is constant."""
    _errors(y, predicted)
    return float(np.corrcoef(y.ravel(), predicted.ravel())[0, 1]) if np.ptp(y) and np.ptp(predicted) else 0.0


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
