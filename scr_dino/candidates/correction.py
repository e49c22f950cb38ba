"""Correcting a source model on the target: a small GP on its errors, whose variances a few labels can set."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from dino import variances
from dino.linalg import factorise, solve
from shift_core.data.groups import within_group_variance
from shift_core.data.rows import Rows, nested_sample
from shift_core.storage.schema import storable

MAX_ROWS = 1000
# Log variances, relative to that of the errors.
PRIOR = {
    "offset": (0.0, 1.5),
    "linear": (-3.0, 1.5),
    "smooth": (-2.5, 2.0),
    "noise": (-0.2, 0.4),
}
SLOPE_WIDTH = 0.25
LENGTH = 1.0
_ROWS_AT_ONCE = 4096


@storable("blend.correction")
@dataclass(frozen=True)
class Correction:
    """A linear function plus a Matérn expansion in `centres`. The last input is the prediction that is corrected."""

    slope: np.ndarray
    intercept: np.ndarray
    scale: np.ndarray
    centres: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def learn(cls, rows: Rows, seed: int) -> "Correction":
        """The last inputs of `rows` are the source model's predictions, and the labels are its errors."""
        rows = rows.take(nested_sample(np.ones(len(rows.y), bool), MAX_ROWS))
        outputs = rows.y.shape[1]
        centre, count = rows.x.mean(axis=0), rows.x.shape[1] - outputs
        # The inputs count alike, and together as much as the predictions.
        scale = np.r_[np.full(count, count**-0.5), np.full(outputs, outputs**-0.5)] / LENGTH
        x, predicted = (rows.x - centre) * scale, (rows.x - centre)[:, count:]
        level, size = rows.y.mean(axis=0), np.sqrt(max(rows.y.var(axis=0).mean(), 1e-12)) if len(x) > 2 else 0.5
        # A jump of several times the errors' spread is certain, and needs no prior.
        jump = level - np.clip(level, -size, size)
        errors, root = (rows.y - jump) / size, rows.weight**-0.5
        noise = np.array([rows.group[:, None] == rows.group, np.eye(len(x))]) * np.outer(root, root)
        parts = np.array([np.ones((len(x),) * 2), x[:, :count] @ x[:, :count].T, _matern(x, x), *noise])

        draws, seen = variances.prior_draws(PRIOR), np.s_[: variances.MAX_ROWS]
        within = within_group_variance(errors, rows.group)
        draws["correlation"] = variances.correlation_logits(np.exp(draws["noise"]), within, 1.0)
        problem = errors[seen], predicted[seen] / size
        ((_, probability, slope),) = variances.weigh(parts[:, seen, seen], _variances(draws), [problem], SLOPE_WIDTH)
        (offset, linear, smooth, *_) = found = _variances({name: probability @ own for name, own in draws.items()})
        solved = size * solve(factorise(np.tensordot(found, parts, 1).copy)[0], errors - slope * predicted / size)
        slopes = np.r_[linear * scale[:count, None] * x[:, :count].T @ solved, slope * np.eye(outputs)]
        return cls(slopes, jump + offset * solved.sum(axis=0) - centre @ slopes, scale, rows.x * scale, smooth * solved)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        blocks = (x[start : start + _ROWS_AT_ONCE] * self.scale for start in range(0, len(x), _ROWS_AT_ONCE))
        smooth = np.concatenate([_matern(own, self.centres) @ self.coefficients for own in blocks])
        return x @ self.slope + self.intercept + smooth


def _variances(logs: dict[str, np.ndarray]) -> np.ndarray:
    noise, common = np.exp(logs["noise"]), 1 / (1 + np.exp(-logs["correlation"]))
    parts = [np.exp(logs[name]) for name in ("offset", "linear", "smooth")]
    return np.stack([*parts, noise * common, noise * (1 - common)], axis=-1)


def _matern(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distance = np.sqrt(3) * cdist(a, b)
    return (1 + distance) * np.exp(-distance)
