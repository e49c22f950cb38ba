"""The scikit-learn face that every estimator shares."""

import os
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state

from shift_core.data.domains import TARGET, Domains
from shift_core.data.inputs import InputEncoder, Scaling, check_inputs
from shift_core.data.labels import LabelScaler, check_labels
from shift_core.data.rows import HeldOut, Prediction, Rows, is_labelled
from shift_core.storage.model_file import save_model
from shift_core.validation.calibration import Calibration


class ShiftEstimator(RegressorMixin, BaseEstimator, ABC):
    """Checks and encodes the user's data; a subclass sees only `Rows`."""

    # With metadata routing switched on, the domains arrive without a set_fit_request call.
    __metadata_request__fit: ClassVar = {"sample_domain": True}
    __metadata_request__predict: ClassVar = {"sample_domain": True}
    __metadata_request__score: ClassVar = {"sample_domain": True}

    target_domain: Any
    random_state: Any
    encoder_: InputEncoder
    scaler_: LabelScaler

    @abstractmethod
    def _fit(self, rows: Rows, rng: np.random.Generator) -> HeldOut:
        """Fit, and return the held-out predictions that calibrate the intervals."""

    @abstractmethod
    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction: ...

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return self._predict(x, domain).mean

    def _scaling(self, row_axes: int) -> tuple[Scaling, bool]:
        """How to scale the inputs, and whether to standardise the labels."""
        return "standard", True

    def _visible_labels(self, domain: np.ndarray) -> np.ndarray:
        """The rows whose labels this method may see."""
        return np.ones(len(domain), bool)

    def fit(self, X: Any, y: Any, sample_domain: Any = None, validation: Any = None) -> Self:
        """Fit on the rows of `X`.

        Args:
            X: A table with numbers, text, booleans, dates and gaps; windows `(n, time, series)`;
                or images `(n, height, width, channels)`.
            y: One or several outputs. NaN marks an unlabelled row.
            sample_domain: One label per row. Negative integers mark the target, unless
                `target_domain` names it.
            validation: A boolean mask of labelled rows that select and calibrate the model but never
                train it. By default the estimator makes its own folds.
        """
        for fitted in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, fitted)
        X = check_inputs(X)
        y = check_labels(y, len(X))
        self.domains_ = Domains.fit(sample_domain, self.target_domain, len(X))
        domain = self.domains_.encode(sample_domain, len(X))
        y[~self._visible_labels(domain)] = np.nan
        labelled = is_labelled(y)
        held = _check_validation(validation, labelled)

        scaling, standardise = self._scaling(X.ndim - 1)
        self.encoder_ = InputEncoder.fit(X, scaling, ~held)
        self.scaler_ = LabelScaler.fit(y, labelled & ~held, standardise)
        self.n_features_in_ = X.shape[1]
        if self.encoder_.table is not None and self.encoder_.table.names is not None:
            self.feature_names_in_ = np.array(self.encoder_.table.names, dtype=object)

        rows = Rows(self.encoder_.transform(X), self.scaler_.transform(y), domain, held)
        self.held_out_ = self._fit(rows, _generator(self.random_state))
        self.calibration_ = Calibration.fit(rows.y, self.held_out_)
        return self

    def predict(self, X: Any, sample_domain: Any = None, return_std: bool = False) -> Any:
        """Predict for the target domain, or for the domains in `sample_domain`.

        With `return_std`, also return the standard deviation of a new observation, noise included.
        """
        x, domain = self._encode(X, sample_domain)
        if not return_std:
            return self.scaler_.restore(self._predict_mean(x, domain))
        mean, std = self._predict(x, domain)
        return self.scaler_.restore(mean), self.scaler_.shaped(std * self.scaler_.scale)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, sample_domain: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds meant to hold the true value for a share `coverage` of target rows."""
        mean, std = self._predict(*self._encode(X, sample_domain))
        half_width = self.calibration_.multiplier(coverage) * std
        return self.scaler_.restore(mean - half_width), self.scaler_.restore(mean + half_width)

    def score(self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None) -> float:
        """R² on the labelled rows; given `sample_domain`, on those of the target alone."""
        predicted = self.predict(X, sample_domain=sample_domain)
        y = check_labels(y, len(predicted))
        scored = is_labelled(y)
        if self.domains_.targets:
            scored &= self.domains_.encode(sample_domain, len(y)) == TARGET
        if not scored.any():
            raise ValueError(
                "There is no labelled target row to score. scr_dino.target_folds makes splits that have some."
            )
        weights = None if sample_weight is None else np.asarray(sample_weight)[scored]
        return float(r2_score(y[scored], predicted[scored], sample_weight=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically, for `scr_dino.load`."""
        self._check_fitted()
        save_model(self, path)

    def _fit_as_part(self, whole: "ShiftEstimator", rows: Rows, rng: np.random.Generator) -> HeldOut:
        """Fit on rows that another estimator has already encoded."""
        self.encoder_, self.scaler_ = whole.encoder_, whole.scaler_
        return self._fit(rows, rng)

    def _encode(self, X: Any, sample_domain: Any) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        x = self.encoder_.transform(check_inputs(X), type(self).__name__)
        return x, self.domains_.encode(sample_domain, len(x))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "calibration_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


def check_counts(**counts: int | None) -> None:
    """Refuse a constructor argument that should be a positive whole number, if given."""
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int | np.integer) and count > 0):
            raise ValueError(f"{name} must be a positive whole number; got {count!r}.")


def _check_validation(validation: Any, labelled: np.ndarray) -> np.ndarray:
    held = np.zeros(len(labelled), bool) if validation is None else np.asarray(validation)
    if held.dtype != bool or held.shape != labelled.shape:
        raise ValueError(f"validation must be a boolean mask of shape {labelled.shape}; got {held.dtype} {held.shape}.")
    if not (labelled & ~held).any():
        raise ValueError("There is no labelled row that this method may train on.")
    return held & labelled


def _generator(random_state: Any) -> np.random.Generator:
    """Unlike scikit-learn, never draws from NumPy's global state."""
    if random_state is None and jax.process_count() > 1:
        raise ValueError("With several processes, give each the same data and the same random_state.")
    return np.random.default_rng(None if random_state is None else check_random_state(random_state).randint(2**31))
