"""Fits the blend's prior weights over the development tables: python -m benchmarks.blend_prior FOLDER

Each task's held-out and test predictions are kept in FOLDER, so a changed stacker is tried without a refit. To show
what carries over, each third of the tables is scored under the best prior of the other two, beside the one in use.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.suite import tables
from scr_dino import ShiftRegressor
from scr_dino.candidates import CANDIDATES
from shift_core.validation.stacking import stack

FOLDS = 3
NAMES = "dino", "ridge_residual", "trees_residual", "forest_residual"
# The GP takes the rest.
GRID = [np.array([1 - sum(own), *own]) for own in product((0.05, 0.1, 0.2), repeat=3)]


def predictions(folder: Path, kind: str, name: str, seed: int) -> dict[str, np.ndarray]:
    """Each candidate's held-out `residuals` with their `evidence`, and its `errors` on the test rows."""
    path = folder / f"{kind}-{name}-{seed}.npz"
    if not path.exists():
        split, model = tables.split(kind, name, seed), ShiftRegressor(random_state=seed)
        ((rows, plan, _),) = model._learn(model._prepare(split.x, split.y, split.sample_domain, None, None, None))
        means = np.stack([np.clip(own.mean, *model._bounds) for own in model._held_out.values()], axis=-1)
        errors = np.column_stack(list(model.predict_each(split.x_test).values())) - split.y_test[:, None]
        np.savez(path, residuals=means - rows.y[plan.checked, :, None], evidence=plan.evidence_on_target, errors=errors)
    return dict(np.load(path))


def log_error(task: dict[str, np.ndarray], prior: np.ndarray) -> float:
    return float(np.log(np.mean((task["errors"] @ stack(task["residuals"], task["evidence"], prior)) ** 2)) / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    in_use, by_table = np.array([CANDIDATES[name].prior for name in NAMES]), []
    for name in tables.LISTING.query("set != 'unseen'").index:
        kinds = [
            kind for kind in tables.SEEDS if name in tables.recorded_errors(kind, tables.LISTING["set"][name]).index
        ]
        tasks = [predictions(folder, kind, name, seed) for kind in kinds for seed in tables.SEEDS[kind]]
        by_table.append([np.mean([log_error(own, prior) - log_error(own, in_use) for own in tasks]) for prior in GRID])
    changes, fold = 100 * np.array(by_table), np.arange(len(by_table)) % FOLDS
    held_out = np.concatenate(
        [changes[fold == own, changes[fold != own].mean(axis=0).argmin()] for own in range(FOLDS)]
    )
    print(f"Weights of {', '.join(NAMES)}: fitted {GRID[changes.mean(axis=0).argmin()].round(2)}, in use {in_use}.")
    error = held_out.std() / len(held_out) ** 0.5
    print(f"On held-out tables, fitted weights change the RMSE by {held_out.mean():+.2f}% ± {error:.2f}%.")


if __name__ == "__main__":
    main()
