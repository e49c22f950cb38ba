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
from shift_core.data.rows import Prediction, Rows, sample_rows
from shift_core.estimator import check_counts
from shift_core.names import look_up
from shift_core.network_estimator import NetworkEstimator
from shift_core.storage.schema import storable
from shift_core.training.loop import History, Members
from shift_core.validation.plan import FOLDS, SHIFT_FOLDS, Fold, SplitPlan

BASIS_SIZE = 64
MAX_MMD_ROWS = 1024
# As fractions of the steps: the last stage on all labels; and for a small ensemble, its start on the source alone
# and each fold's own training from there.
FINISHING, WARM_UP, CHECKING = 0.2, 0.35, 0.15
# Per recipe, for tables and windows and then for images: the schedule and the number of members.
RECIPES = {
    "paper": ((Schedule(1000, 3e-3, alpha=0.5, mu=1e-2), 1),) * 2,
    "default": (
        (Schedule(1000, 3e-3, alpha=0.9, mu=1e-4, source_rows=64), FOLDS),
        (Schedule(1200, 5e-3, alpha=0.5, mu=1e-4), 1),
    ),
}


@storable("dino_train.model")
class DINOTrainRegressor(NetworkEstimator):
    """DINO-TRAIN (Wu et al. 2022): the network f(x)·g(P|x), trained on both domains with an MMD-NTK penalty.

    Every target label is held out once to calibrate the intervals, and the last stage trains on all.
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
        if self.by_output_:
            raise ValueError("These outputs have different gaps and so a network each. Ask each model in by_output_.")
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

    def _fit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        schedule, count = self._schedule(rows)
        self.alpha_, self.history_ = schedule.alpha, []
        self.network_ = FiniteNetwork.for_rows(self.model, rows.x, rows.y.shape[1], self.distribution_kernel)
        usable = np.flatnonzero(~rows.validation)
        basis = rows.take(usable[choose_basis(_role(rows.domain[usable]), rows.labelled[usable], BASIS_SIZE, rng)])

        def run(start: Members, hidden: list[np.ndarray], length: float = 1.0, rate: float = 1.0) -> History:
            own = replace(
                schedule, steps=max(1, int(length * schedule.steps)), learning_rate=rate * schedule.learning_rate
            )
            self.members_, history = fit_network(self.network_, start, rows, hidden, own, rng, self.progress)
            self.basis_ = self.network_.embed(self.members_.params | self.members_.state, basis.x), _role(basis.domain)
            return history

        def check(fold: Fold, member: int = 0) -> np.ndarray:
            return self._members(rows.x[fold.test], plan.predicted_domain(fold))[:, member]

        start = self.network_.initialise(rng.integers(2**31, size=count), rows.x.shape[1:])
        nothing, means = [rows.validation] * count, []
        if plan.is_given or not plan.folds:
            self.history_.append(run(start, nothing))
            folds = plan.folds
            means = [self._members(rows.x[fold.test], rows.domain[fold.test]).mean(axis=1) for fold in folds]
        elif plan.scheme == "rows" or (count >= SHIFT_FOLDS and not plan.crosses_domains):
            # Each member leaves out a fold of its own.
            folds = plan.refolded(max(count, FOLDS) if plan.scheme == "rows" else count, rng).folds[:count]
            self.history_.append(run(start, [folds[number % len(folds)].hidden for number in range(count)]))
            means = [check(fold, number) for number, fold in enumerate(folds)]
            self.history_.append(run(self.members_, nothing, FINISHING, FINISHING))
        else:
            folds, warm = plan.refolded(SHIFT_FOLDS, rng).folds, start
            if rows.settled.any():
                run(start, [~rows.settled] * count, WARM_UP)
                warm = self.members_
            for fold in folds:
                run(
                    jax.tree.map(lambda array: array[:1], warm),
                    [fold.hidden],
                    CHECKING if rows.settled.any() else WARM_UP,
                )
                means.append(check(fold))
            goes_on = rows.settled.any() and not self._is_published
            self.history_.append(run(warm, nothing, 1 - WARM_UP) if goes_on else run(start, nothing))
        return self._held_out(rows, plan, plan.gather(folds, means))

    def _ensemble(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        members = self._members(x, domain)
        return members.mean(axis=1), members.var(axis=1)

    def _members(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        values = self.members_.params | self.members_.state
        return self.network_.predict(values, self.basis_, x, _role(domain)).astype(float)


def _role(domain: np.ndarray) -> np.ndarray:
    """g tells the target from the sources, but not one source from another."""
    return np.minimum(domain, 0)
