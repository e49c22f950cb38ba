"""Choosing among a recipe's candidates, then training the final ensemble."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scr_jax.fitting import Fitted, Member, Trainer
from scr_jax.recipes import Recipe
from shift_core.data.rows import Rows
from shift_core.validation.plan import assign_folds, validation_scheme
from shift_core.validation.stacking import steady_weights

TRIAL_FOLDS = 3
TRIAL_STEP_SHARE = 0.3
MIN_FINAL_FOLDS = 8
PULL_TO_EQUAL_SHARES = 10.0


class Checked(NamedTuple):
    """Held-out predictions at `rows`."""

    rows: np.ndarray
    mean: np.ndarray


class Selection(NamedTuple):
    final: Fitted
    shares: np.ndarray
    checked: Checked


def fit_ensemble(trainer: Trainer, recipe: Recipe, rng: np.random.Generator) -> Selection:
    """Short trials share the members out among the candidates; each member then stops early on its own fold."""
    rows = trainer.rows
    candidates = [replace(recipe, **changes) for changes in recipe.candidates] or [recipe]
    # Validation rows from the training domains say nothing about a shift, so the trials then hold out domains.
    is_familiar = bool(np.isin(rows.domain[rows.validation], rows.domain[rows.trainable]).all())
    by_domain = validation_scheme(rows) == "domains" and is_familiar and not trainer.method.needs("domains")
    trials_calibrate = by_domain and not rows.validation.any()
    shares, checked = np.ones(1), None
    if len(candidates) > 1 or trials_calibrate:
        shares, checked = _run_trials(
            _without_validation(trainer) if by_domain else trainer, candidates, by_domain, rng
        )

    positions = (np.arange(recipe.n_members) + 0.5) / recipe.n_members
    chosen = np.searchsorted(np.cumsum(shares), positions)
    fold = assign_folds(rows, "rows", max(recipe.n_members, MIN_FINAL_FOLDS), rng)
    if validation_scheme(rows) == "target labels" and not rows.in_target[rows.trainable].all():
        # However few the members, enough target labels must be held out to calibrate on.
        fold = np.where(rows.in_target, assign_folds(rows, "target labels", max(recipe.n_members, 2), rng), fold)
    held = _held_rows(rows, fold, recipe.n_members)
    final = trainer.fit([Member(candidates[number], mask) for number, mask in zip(chosen, held, strict=True)], rng)
    if checked is None or not trials_calibrate:
        checked = Checked(final.rows, _held_out_mean(final.predictions, final.held))
    in_target = rows.in_target[checked.rows]
    if validation_scheme(rows) == "target labels" and in_target.any():
        checked = Checked(*(field[in_target] for field in checked))
    return Selection(final, shares, checked)


def _run_trials(
    trainer: Trainer, candidates: list[Recipe], by_domain: bool, rng: np.random.Generator
) -> tuple[np.ndarray, Checked | None]:
    rows = trainer.rows
    fold = assign_folds(rows, "domains" if by_domain else "rows", TRIAL_FOLDS, rng)
    if fold.max() < 0 and not rows.validation.any():
        return np.full(len(candidates), 1 / len(candidates)), None
    folds = 1 if rows.validation.any() else fold.max() + 1
    # Held-out domains also calibrate the intervals, so all take a turn. Otherwise a small ensemble gets few trials.
    held = _held_rows(rows, fold, folds if by_domain else min(folds, candidates[0].n_members))
    short = [
        replace(recipe, steps=recipe.steps and max(1, int(TRIAL_STEP_SHARE * recipe.steps))) for recipe in candidates
    ]
    trials = trainer.fit([Member(recipe, mask) for recipe in short for mask in held], rng)
    by_candidate = np.split(trials.predictions, len(candidates), axis=1)
    means = np.stack([_held_out_mean(own, trials.held[:, : len(held)]) for own in by_candidate], axis=-1)
    fragility = [recipe.fragility if by_domain else 1 for recipe in candidates]
    shares = steady_weights((means - rows.y[trials.rows][..., None]) * fragility, rng, pull=PULL_TO_EQUAL_SHARES)
    return shares, Checked(trials.rows, means @ shares)


def _without_validation(trainer: Trainer) -> Trainer:
    rows = trainer.rows
    hidden = np.where(rows.validation[:, None], np.nan, rows.y)
    return replace(trainer, rows=rows._replace(y=hidden, validation=np.zeros_like(rows.validation)))


def _held_rows(rows: Rows, fold: np.ndarray, count: int) -> list[np.ndarray]:
    return [rows.validation if rows.validation.any() else fold == number for number in range(count)]


def _held_out_mean(predictions: np.ndarray, held: np.ndarray) -> np.ndarray:
    return np.mean(predictions, axis=1, where=held[..., None])
