"""On a spectrum, a GP estimator hands its work to the spectral GP, and joins in only where that leaves room."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone

from dino.estimators.gaussian_process import GaussianProcessEstimator
from dino.estimators.spectral import SpectralGPRegressor
from dino.spectra.source import teaching_rows
from shift_core.data.rows import Prediction, Rows
from shift_core.data.spectra import Spectrum
from shift_core.validation.plan import SplitPlan
from shift_core.validation.stacking import blend, cross_stack, stack

MIN_LABELS = 8
# The kernel GP follows strong curves and other columns better, and precise calibrations far worse.
PRIOR_WEIGHTS = np.array([0.65, 0.35])


class SpectralRoute(GaussianProcessEstimator):
    """Without a spectrum, every step is the kernel GP's own.

    Attributes:
        spectral_: Without a spectrum, empty. Otherwise the spectral GP and perhaps the kernel GP, with weights.
    """

    spectral_: list[tuple[Any, float]]

    def _kernel_for_spectra(self) -> dict[str, Any] | None:
        """The arguments that make a copy of this estimator keep to its kernel. None if the user has chosen one."""
        raise NotImplementedError

    def _fit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        self.spectral_, arguments = [], self._kernel_for_spectra()
        enough = len(np.unique(rows.group[teaching_rows(rows)])) >= MIN_LABELS
        if arguments is None or not enough or Spectrum.find(rows.x[~rows.validation], self.encoder_) is None:
            return super()._fit(rows, plan, rng)
        parts = [self._as_part(SpectralGPRegressor())]
        held_out = [parts[0]._fit(rows, plan, rng)]
        if parts[0]._leaves_room():
            parts.append(self._as_part(clone(self).set_params(**arguments)))
            held_out.append(parts[1]._fit(rows, plan, rng))
        return self._stack(parts, held_out, plan)

    def _refit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator, retune: bool = False) -> Prediction:
        if not self.spectral_:
            return super()._refit(rows, plan, rng, retune)
        parts = [self._as_part(copy(part)) for part, _ in self.spectral_]
        return self._stack(parts, [part._refit(rows, plan, rng) for part in parts], plan)

    def _stack(self, parts: list[Any], held_out: list[Prediction], plan: SplitPlan) -> Prediction:
        residuals = np.stack([own.mean - plan.rows.y[plan.checked] for own in held_out], axis=-1)
        judged = np.nan_to_num(residuals), plan.evidence, PRIOR_WEIGHTS[: len(parts)]
        self.spectral_ = list(zip(parts, stack(*judged).tolist(), strict=True))
        by_fold = cross_stack(*judged, plan.fold_number)
        return blend([(own, by_fold[:, [number]]) for number, own in enumerate(held_out)])

    def _tune(self, rows: Rows, rng: np.random.Generator) -> None:
        return self._step(lambda part: part._tune(rows, rng)) if self.spectral_ else super()._tune(rows, rng)

    def _settle(self, rows: Rows, rng: np.random.Generator) -> None:
        return self._step(lambda part: part._settle(rows, rng)) if self.spectral_ else super()._settle(rows, rng)

    def _condition(self, rows: Rows, rng: np.random.Generator) -> None:
        return self._step(lambda part: part._condition(rows, rng)) if self.spectral_ else super()._condition(rows, rng)

    def _step(self, step: Callable[[Any], None]) -> None:
        self.spectral_ = [(copy(part), weight) for part, weight in self.spectral_]
        for part, _ in self.spectral_:
            step(part)

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        if not self.spectral_:
            return super()._predict(x, domain)
        return blend([(part._predict(x, domain), np.asarray(weight)) for part, weight in self.spectral_ if weight])

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        if not self.spectral_:
            return super()._predict_mean(x, domain)
        return np.sum([weight * part._predict_mean(x, domain) for part, weight in self.spectral_ if weight], axis=0)

    def _covariance(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        if not self.spectral_:
            return super()._covariance(x, domain)
        return np.sum([weight * part._covariance(x, domain) for part, weight in self.spectral_ if weight], axis=0)

    def _joint(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.spectral_:
            return super()._joint(x, domain)
        return max(self.spectral_, key=lambda own: own[1])[0]._joint(x, domain)

    @property
    def _needs_settled_rows(self) -> bool:
        if not self.spectral_:
            return super()._needs_settled_rows
        return any(part._needs_settled_rows for part, _ in self.spectral_)
