"""SCR as a scikit-learn regressor."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scr_jax import trend
from scr_jax.fitting import Trainer
from scr_jax.methods import parse_method
from scr_jax.network import Network
from scr_jax.persistence import Persistence
from scr_jax.recipes import Recipe, make_recipe
from scr_jax.selection import fit_ensemble
from shift_core.data.inputs import Scaling
from shift_core.data.rows import Prediction, Rows
from shift_core.data.spectra import Spectrum, thinned_features
from shift_core.data.spectra.scores import SpectrumScores
from shift_core.data.time_order import Timeline
from shift_core.network_estimator import NetworkEstimator
from shift_core.storage.schema import storable
from shift_core.validation.plan import SplitPlan

# With fewer labels than this, a spectrum is thinned out and not calibrated.
MIN_LABELS_FOR_SCORES, MAX_BANDS = 10, 128
# A smooth activation predicted unseen domains of spectra about a tenth worse.
FOR_SPECTRA = {"bend_width": 0.0}
_SHORTCUTS = ("model", "alpha", "beta", "bandwidth", "epochs", "steps", "batch_size", "learning_rate", "n_members")


@storable("scr.model")
class SCRRegressor(NetworkEstimator):
    """Spectral Contrastive Regression, for when there are no rows from the new domain.

    It minimises MSE(real) + MSE(mixed) + α·L_std + β·L_svd, where C-Mixup makes the mixed batch.

    Args:
        recipe: "paper" trains one network with C-Mixup and then fine-tunes it. "default" validates a
            few settings, on held-out domains if there are several, and trains an ensemble.
        method: "scr", or another method of the paper's tables, like "erm", "c_mixup" or "ft+rml".
        model: A name in `scr_jax.models.MODELS`, a Flax NNX module that maps a batch to features, or
            a function of `(input_shape, rngs)` that makes one.
        alpha, beta, bandwidth, epochs, steps, batch_size, learning_rate, n_members: Override the
            recipe's value; see `scr_jax.recipes.Recipe`.
        settings: Overrides of any other field of the recipe.
        target_domain: The label in `sample_domain` that marks the target.
        checkpoint_dir: A folder from which a killed fit resumes, given the same seed and data.
        progress: Show a progress bar.
        random_state: Seeds everything.

    Attributes:
        history_: For each stage, each weighted loss term and the validation error, `(members, rounds)`.
        candidate_shares_: Each candidate setting with its share of the ensemble.
    """

    columns_: np.ndarray | None
    scores_: SpectrumScores | None
    timeline_: Timeline | None

    def __init__(
        self,
        recipe: str = "default",
        *,
        method: str = "scr",
        model: Any = None,
        alpha: float | None = None,
        beta: float | None = None,
        bandwidth: float | None = None,
        epochs: int | None = None,
        steps: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        n_members: int | None = None,
        settings: dict[str, Any] | None = None,
        target_domain: Any = None,
        checkpoint_dir: str | Path | None = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.recipe = recipe
        self.method = method
        self.model = model
        self.alpha = alpha
        self.beta = beta
        self.bandwidth = bandwidth
        self.epochs = epochs
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.n_members = n_members
        self.settings = settings
        self.target_domain = target_domain
        self.checkpoint_dir = checkpoint_dir
        self.progress = progress
        self.random_state = random_state

    def features(self, X: Any) -> np.ndarray:
        """F, the input of the last linear layer, from the first member."""
        encoded, model = self._encode(X, None), self._models[0]
        first = {name: value[:1] for name, value in model.values_.items()}
        return model.network_.features(first, model._used(*encoded))[:, 0]

    def predict_members(self, X: Any) -> np.ndarray:
        """Each member's own predictions, members first. On a GPU that is many seeds for the time of one."""
        encoded = self._encode(X, None)
        return self.scaler_.restore(np.concatenate([model._members(*encoded) for model in self._models], axis=-1))

    def _recipe(self, row_axes: int, rows: int = 0, **unless_given: Any) -> Recipe:
        given = {name: getattr(self, name) for name in _SHORTCUTS if getattr(self, name) is not None}
        return make_recipe(self.recipe, row_axes, unless_given | (self.settings or {}) | given, rows)

    def _scaling(self, row_axes: int) -> tuple[Scaling, bool]:
        recipe = self._recipe(row_axes)
        # ResNet-18 applies ImageNet's own scaling, and a sigmoid cannot reach standardised labels.
        return (
            "none" if recipe.model == "resnet18" else recipe.scaling,
            recipe.standardise_labels and not recipe.sigmoid,
        )

    def _fit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        recipe = self._recipe(rows.x.ndim - 1, int(rows.trainable.sum()))
        self.columns_ = self.scores_ = self.timeline_ = None
        given = rows
        if recipe.model == "wave_mlp" and (spectrum := Spectrum.find(rows.x, self.encoder_)):
            recipe = self._recipe(1, int(rows.trainable.sum()), **FOR_SPECTRA)
            rows = rows._replace(x=self._condense(spectrum, rows))
        elif recipe.model == "wave_mlp":
            self.timeline_ = Timeline.find(rows)
            rows = rows._replace(x=self._used(rows.x, rows.domain))
        self.network_ = Network.for_rows(recipe.model, recipe.model_options, rows.x, rows.y.shape[1], recipe.sigmoid)
        wants_trend = any(own.get("trend", recipe.trend) for own in recipe.candidates or [{}])
        if wants_trend and rows.x.ndim == 2 and rows.x.shape[1] <= trend.MAX_FEATURES and not recipe.sigmoid:
            self.network_ = replace(self.network_, has_trend=True)
        forecasts = recipe.model == "window_mlp"
        self.persistence_ = Persistence.find(rows, self.encoder_, self.scaler_) if forecasts else None
        learned = rows._replace(y=self.persistence_.changes(rows.x, rows.y)) if self.persistence_ else rows
        label_scale = float(self.scaler_.scale.mean()) * self._step

        trainer = Trainer(
            self.network_, parse_method(self.method), learned, label_scale, self.progress, self.checkpoint_dir
        )
        final, fractions, held_out = fit_ensemble(trainer, recipe, plan, rng)
        self.values_, self.history_ = final
        self.candidate_shares_ = list(zip(recipe.candidates or [{}], fractions.tolist(), strict=True))
        if self.persistence_:
            predicted = ~np.isnan(held_out[:, 0])
            self.persistence_ = self.persistence_.trusting(held_out[predicted], learned.y[plan.checked[predicted]])
        return self._held_out(given, plan, self._levels(rows.x[plan.checked], held_out))

    def _ensemble(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        members = self.network_.predict(self.values_, self._used(x, domain)).astype(float)
        return self._levels(x, members.mean(axis=1)), members.var(axis=1) * self._step**2

    def _members(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return self._levels(x, self.network_.predict(self.values_, self._used(x, domain)).swapaxes(0, 1))

    def _condense(self, spectrum: Spectrum, rows: Rows) -> np.ndarray:
        if rows.trainable.sum() < MIN_LABELS_FOR_SCORES:
            self.columns_ = thinned_features(rows.x, self.encoder_, MAX_BANDS)
            return self._used(rows.x, rows.domain)
        self.scores_, scores = SpectrumScores.fit(spectrum, rows)
        return scores

    def _used(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        if self.timeline_ is not None:
            return np.c_[x, self.timeline_(domain)]
        if self.scores_ is not None:
            return self.scores_(x)
        return x if self.columns_ is None else x[:, self.columns_]

    @property
    def _step(self) -> float:
        """The size of one unit of what the network learns, in scaled labels."""
        return self.persistence_.step if self.persistence_ else 1.0

    def _levels(self, x: np.ndarray, learned: np.ndarray) -> np.ndarray:
        return self.persistence_.values(x, learned) if self.persistence_ else learned.astype(float)
