"""The scikit-learn face that every estimator shares."""

import os
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from shift_core.data.domains import TARGET
from shift_core.data.inputs import check_inputs
from shift_core.data.labels import check_labels, check_same_order
from shift_core.data.rows import Prediction
from shift_core.data.training_data import new_target_rows, screen_labels
from shift_core.diagnostics import Diagnostics
from shift_core.flow import FittingFlow
from shift_core.storage.model_file import save_model
from shift_core.validation.widening import added_variance, unfamiliarity


class ShiftEstimator(Diagnostics, RegressorMixin, FittingFlow):
    """Checks and encodes the user's data, plans the splits and calibrates; a subclass sees only `Rows`.

    Attributes:
        validation_: What was held out: "target labels", "domains", "later rows" or "rows".
        validation_note_: The same as a sentence, with the number of independent labels.
        held_out_rmse_: The error on those labels, for each output.
        suspect_labels_: The labels that were set aside, each with its `row`, `output`, `value` and `reason`.
        by_output_: If the outputs have different gaps, a model for each. Otherwise empty.
    """

    # With metadata routing switched on, the domains arrive without a set_fit_request call.
    __metadata_request__fit: ClassVar = {"sample_domain": True}
    __metadata_request__predict: ClassVar = {"sample_domain": True}
    __metadata_request__score: ClassVar = {"sample_domain": True}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_domain: Any = None,
        validation: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit on the rows of `X`.

        Args:
            X: A table with numbers, text, booleans, dates and gaps; windows `(n, time, series)`;
                or images `(n, height, width, channels)`.
            y: One or several outputs. NaN marks a missing label.
            sample_domain: One label per row. Negative integers mark the target, unless
                `target_domain` names it.
            validation: A boolean mask of labelled rows that select and calibrate the model but never
                train it. By default the estimator makes its own folds.
            groups: The subject or sample of each row. A group is never split between training and validation.
                Copies, replicates and overlapping windows are found without it.
            sample_weight: How much each label counts, relative to the others.
        """
        self._learn(self._prepare(X, y, sample_domain, validation, groups, sample_weight))
        return self

    def update(self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """Take in new labelled rows of the target and calibrate again, without tuning again.

        The arguments are those of `fit`. A neural network has no quick way to do this, and trains anew.
        """
        self._check_fitted()
        if self.training_ is None:
            raise ValueError("This model's file is too old to hold its training rows. Fit it again with all rows.")
        X, names = check_inputs(X), self.label_names_
        if isinstance(y, pd.DataFrame) and names and set(names) <= set(y):
            y = y[names]
        new = new_target_rows(X, y, self.scaler_, groups, sample_weight)
        new = new._replace(x=self._encode(X, None)[0])
        if not self._visible_labels(new.domain).all():
            raise ValueError("This model is set to ignore the target's labels.")
        # The model is changed only once everything has worked.
        model, first_new = copy(self), len(self.training_.rows.y)
        data = self.training_.followed_by(X, new._replace(y=self.scaler_.transform(new.y)), self.encoder_, groups)
        rows, model.suspect_labels_ = data.rows, []
        if not self._is_published:
            in_units = rows._replace(y=rows.y * self.scaler_.scale + self.scaler_.centre)
            screened, model.suspect_labels_ = screen_labels(in_units, rows.x, data.unknown, first_new)
            rows = rows._replace(y=np.where(np.isnan(screened.y), np.nan, rows.y))
        model.domains_ = self.domains_.with_target()
        model.scaler_ = self.scaler_.allowing(np.where(np.isnan(rows.y[first_new:]), np.nan, new.y))
        data = replace(data, rows=rows)
        model._learn(data, first_new)
        self.__dict__.update(vars(model))
        return self

    def predict(self, X: Any, sample_domain: Any = None, return_std: bool = False) -> Any:
        """Predict for the target domain, or for the domains in `sample_domain`.

        With `return_std`, also return the calibrated standard deviation of a new observation, noise included.
        """
        if not return_std:
            encoded = self._encode(X, sample_domain)
            return self.scaler_.restore(self._mean(*encoded))
        mean, std = np.concatenate(self._distributions(X, sample_domain), axis=-1)
        return self.scaler_.restore(mean), self.scaler_.shaped(std * self.scaler_.scale)

    def predict_quantiles(self, X: Any, quantiles: Any, sample_domain: Any = None) -> np.ndarray:
        """Quantiles of a new observation: `(rows, quantiles)`, or `(rows, outputs, quantiles)`."""
        levels = np.atleast_1d(np.asarray(quantiles, float))
        if levels.ndim != 1 or not np.all((levels > 0) & (levels < 1)):
            raise ValueError(f"quantiles must lie between 0 and 1, like [0.05, 0.5, 0.95]; got {quantiles}.")
        parts = [
            model.calibration_.quantiles(own, levels, model._bounds)
            for own, model in zip(self._distributions(X, sample_domain), self._models, strict=True)
        ]
        return np.moveaxis(self.scaler_.restore(np.concatenate(parts, axis=-1)), 0, -1)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, sample_domain: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds meant to hold the true value for a fraction `coverage` of target rows."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, like 0.9; got {coverage}.")
        bounds = self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2], sample_domain)
        return bounds[..., 0], bounds[..., 1]

    def score(self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None) -> float:
        """R² on the labelled rows, averaged over the outputs; given `sample_domain`, on those of the target alone."""
        from sklearn.metrics import r2_score

        predicted = self.predict(X, sample_domain=sample_domain)
        check_same_order(X, y=y)
        y = check_labels(y, len(predicted)).reshape(len(predicted), -1)
        scored = ~np.isnan(y)
        if self.domains_.targets:
            scored &= self.domains_.encode(sample_domain, len(y))[:, None] == TARGET
        if not scored.any():
            raise ValueError("There is no labelled target row to score. scr_dino.target_folds makes splits with some.")
        weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        outputs = zip(y.T, predicted.reshape(y.shape).T, scored.T, strict=True)
        return float(
            np.mean([r2_score(a[own], b[own], sample_weight=weight[own]) for a, b, own in outputs if own.any()])
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically, for `scr_dino.load`."""
        self._check_fitted()
        save_model(self, path)

    def _mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return np.hstack([model._predict_mean(x, domain) for model in self._models])

    def _distributions(self, X: Any, sample_domain: Any) -> list[Prediction]:
        """Each model's mean and true standard deviation, which also allows for gaps and unfamiliar rows."""
        x, domain = self._encode(X, sample_domain)
        unknown, distributions = self.encoder_.unknown(check_inputs(X)), []
        strange = unfamiliarity(None if self._is_published else self.reference_, x)
        for output, model in enumerate(self._models):
            mean, std = model._predict(x, domain)
            added = added_variance(model._predict_mean, self.reference_, x, domain, unknown)
            # A strange image may have any label, and standardised labels have mean 0 and variance 1.
            added = added + strange * (1 + mean**2)
            if self.alignment_ is not None and model.validation_ != "target labels":
                unseen = self.alignment_.variance[output if self.by_output_ else slice(None)]
                added = added + (domain == TARGET)[:, None] * unseen
            std = np.sqrt((model.calibration_.scale * std) ** 2 + added)
            distributions.append(Prediction(np.clip(mean, *model._bounds), std))
        return distributions

    def _encode(self, X: Any, sample_domain: Any) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        X = check_inputs(X)
        check_same_order(X, sample_domain=sample_domain)
        x = self.encoder_.transform(X, type(self).__name__)
        domain = self.domains_.encode(sample_domain, len(x))
        return self._aligned(x, domain), domain

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "reference_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        inputs = tags.input_tags
        inputs.allow_nan = inputs.three_d_array = inputs.string = inputs.categorical = True
        return tags


def check_counts(**counts: int | None) -> None:
    """Refuse a constructor argument that should be a positive whole number, if given."""
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int | np.integer) and count > 0):
            raise ValueError(f"{name} must be a positive whole number; got {count!r}.")
