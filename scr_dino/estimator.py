"""The estimator for those who do not want to choose a method."""

import os
import time
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from dino.features.image_blocks import pretrained_weights
from scr_dino.candidates import CANDIDATES, OTHER_PRIOR, default_candidates, look_up_candidates
from scr_dino.candidates.images import PRETRAINED, is_outclassed
from scr_dino.candidates.plain import PlainRegressor
from shift_core.data.rows import Prediction, Rows
from shift_core.estimator import ShiftEstimator
from shift_core.pretrained.weights import WeightsSetting
from shift_core.storage.schema import storable
from shift_core.validation.plan import SplitPlan
from shift_core.validation.stacking import BlendWeight, blend, contributing, cross_stack, stack


@storable("blend.model")
class ShiftRegressor(ShiftEstimator):
    """Validates a GP, ridge, trees and networks the way that they will be used, and blends them.

    Args:
        candidates: Names from `scr_dino.candidates.CANDIDATES`, and pairs of a name and any scikit-learn regressor.
            By default those that suit the data.
        time_budget: Seconds after which no further candidate starts. The first always runs.
        image_weights: Pretrained DINOv2 weights for images: a folder, a name on Hugging Face, or None for none.
            "auto" takes facebook/dinov2-small if it can be had.
        target_domain: The label in `sample_domain` that marks the target.
        progress: Show a progress bar.
        random_state: Seeds everything.

    Attributes:
        weights_: Each candidate's weight in the blend.
    """

    parts_: dict[str, ShiftEstimator]
    # Each candidate's held-out predictions, which `compare` reads. They are not saved.
    _held_out: dict[str, Prediction]

    def __init__(
        self,
        *,
        candidates: Sequence[Any] | None = None,
        time_budget: float | None = None,
        image_weights: WeightsSetting = "auto",
        target_domain: Any = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.candidates = candidates
        self.time_budget = time_budget
        self.image_weights = image_weights
        self.target_domain = target_domain
        self.progress = progress
        self.random_state = random_state

    @property
    def weights_(self) -> dict[str, float]:
        """With outputs that have different gaps, the mean over them."""
        self._check_fitted()
        each = [{name: own.target for name, own in model.blend_weights_.items()} for model in self._models]
        return pd.DataFrame(each).fillna(0).mean().to_dict()

    def summary(self) -> pd.DataFrame:
        """Each candidate's weight, and the held-out RMSE that it was chosen on; `validation_note_` says on what."""
        weights, errors = self.weights_, pd.DataFrame([model.errors_ for model in self._models])
        table = pd.DataFrame({"weight": weights, "held-out RMSE": (errors**2).mean() ** 0.5})
        return table.sort_values("weight", ascending=False, kind="stable")

    def predict_each(self, X: Any, sample_domain: Any = None) -> dict[str, np.ndarray]:
        """Every candidate's own predictions, whatever its weight."""
        x, domain = self._encode(X, sample_domain)
        names = [name for name in self.weights_ if all(name in model.parts_ for model in self._models)]
        each = {name: [model.parts_[name]._predict_mean(x, domain) for model in self._models] for name in names}
        return {name: self.scaler_.restore(np.hstack(means)) for name, means in each.items()}

    def suggest(self, X_pool: Any, n: int = 10) -> np.ndarray:
        """Positions of the `n` target rows most worth labelling, as the first GP among the candidates sees it."""
        x, domain = self._encode(X_pool, None)
        for part in self._models[0].parts_.values():
            if hasattr(part, "_suggest"):
                return part._suggest(x, domain, n)
        raise ValueError("suggest needs 'dino' among the candidates.")

    def save(self, path: str | os.PathLike[str]) -> None:
        for own in self.candidates or ():
            if not isinstance(own, str):
                raise ValueError(
                    f"This blend uses your own regressor {own[0]!r}, and a model file holds no code. "
                    "Leave that candidate out, or keep the model with pickle."
                )
        super().save(path)

    def _fit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        if self.time_budget is not None and not self.time_budget > 0:
            raise ValueError(f"time_budget must be a positive number of seconds; got {self.time_budget!r}.")
        deadline, seed = time.monotonic() + (self.time_budget or np.inf), int(rng.integers(2**31))
        names = self.candidates
        if names is None:
            has_weights = pretrained_weights(rows.x, self.encoder_, self.image_weights) is not None
            names = default_candidates(rows, plan, self.encoder_, has_weights)
        entries = look_up_candidates(names)
        self.parts_, self._held_out = {}, {}
        for name, entry in (bar := tqdm(entries.items(), leave=False, disable=not self.progress)):
            if self.candidates is None and is_outclassed(name, self._held_out, rows, plan):
                continue
            if not self.parts_ or time.monotonic() + entry.least_seconds < deadline:
                bar.set_description(name)
                part = self.parts_[name] = self._as_part(entry.build())
                if name in PRETRAINED:
                    part.image_weights = self.image_weights
                self._held_out[name] = part._fit(rows, plan, np.random.default_rng(seed))
        return self._stack(rows, plan)

    def _update(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        """Default candidates that have seen no target label become those that a new fit would choose."""
        parts = {name: self._as_part(copy(part)) for name, part in self.parts_.items()}
        if self.candidates is None and (rows.trainable & ~rows.in_target).any():
            for name, part in list(parts.items()):
                if isinstance(part, PlainRegressor) and part.base_ is not None:
                    parts[f"{part.learner}_residual"] = parts.pop(name).set_params(use="residual")
            parts = {name: part for name, part in parts.items() if name != "scr"} or parts
        self.parts_ = parts
        return super()._update(rows, plan, rng)

    def _settle(self, rows: Rows, rng: np.random.Generator) -> None:
        for part in self.parts_.values():
            part._settle(rows, rng)

    def _refit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator, retune: bool = False) -> Prediction:
        self._held_out = {name: part._refit(rows, plan, rng) for name, part in self.parts_.items()}
        return self._stack(rows, plan)

    def _stack(self, rows: Rows, plan: SplitPlan) -> Prediction:
        means = np.stack([own.mean for own in self._held_out.values()], axis=-1)
        residuals = np.clip(means, *self._bounds[..., None]) - rows.y[plan.checked, :, None]
        # A lone network may have predicted only some rows, and all are judged on the same ones.
        common = ~np.isnan(residuals).any(axis=(1, 2))
        residuals, evidence = np.nan_to_num(residuals), plan.evidence_on_target * common
        prior = np.array([CANDIDATES[name].prior if name in CANDIDATES else OTHER_PRIOR for name in self.parts_])
        weights = for_source = stack(residuals, evidence, prior)
        if plan.scheme == "target labels":
            # Weights chosen on the target say nothing about source rows, which go by the prior.
            informed = prior * [not name.endswith("_target") for name in self.parts_]
            for_source = informed / informed.sum() if informed.any() else weights
        pairs = zip(weights.tolist(), for_source.tolist(), strict=True)
        self.blend_weights_ = {name: BlendWeight(*pair) for name, pair in zip(self.parts_, pairs, strict=True)}
        judged = plan.restricted(common)
        errors = [
            judged.rmse(np.clip(own.mean[common], *self._bounds)) * self.scaler_.scale
            for own in self._held_out.values()
        ]
        self.errors_ = {name: float(np.sqrt(np.mean(own**2))) for name, own in zip(self.parts_, errors, strict=True)}
        by_fold = cross_stack(residuals, evidence, prior, plan.fold_number)
        return blend([(own, by_fold[:, [number]]) for number, own in enumerate(self._held_out.values())])

    @property
    def _needs_settled_rows(self) -> bool:
        return any(part._needs_settled_rows for part in self.parts_.values())

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        return blend([(part._predict(x, domain), weight) for part, weight in self._consulted(domain)])

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return np.sum([weight * part._predict_mean(x, domain) for part, weight in self._consulted(domain)], axis=0)

    def _consulted(self, domain: np.ndarray) -> list[tuple[ShiftEstimator, np.ndarray]]:
        return contributing(((self.parts_[name], own) for name, own in self.blend_weights_.items()), domain)
