"""A learned Box-Cox warp, under which skewed labels and counts are closer to Gaussian."""

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from shift_core.data.rows import Prediction
from shift_core.storage.schema import storable
from shift_core.types import Array, Params

PRIOR = {"power": (1.0, 0.25), "gap": (-1.0, 1.0)}
MIN_POWER, MIN_GAP = 0.05, 0.05
# The warp holds for labels up to this many ranges above those that it was learned on.
HEADROOM = 0.5
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_WEIGHTS /= _WEIGHTS.sum()


def power_and_reach(params: Params, lowest: Array) -> tuple[Any, Any]:
    """The reach runs from the warp's origin, a little under the lowest label, to the mean."""
    xp: Any = np if isinstance(params["power"], np.ndarray) else jnp
    return xp.clip(params["power"], MIN_POWER, 1), MIN_GAP + xp.exp(params["gap"]) - lowest


def box_cox(y: Array, power: Array, reach: Array) -> tuple[Any, Any]:
    """Warp standardised labels, with slope one at their mean. Also returns the log slope at each label."""
    xp: Any = np if isinstance(power, np.ndarray) else jnp
    log_ratio = xp.log1p(y / reach)
    return reach * xp.expm1(power * log_ratio) / power, (power - 1) * log_ratio


@storable("gp.label_map")
@dataclass(frozen=True)
class LabelMap:
    """From labels to the values that a GP models: standardise, then apply any `warp`, a power and a reach.

    The warp is straight outside `lowest` to `highest`, so that extrapolation does not explode.
    """

    centre: np.ndarray
    scale: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    warp: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def fit(cls, y: np.ndarray, reference: np.ndarray | None = None) -> "LabelMap":
        """Standardise as the `reference` labels ask, or not at all without any."""
        centre, scale = np.zeros(y.shape[1]), np.ones(y.shape[1])
        if reference is not None:
            centre, scale = reference.mean(axis=0), np.where(np.ptp(reference, axis=0) > 0, reference.std(axis=0), 1)
        highest = y.max(axis=0) + HEADROOM * np.ptp(y, axis=0)
        return cls(centre, scale, (y.min(axis=0) - centre) / scale, (highest - centre) / scale)

    def warped(self, params: Params) -> "LabelMap":
        return replace(self, warp=power_and_reach(params, self.lowest))

    def forward(self, y: np.ndarray) -> np.ndarray:
        standard = (y - self.centre) / self.scale
        if self.warp is None:
            return standard
        inside = np.clip(standard, self.lowest, self.highest)
        warped, log_slope = box_cox(inside, *self.warp)
        return warped + (standard - inside) * np.exp(log_slope)

    def prediction(self, mean: np.ndarray, variance: np.ndarray, typical_variance: np.ndarray) -> Prediction:
        """The label's mean and standard deviation, given the GP's Gaussian `(rows, outputs)` and `(rows,)`."""
        return Prediction(self.mean(mean, typical_variance), self.std(mean, variance))

    def mean(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * (mean if self.warp is None else self._at_nodes(mean, variance) @ _WEIGHTS)

    def std(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        if self.warp is None:
            return self.scale * np.sqrt(variance).reshape(-1, 1) * np.ones_like(mean)
        values = self._at_nodes(mean, variance)
        return self.scale * np.sqrt((values - (values @ _WEIGHTS)[..., None]) ** 2 @ _WEIGHTS)

    def _at_nodes(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Standardised labels at the quadrature's nodes, which are on the last axis."""
        assert self.warp is not None
        warped, (power, reach) = mean + _NODES[:, None, None] * np.sqrt(variance).reshape(-1, 1), self.warp
        inside = np.clip(warped, *box_cox(np.array([self.lowest, self.highest]), power, reach)[0])
        ratio = (1 + power * inside / reach) ** (1 / power)
        return (reach * (ratio - 1) + (warped - inside) * ratio ** (1 - power)).transpose(1, 2, 0)
