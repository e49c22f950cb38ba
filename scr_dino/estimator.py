"""The estimator for those who do not want to choose a method."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from dino import DINORegressor
from scr_dino.candidates import CANDIDATES, choose_candidates
from shift_core.data.rows import HeldOut, Prediction, Rows, positions_in
from shift_core.estimator import ShiftEstimator
from shift_core.storage.schema import storable
from shift_core.validation.plan import validation_scheme
from shift_core.validation.stacking import Weights, blend, discounted_by_error, steady_weights, with_say

PULL_TO_PRIOR = 100.0
# Rows from outside the target say which candidates are good, but little about the best blend of them.
PROXY_ERROR_POWER, PROXY_PULL_PER_ROW = 4, 3.0
MIN_WEIGHT = 0.03


@storable("blend.model")
class ShiftRegressor(ShiftEstimator):
    """Validates DINO, SCR, ridge and trees the way that they will be used, and blends them.

    With a few target labels, those are held out. Otherwise whole domains are, or rows if there is
    only one domain.

    Args:
        candidates: Names from `scr_dino.candidates.CANDIDATES`; by default those that suit the data.
        time_budget: Seconds after which no further candidate starts. The first always runs.
        target_domain: The label in `sample_domain` that marks the target.
        progress: Show a progress bar.
        random_state: Seeds everything.

    Attributes:
        weights_: Each candidate's share of the blend.
        validation_: What was held out: "target labels", "domains" or "rows".
    """

    def __init__(
        self,
        *,
        candidates: Sequence[str] | None = None,
        time_budget: float | None = None,
        target_domain: Any = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.candidates = candidates
        self.time_budget = time_budget
        self.target_domain = target_domain
        self.progress = progress
        self.random_state = random_state

    def summary(self) -> pd.DataFrame:
        """Each candidate's weight, and the held-out RMSE that it was chosen on."""
        self._check_fitted()
        table = pd.DataFrame({"weight": self.weights_, "held-out RMSE": self.errors_})
        return table.sort_values("weight", ascending=False, kind="stable")

    def predict_each(self, X: Any, sample_domain: Any = None) -> dict[str, np.ndarray]:
        """Every candidate's own predictions, whatever its weight."""
        x, domain = self._encode(X, sample_domain)
        return {name: self.scaler_.restore(part._predict_mean(x, domain)) for name, part in self.parts_.items()}

    def suggest(self, X_pool: Any, n: int = 10) -> np.ndarray:
        """Positions of the `n` target rows most worth labelling, as the DINO candidate sees it."""
        x, domain = self._encode(X_pool, None)
        if not isinstance(dino := self.parts_.get("dino"), DINORegressor):
            raise ValueError("suggest needs 'dino' among the candidates.")
        return dino._suggest(x, domain, n)

    def _fit(self, rows: Rows, rng: np.random.Generator) -> HeldOut:
        parts, checks = self._fit_candidates(rows, rng)
        self.validation_ = "rows" if rows.validation.any() else validation_scheme(rows)
        shared = np.flatnonzero(np.bincount(np.concatenate([check.rows for check in checks.values()])) == len(checks))
        held_out = [_at(check, shared) for check in checks.values()]
        residuals = np.stack([own.mean - rows.y[shared] for own in held_out], axis=-1)

        prior = np.array([CANDIDATES[name].prior for name in parts])
        power, pull = 1, PULL_TO_PRIOR
        if not rows.in_target[shared].any():
            power, pull = PROXY_ERROR_POWER, pull + PROXY_PULL_PER_ROW * len(shared)
        weights = steady_weights(residuals, rng, discounted_by_error(prior, residuals, power), pull)
        weights[weights < min(MIN_WEIGHT, weights.max())] = 0
        weights /= weights.sum()
        self.weights_ = dict(zip(parts, weights.tolist(), strict=True))
        squared = np.sum((residuals * self.scaler_.scale[:, None]) ** 2, axis=(0, 1))
        errors = np.sqrt(squared / residuals[..., 0].size) if len(shared) else np.full(len(parts), np.nan)
        self.errors_ = dict(zip(parts, errors.tolist(), strict=True))
        self.parts_ = parts
        # Weights chosen on the target say nothing about source rows, which go by the prior.
        for_source = weights
        if self.validation_ == "target labels":
            informed = prior * [not name.endswith("_target") for name in parts]
            for_source = informed / informed.sum() if informed.any() else weights
        self.shares_ = [Weights(*pair) for pair in zip(weights.tolist(), for_source.tolist(), strict=True)]
        return HeldOut(shared, *blend(list(zip(held_out, weights, strict=True))))

    def _fit_candidates(
        self, rows: Rows, rng: np.random.Generator
    ) -> tuple[dict[str, ShiftEstimator], dict[str, HeldOut]]:
        if self.time_budget is not None and not self.time_budget > 0:
            raise ValueError(f"time_budget must be a positive number of seconds; got {self.time_budget!r}.")
        deadline = time.monotonic() + (self.time_budget or np.inf)
        seed = int(rng.integers(2**31))
        parts: dict[str, ShiftEstimator] = {}
        checks = {}
        for name in (bar := tqdm(choose_candidates(self.candidates, rows), leave=False, disable=not self.progress)):
            if not parts or time.monotonic() + CANDIDATES[name].least_seconds < deadline:
                bar.set_description(name)
                parts[name] = CANDIDATES[name].build()
                checks[name] = parts[name]._fit_as_part(self, rows, np.random.default_rng(seed))
        return parts, checks

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        return blend([(part._predict(x, domain), weight) for part, weight in self._consulted(domain)])

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return np.sum([weight * part._predict_mean(x, domain) for part, weight in self._consulted(domain)], axis=0)

    def _consulted(self, domain: np.ndarray) -> list[tuple[ShiftEstimator, np.ndarray]]:
        return with_say(zip(self.parts_.values(), self.shares_, strict=True), domain)


def _at(held_out: HeldOut, rows: np.ndarray) -> Prediction:
    positions = positions_in(held_out.rows, rows)
    return Prediction(held_out.mean[positions], held_out.std[positions])
