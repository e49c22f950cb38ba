"""The one flow from a user's data to a calibrated model: rows, split plan, candidate, calibrator."""

import warnings
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state

from shift_core.candidate import Candidate
from shift_core.data.alignment import Alignment
from shift_core.data.domains import Domains
from shift_core.data.inputs import InputEncoder, Scaling, check_inputs
from shift_core.data.labels import LabelScaler, check_same_order, label_names
from shift_core.data.rows import Prediction, Rows
from shift_core.data.suspect_labels import WILD, SuspectLabel, SuspectLabelWarning, describe, little_known, stand_out
from shift_core.data.text_scoring import add_text_scores
from shift_core.data.training_data import TrainingData, raw_rows, screen_labels
from shift_core.data.wavelengths import common_grid_by_domain
from shift_core.pretrained.weights import WeightsSetting
from shift_core.validation.calibration import Calibration
from shift_core.validation.plan import SplitPlan
from shift_core.validation.reference import Reference


class Validation(NamedTuple):
    """The rows that a model was fitted on, its split plan, and its predictions of the plan's checked rows."""

    rows: Rows
    plan: SplitPlan
    held_out: Prediction


class FittingFlow(Candidate, BaseEstimator):
    """The steps behind `fit`, `update` and `compare`, which set the fitted attributes that all estimators have."""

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

    reference_: Reference | None
    independent_labels_: int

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


def _generator(random_state: Any) -> np.random.Generator:
    """Unlike scikit-learn, never draws from NumPy's global state."""
    if random_state is None and jax.process_count() > 1:
        raise ValueError("With several processes, give each the same data and the same random_state.")
    return np.random.default_rng(None if random_state is None else check_random_state(random_state).randint(2**31))
