"""Choosing among a recipe's candidates, then training the final ensemble."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scr_jax.fitting import Fitted, Member, Trainer
from scr_jax.recipes import Recipe
from shift_core.validation.plan import SHIFT_FOLDS, Fold, SplitPlan, stopping_masks
from shift_core.validation.stacking import stack

# As fractions of the steps: one trial, and all the candidates' trials of a fold if they stand in for a lone network.
TRIAL_LENGTH, STAND_IN_LENGTH = 0.3, 1.0
MIN_FINAL_FOLDS = 8


class Selection(NamedTuple):
    """The ensemble, each candidate's fraction of it, and held-out predictions of the plan's checked rows."""

    final: Fitted
    fractions: np.ndarray
    held_out: np.ndarray


def fit_ensemble(trainer: Trainer, recipe: Recipe, plan: SplitPlan, rng: np.random.Generator) -> Selection:
    """Short trials divide the members among the candidates; each member then stops early on its own fold."""
    rows, count = trainer.rows, recipe.n_members
    candidates = [replace(recipe, **changes) for changes in recipe.candidates] or [recipe]
    # The final members' own folds calibrate, unless those would miss a shift or leave out some target labels.
    is_lone = plan.scheme == "target labels" and count == 1
    trials_calibrate = plan.crosses_domains or is_lone
    fractions, held_out = np.full(len(candidates), 1 / len(candidates)), None
    if trials_calibrate:
        length = STAND_IN_LENGTH / len(candidates) if is_lone else TRIAL_LENGTH
        fractions, held_out = _run_trials(trainer, candidates, plan.refolded(2, rng), length, rng)
    elif len(candidates) > 1 and (own := plan.for_selection(min(SHIFT_FOLDS, count), rng)).folds:
        fractions = _run_trials(trainer, candidates, own, TRIAL_LENGTH, rng)[0]

    chosen = np.searchsorted(np.cumsum(fractions), (np.arange(count) + 0.5) / count)
    folds = (
        []
        if trials_calibrate
        else plan.refolded(max(count, MIN_FINAL_FOLDS * (plan.scheme == "rows")), rng).folds[:count]
    )
    masks = stopping_masks(plan, folds, count, max(count, MIN_FINAL_FOLDS), rng)
    final = trainer.fit([Member(candidates[number], mask) for number, mask in zip(chosen, masks, strict=True)], rng)
    if held_out is None:
        predictions = [trainer.network.predict(final.values, rows.x[fold.test]) for fold in folds]
        # With validation rows from the user, no member has trained on them.
        means = [own.mean(axis=1) if plan.is_given else own[:, number] for number, own in enumerate(predictions)]
        held_out = plan.gather(folds, means)
    return Selection(final, fractions, held_out)


def _run_trials(
    trainer: Trainer, candidates: list[Recipe], plan: SplitPlan, length: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    trainer = replace(
        trainer, rows=trainer.rows.with_labels(plan.rows.labelled)._replace(validation=plan.rows.validation)
    )
    members = [
        Member(_shortened(recipe, length), _held(plan, fold, rng)) for fold in plan.folds for recipe in candidates
    ]
    values = trainer.fit(members, rng).values
    means = plan.gather(
        plan.folds,
        [
            np.split(trainer.network.predict(values, trainer.rows.x[fold.test]), len(plan.folds), axis=1)[number]
            for number, fold in enumerate(plan.folds)
        ],
    ).swapaxes(1, 2)
    handicap = [recipe.fragility if plan.crosses_domains else 1 for recipe in candidates]
    residuals = (means - trainer.rows.y[plan.checked, :, None]) * handicap
    fractions = stack(residuals, plan.evidence, np.ones(len(candidates)))
    return fractions, means @ fractions


def _held(plan: SplitPlan, fold: Fold, rng: np.random.Generator) -> np.ndarray:
    return stopping_masks(plan, [fold], 1, MIN_FINAL_FOLDS, rng)[0]


def _shortened(recipe: Recipe, length: float) -> Recipe:
    steps = recipe.steps and max(1, int(length * recipe.steps))
    return replace(recipe, steps=steps, epochs=max(1, int(length * recipe.epochs)))
