"""The scikit-learn face that every estimator shares, and the one flow from a user's data to a calibrated model."""

import os
import warnings
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from shift_core.candidate import Candidate
from shift_core.data.alignment import Alignment
from shift_core.data.domains import TARGET, Domains
from shift_core.data.inputs import InputEncoder, Scaling, check_inputs
from shift_core.data.labels import LabelScaler, check_labels, check_same_order, label_names
from shift_core.data.rows import Prediction, Rows
from shift_core.data.suspect_labels import WILD, SuspectLabel, SuspectLabelWarning, describe, little_known, stand_out
from shift_core.data.text_scoring import add_text_scores
from shift_core.data.training_data import TrainingData, new_target_rows, raw_rows, screen_labels
from shift_core.data.wavelengths import common_grid_by_domain
from shift_core.diagnostics import Diagnostics
from shift_core.pretrained.weights import WeightsSetting
from shift_core.storage.model_file import save_model
from shift_core.validation.calibration import Calibration
from shift_core.validation.plan import SplitPlan
from shift_core.validation.reference import Reference
from shift_core.validation.widening import added_variance, unfamiliarity


class Validation(NamedTuple):
    """The rows that a model was fitted on, its split plan, and its predictions of the plan's checked rows."""

    rows: Rows
    plan: SplitPlan
    held_out: Prediction


