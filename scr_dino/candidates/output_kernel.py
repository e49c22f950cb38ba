"""Output kernel regression for images: predict how alike the label is to each known label, then find the best match.

An image changes smoothly but far from linearly with a pose or a position, so likeness to a label is easier to learn
than the label. And an unfamiliar subject weakens every likeness alike, which leaves the best match where it is, while
it would pull a direct prediction towards the mean.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from dino.features.image_blocks import image_blocks
from dino.features.kernel_inputs import KernelInputs
from scr_dino.candidates.mean_only import MeanOnlyEstimator
from shift_core.data.images import POOLED_SIDE
from shift_core.data.rows import Prediction, Rows, group_sizes, nested_sample
from shift_core.numerics import reciprocal
from shift_core.pretrained.weights import WeightsSetting
from shift_core.storage.schema import storable
from shift_core.validation.plan import SplitPlan

# Inputs have a total variance of 1, and each output a variance of 1.
INPUT_LENGTH_SCALE, LABEL_LENGTH_SCALE = 2.0, 1.4
PENALTY = 0.02
# Known labels are averaged with their likeness raised to this power, which lets the match fall between them.
SHARPNESS = 80.0
MAX_ROWS_A_SIDE, MAX_KNOWN_LABELS = 2000, 512
_ROWS_AT_ONCE = 1024


@storable("blend.output_kernel_fit")
@dataclass(frozen=True)
class Likeness:
    """Kernel ridge from the rows in `x`, which come in parts, to their likeness to each of `labels`."""

    x: list[np.ndarray]
    coefficients: np.ndarray
    labels: np.ndarray
    length_scale: float
    sharpness: float

    @classmethod
    def fit(cls, parts: list[Rows]) -> "Likeness":
        x, y = (np.concatenate([getattr(own, field) for own in parts], dtype=float) for field in ("x", "y"))
        weight = np.concatenate([own.weight / group_sizes(own.group) for own in parts])
        distinct = np.unique(y, axis=0)
        labels = distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), MAX_KNOWN_LABELS)).round().astype(int)]
        gain = reciprocal(y.std(axis=0), 1e-12) / LABEL_LENGTH_SCALE
        likeness = np.exp(-_squared_distances(y * gain, labels * gain) / 2)
        kernel = _kernel(x, x, INPUT_LENGTH_SCALE) + np.diag(PENALTY * weight.mean() / weight)
        coefficients = linalg.cho_solve(linalg.cho_factor(kernel), likeness)
        return cls([own.x for own in parts], coefficients, labels, INPUT_LENGTH_SCALE, SHARPNESS)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        kernel = _kernel(x.astype(float), np.concatenate(self.x, dtype=float), self.length_scale)
        likeness = np.maximum(kernel @ self.coefficients, 1e-12)
        weights = (likeness / likeness.max(axis=1, keepdims=True)) ** self.sharpness
        return weights @ self.labels / weights.sum(axis=1, keepdims=True)


@storable("blend.output_kernel")
class OutputKernelRegressor(MeanOnlyEstimator):
    """Uses an image's pretrained features, or its pixels if there are none. It never leaves the labels' range."""

    def __init__(
        self, *, image_weights: WeightsSetting = "auto", target_domain: Any = None, random_state: Any = None
    ) -> None:
        self.image_weights = image_weights
        self.target_domain = target_domain
        self.random_state = random_state

    def _fit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        x = rows.x[~rows.validation] if rows.validation.any() else rows.x
        images = image_blocks(x, self.encoder_, POOLED_SIDE, self.image_weights, with_pixels=False)
        self.features_ = KernelInputs.fit(x, self.encoder_, POOLED_SIDE, keep_grid=False, images=images)
        return super()._fit(rows, plan, rng)

    def _settle(self, rows: Rows, rng: np.random.Generator) -> None:
        self.source_ = self._sample(rows, rows.settled if rows.settled.any() else rows.trainable & ~rows.in_target)

    def _condition(self, rows: Rows, rng: np.random.Generator) -> None:
        if not rows.settled.any():
            self._settle(rows, rng)
        late = rows.trainable & (~rows.settled if rows.settled.any() else rows.in_target)
        self.likeness_ = Likeness.fit(self.source_ + self._sample(rows, late))

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        starts = range(0, len(x), _ROWS_AT_ONCE)
        return np.concatenate([self.likeness_(self._inputs(x[start : start + _ROWS_AT_ONCE])) for start in starts])

    def _sample(self, rows: Rows, mask: np.ndarray) -> list[Rows]:
        own = rows.take(nested_sample(mask, MAX_ROWS_A_SIDE))
        return [own._replace(x=self._inputs(own.x))] if mask.any() else []

    def _inputs(self, x: np.ndarray) -> np.ndarray:
        weight = self.features_.weight
        return (self.features_(x)[:, : len(weight)] * weight / np.sqrt(len(weight))).astype(np.float32)


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    from sklearn.metrics.pairwise import euclidean_distances

    return euclidean_distances(a, b, squared=True)


def _kernel(a: np.ndarray, b: np.ndarray, length_scale: float) -> np.ndarray:
    """Matérn 3/2, plus a constant."""
    distance = np.sqrt(3 * _squared_distances(a, b)) / length_scale
    return 1 + (1 + distance) * np.exp(-distance)
