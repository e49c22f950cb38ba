"""DINO-TRAIN at finite width as a scikit-learn regressor."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from dino.distribution import choose_basis
from dino.mmd import BoundTerms, bound_terms, empirical_mmd_ntk
from dino.networks import FiniteNetwork
from dino.training import Schedule, fit_network
from shift_core.data.domains import TARGET
from shift_core.data.labels import check_labels
from shift_core.data.rows import HeldOut, Prediction, Rows, nested_sample, sample_rows
from shift_core.estimator import ShiftEstimator, check_counts
from shift_core.names import look_up
from shift_core.storage.schema import storable
from shift_core.training.loop import Members
from shift_core.validation.calibration import Spread
from shift_core.validation.plan import assign_folds, validation_scheme

FOLDS = 5
BASIS_SIZE = 64
MAX_CHECKED_ROWS = MAX_MMD_ROWS = 1024
FINISHING_SHARE = 0.2
# Per recipe, for tables and windows and then for images: the schedule and the number of members.
RECIPES = {
    "paper": ((Schedule(1000, 3e-3, alpha=0.5, mu=1e-2), 1),) * 2,
    "default": (
        (Schedule(1000, 3e-3, alpha=0.9, mu=1e-4, source_rows=64), FOLDS),
        (Schedule(1200, 5e-3, alpha=0.5, mu=1e-4), 1),
    ),
}


@storable("dino_train.model")
class DINOTrainRegressor(ShiftEstimator):
    """DINO-TRAIN (Wu et al. 2022): the network f(x)·g(P|x), trained on both domains with an MMD-NTK penalty.

    Some labels are held out to calibrate the intervals, and a short last stage then trains on all.
    It also runs with no target labels, or with no target.

    Args:
        recipe: "paper" trains one network on the paper's loss. "default" has a lighter MMD term, and
            on tables trains an ensemble that leans more on the source.
        model: "mlp", "convnet", a Flax NNX module that maps a batch to features, or a function of
            `(input_shape, rngs)` that makes one. By default images get "convnet" and the rest "mlp".
        alpha: The source's share of the squared error.
        mu: The weight of the MMD term.
        steps, learning_rate, n_members: Override the recipe's value.
        distribution_kernel: False leaves g out.
        target_domain: The label in `sample_domain` that marks the target.
        progress: Show a progress bar.
        random_state: Seeds everything.

    Attributes:
        history_: For each stage, each weighted loss term, `(members, rounds)`.
    """

    def __init__(
        self,
        recipe: str = "default",
        *,
        model: Any = None,
        alpha: float | None = None,
        mu: float | None = None,
        steps: int | None = None,
        learning_rate: float | None = None,
        n_members: int | None = None,
        distribution_kernel: bool = True,
        target_domain: Any = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.recipe = recipe
        self.model = model
        self.alpha = alpha
        self.mu = mu
        self.steps = steps
        self.learning_rate = learning_rate
        self.n_members = n_members
        self.distribution_kernel = distribution_kernel
        self.target_domain = target_domain
        self.progress = progress
        self.random_state = random_state

    def bound_terms(self, X: Any, y: Any, sample_domain: Any) -> BoundTerms:
        """The computable terms of the paper's error bound for the first member, on standardised labels."""
        x, domain = self._encode(X, sample_domain)
        residuals = self._members(x, domain)[:, 0] - self.scaler_.transform(check_labels(y, len(x)))
        sides, labelled = (domain != TARGET, domain == TARGET), ~np.isnan(residuals[:, 0])
        if not all((side & labelled).any() for side in sides):
            raise ValueError("The bound needs labelled rows from both the source and the target.")
        params, state = jax.tree.map(lambda array: array[0], self.members_)

        def apply(own: Any, rows: tuple[np.ndarray, np.ndarray]) -> jax.Array:
            module = self.network_.bind(own | state)
            return module(module.embed(rows[0]), rows[1], jax.numpy.asarray(self.basis_[0][:, 0]), self.basis_[1])

        samples = (sample_rows(np.random.default_rng(0), side, MAX_MMD_ROWS) for side in sides)
        squared_mmd = jax.jit(empirical_mmd_ntk, static_argnums=0)(
            apply, params, *((x[own], _role(domain[own])) for own in samples)
        )
        terms = bound_terms(residuals[sides[0] & labelled], residuals[sides[1] & labelled], squared_mmd, self.alpha_)
        return BoundTerms(*map(float, terms))

    def _schedule(self, rows: Rows) -> tuple[Schedule, int]:
        check_counts(steps=self.steps, n_members=self.n_members)
        schedule, members = look_up("recipe", self.recipe, RECIPES)[rows.x.ndim == 4]
        given = {name: getattr(self, name) for name in ("alpha", "mu", "steps", "learning_rate")}
        schedule = replace(schedule, **{name: value for name, value in given.items() if value is not None})
        if not (0 <= schedule.alpha <= 1 and schedule.mu >= 0):
            raise ValueError(
                f"alpha must lie in [0, 1] and mu must not be negative; got {schedule.alpha} and {schedule.mu}."
            )
        return schedule, self.n_members or members

    def _fit(self, rows: Rows, rng: np.random.Generator) -> HeldOut:
        schedule, count = self._schedule(rows)
        self.alpha_ = schedule.alpha
        self.network_ = FiniteNetwork.for_rows(self.model, rows.x, rows.y.shape[1], self.distribution_kernel)
        usable = np.flatnonzero(~rows.validation)
        basis = usable[choose_basis(_role(rows.domain[usable]), rows.labelled[usable], BASIS_SIZE, rng)]
        fold = assign_folds(rows, validation_scheme(rows), max(count, FOLDS), rng)
        held = [rows.validation if rows.validation.any() else fold == number for number in range(count)]

        def run(start: Members, held: list[np.ndarray], schedule: Schedule) -> dict[str, np.ndarray]:
            self.members_, history = fit_network(self.network_, start, rows, held, schedule, rng, self.progress)
            features = self.network_.embed(self.members_.params | self.members_.state, rows.x[basis])
            self.basis_ = features, _role(rows.domain[basis])
            return history

        self.history_ = [run(self.network_.initialise(rng.integers(2**31, size=count)), held, schedule)]
        checked = nested_sample(np.any(held, axis=0), MAX_CHECKED_ROWS)
        mean = np.empty((0, rows.y.shape[1]))
        if len(checked):
            members = self._members(rows.x[checked], rows.domain[checked])
            mean = members.mean(axis=1, where=np.stack(held, axis=1)[checked, :, None])
        if not rows.validation.any():
            steps, rate = max(1, int(FINISHING_SHARE * schedule.steps)), FINISHING_SHARE * schedule.learning_rate
            self.history_.append(
                run(self.members_, [rows.validation] * count, replace(schedule, steps=steps, learning_rate=rate))
            )
        self.spread_ = Spread.fit(rows.y[checked], mean)
        return HeldOut(checked, mean, self.spread_.std(mean))

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        members = self._members(x, domain)
        mean = members.mean(axis=1)
        return Prediction(mean, self.spread_.std(mean, members.var(axis=1)))

    def _members(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        values = self.members_.params | self.members_.state
        return self.network_.predict(values, self.basis_, x, _role(domain)).astype(float)


def _role(domain: np.ndarray) -> np.ndarray:
    """g tells the target from the sources, but not one source from another."""
    return np.minimum(domain, 0)