class ShiftEstimator(Diagnostics, Candidate, RegressorMixin, BaseEstimator):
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

    target_domain: Any
    random_state: Any
    image_weights: WeightsSetting = "auto"
    scaler_: LabelScaler
    alignment_: Alignment | None
    calibration_: Calibration
    validation_: str
    validation_note_: str
    held_out_rmse_: np.ndarray
    training_: TrainingData | None
    by_output_: list[Self]

    def _scaling(self, row_axes: int) -> tuple[Scaling, bool]:
        """How to scale the inputs, and whether to standardise the labels."""
        return "standard", True

    def _visible_labels(self, domain: np.ndarray) -> np.ndarray:
        """The rows whose labels this method may see."""
        return np.ones(len(domain), bool)

    @property
    def _is_published(self) -> bool:
        """A paper's recipe takes the labels as they are: none is set aside, and no prediction is bounded."""
        return getattr(self, "recipe", None) == "paper"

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
        raw = data.rows._replace(y=np.r_[data.rows.y[:first_new] * self.scaler_.scale + self.scaler_.centre, new.y])
        raw, model.suspect_labels_ = (
            (raw, []) if self._is_published else screen_labels(raw, raw.x, data.unknown, first_new)
        )
        model.domains_, model.scaler_ = self.domains_.with_target(), self.scaler_.allowing(raw.y[first_new:])
        data = replace(data, rows=data.rows._replace(y=self.scaler_.transform(raw.y)))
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

    def _prepare(
        self, X: Any, y: Any, sample_domain: Any, validation: Any, groups: Any, sample_weight: Any
    ) -> TrainingData:
        """Forget any earlier fit, and learn how to encode the inputs and labels."""
        for fitted in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, fitted)
        X = check_inputs(X)
        check_same_order(X, sample_domain=sample_domain)
        self.domains_ = Domains.fit(sample_domain, self.target_domain, len(X))
        rows = raw_rows(X, y, self.domains_.encode(sample_domain, len(X)), validation, groups, sample_weight)
        rows = rows.with_labels(self._visible_labels(rows.domain))
        if np.isnan(rows.y[~rows.validation]).all(axis=0).any():
            raise ValueError("There is no labelled row that this method may train on, for at least one output.")

        X = common_grid_by_domain(X, rows.domain)
        scaling, standardise = self._scaling(X.ndim - 1)
        self.encoder_ = InputEncoder.fit(
            X, scaling, ~rows.validation, None if self._is_published else self.image_weights
        )
        self.n_features_in_, self.label_names_ = X.shape[1], label_names(y)
        if (names := self.encoder_.feature_names) is not None:
            self.feature_names_in_ = names
        x, unknown = self.encoder_.transform(X), self.encoder_.unknown(X)
        rows, self.suspect_labels_ = (rows, []) if self._is_published else screen_labels(rows, x, unknown)
        if not self._is_published:
            plain, (self.encoder_, x) = self.encoder_, add_text_scores(self.encoder_, X, rows._replace(x=x))
            unknown = unknown if self.encoder_ is plain else self.encoder_.unknown(X)
        labels = rows.y if np.ndim(y if hasattr(y, "shape") else np.asarray(y)) == 2 else rows.y[:, 0]
        self.scaler_ = LabelScaler.fit(labels, ~rows.validation, standardise, not self._is_published)
        self.by_output_ = []
        rows = rows._replace(x=x, y=self.scaler_.transform(rows.y))
        data = TrainingData.of(X, rows, unknown, self.encoder_, self.domains_, groups)
        self.alignment_ = None if self._is_published else Alignment.fit(data.rows, self.encoder_)
        return replace(data, rows=data.rows._replace(x=self._aligned(x, rows.domain)))

    def _aligned(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return x if self.alignment_ is None else self.alignment_(x, domain)

    def _learn(self, data: TrainingData, first_new: int = 0) -> list[Validation]:
        """Fit, or update from row `first_new` on: all outputs together, or each alone if they have different gaps."""
        gaps, rng = np.isnan(data.rows.y), _generator(self.random_state)
        if self.by_output_ or np.any(gaps != gaps[:, :1]):
            validations = self._learn_by_output(data, first_new, rng)
        else:
            validations = [self._learn_together(data, first_new, rng)]
        any_label = data.rows._replace(y=np.where(gaps.all(axis=1, keepdims=True), np.nan, 0))
        self.reference_ = Reference.fit(any_label, self.encoder_, data.unknown, np.random.default_rng(0))
        self.suspect_labels_ = sorted(self.suspect_labels_)
        if self.suspect_labels_:
            warnings.warn(describe(self.suspect_labels_), SuspectLabelWarning, stacklevel=3)
        return validations

    def _learn_together(self, data: TrainingData, first_new: int, rng: np.random.Generator) -> Validation:
        earlier = dict(vars(self))

        def validate(rows: Rows) -> Validation:
            plan = SplitPlan.make(rows, data.order, rng)
            rows = plan.settle(rows)
            return Validation(rows, plan, (self._update if "calibration_" in earlier else self._fit)(rows, plan, rng))

        result = validate(data.rows)
        if wild := self._wild_target_labels(result, data.unknown, first_new):
            # Only a fitted model can tell these from the labels' own spread. It starts again without them.
            self.__dict__.update(earlier, suspect_labels_=self.suspect_labels_ + wild)
            is_wild = np.isin(np.arange(len(data.rows.y)) - first_new, [own.row for own in wild])
            result = validate(data.rows.with_labels(~is_wild))
        self._calibrate(result)
        rows = result.rows
        settled = rows.settled if rows.settled.any() else rows.trainable & ~rows.in_target
        self.training_ = replace(data, rows=rows._replace(settled=settled)).kept()
        return result

    def _learn_by_output(self, data: TrainingData, first_new: int, rng: np.random.Generator) -> list[Validation]:
        if not self.by_output_ and not data.is_complete:
            raise ValueError("This model was fitted on all outputs together, so new rows need all of them too.")
        models, validations, rows = [], [], data.rows
        for output in range(rows.y.shape[1]):
            model = copy(self.by_output_[output]) if self.by_output_ else self._as_part(clone(self))
            model.domains_, model.scaler_, model.suspect_labels_ = self.domains_, self.scaler_.of_output(output), []
            own = rows._replace(y=rows.y[:, [output]], validation=rows.validation & ~np.isnan(rows.y[:, output]))
            validations.append(model._learn_together(replace(data, rows=own), first_new, rng))
            self.suspect_labels_ = self.suspect_labels_ + [own._replace(output=output) for own in model.suspect_labels_]
            models.append(model)
        self.by_output_, fewest = models, min(models, key=lambda model: model.independent_labels_)
        self.validation_, self.validation_note_ = fewest.validation_, fewest.validation_note_
        self.independent_labels_ = fewest.independent_labels_
        self.held_out_rmse_ = np.concatenate([model.held_out_rmse_ for model in models])
        any_label = ~np.isnan(rows.y).all(axis=1)
        self.training_ = replace(
            data, rows=rows._replace(settled=any_label & ~rows.in_target & ~rows.validation)
        ).kept()
        return validations

    def _update(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        """`_refit`, with the source as it was settled unless a fold must now hide some of it."""
        assert self.training_ is not None
        settled = plan.rows.settled & plan.rows.labelled
        is_spared = not any(fold.hidden[settled].any() for fold in plan.folds)
        if not self.training_.is_complete and (self._needs_settled_rows or not is_spared):
            if self._needs_settled_rows or plan.scheme == "target labels":
                raise ValueError("This model is too large to keep the rows that it would need. Fit it again with all.")
            raise ValueError("The first update of so large a model needs at least three independent labels.")
        if is_spared:
            rows = rows._replace(settled=settled)
        elif rows.settled.any():
            self._settle(rows, rng)
        return self._refit(rows, plan, rng)

    def _wild_target_labels(self, validation: Validation, unknown: np.ndarray, first_new: int) -> list[SuspectLabel]:
        rows, plan, (mean, std) = validation
        if plan.scheme != "target labels" or self._is_published:
            return []
        y = rows.y[plan.checked]
        errors, in_target = (y - mean) / np.maximum(std, 1e-300), np.ones(len(y), bool)
        wild = np.column_stack([stand_out(*pair, in_target) for pair in zip(errors.T, y.T, strict=True)])
        if wild.any():
            wild[little_known(rows.x, unknown)[plan.checked]] = False
        values = y * self.scaler_.scale + self.scaler_.centre
        return [
            SuspectLabel(int(plan.checked[row]) - first_new, int(output), float(values[row, output]), WILD)
            for row, output in np.argwhere(wild & (plan.checked >= first_new)[:, None])
        ]

    def _calibrate(self, validation: Validation) -> None:
        predicted = ~np.isnan(validation.held_out.mean[:, 0])
        plan, held_out = (
            validation.plan.restricted(predicted),
            Prediction(*(own[predicted] for own in validation.held_out)),
        )
        self.calibration_ = Calibration.fit(
            plan.rows.y[plan.checked], held_out, plan.evidence, plan.cluster, self._bounds
        )
        self.validation_, self.validation_note_ = plan.scheme, plan.describe()
        self.independent_labels_ = plan.independent_labels
        self.held_out_rmse_ = plan.rmse(np.clip(held_out.mean, *self._bounds)) * self.scaler_.scale

    def _as_part(self, part: Any) -> Any:
        """Let another estimator work on the rows that this one encodes."""
        part.encoder_, part.scaler_, part.domains_, part.by_output_ = self.encoder_, self.scaler_, self.domains_, []
        return part

    @property
    def _models(self) -> list[Self]:
        """The models whose outputs, side by side, are this one's."""
        return self.by_output_ or [self]

    @property
    def _bounds(self) -> np.ndarray:
        return self.scaler_.transform(self.scaler_.bounds)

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


def _generator(random_state: Any) -> np.random.Generator:
    """Unlike scikit-learn, never draws from NumPy's global state."""
    if random_state is None and jax.process_count() > 1:
        raise ValueError("With several processes, give each the same data and the same random_state.")
    return np.random.default_rng(None if random_state is None else check_random_state(random_state).randint(2**31))
