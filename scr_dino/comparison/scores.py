"""Errors with their uncertainty, and the verdict on transfer."""

import numpy as np
import pandas as pd

from scr_dino.comparison.trials import BLEND, CONSTANT, MIN_LABELS, SOURCE_ONLY, TARGET_ONLY, Trials
from shift_core.validation.metrics import mae, rmse
from shift_core.validation.plan import Scheme

RESAMPLES = 1000
NEGLIGIBLE_CHANGE = 0.01


def error_table(trials: Trials, rng: np.random.Generator) -> pd.DataFrame:
    resampled = _resampled_rmse(trials, rng)
    rows = {}
    for name, predicted in trials.predictions.items():
        low, high = np.quantile(resampled[name], [0.025, 0.975])
        rows[name] = {
            "rmse": rmse(trials.y, predicted),
            "rmse_low": low,
            "rmse_high": high,
            "mae": mae(trials.y, predicted),
        }
        if name in trials.intervals:
            lower, upper = np.moveaxis(trials.intervals[name], -1, 0)
            rows[name] |= {
                "coverage": np.mean((lower <= trials.y) & (trials.y <= upper)),
                "width": np.mean(upper - lower),
            }
    return pd.DataFrame(rows).T.sort_values("rmse", kind="stable").rename_axis("method")


def verdict(trials: Trials, scheme: Scheme, rng: np.random.Generator) -> str:
    """A difference counts if its paired 95% bootstrap range excludes zero."""
    resampled = _resampled_rmse(trials, rng)

    def against(rival: str, described: str) -> tuple[int, str]:
        ours, theirs = (rmse(trials.y, trials.predictions[name]) for name in (BLEND, rival))
        if not theirs or abs(change := ours / theirs - 1) < NEGLIGIBLE_CHANGE:
            return 0, f"about the same as {described}"
        low, high = np.quantile(resampled[BLEND] / resampled[rival] - 1, [0.025, 0.975])
        text = f"{abs(change):.0%} {'lower' if change < 0 else 'higher'} than {described}"
        if low <= 0 <= high:
            return 0, f"{text} (which may be chance: the 95% range is {low:+.0%} to {high:+.0%})"
        return 1 if high < 0 else -1, text

    if TARGET_ONLY not in trials.predictions:
        held = "domains" if scheme == "domains" else "rows"
        return (
            f"Judging transfer needs {MIN_LABELS} labels each in the source and the target; on held-out {held}, "
            f"the error is {against(CONSTANT, 'that of always predicting the mean')[1]}."
        )
    sign, target_text = against(TARGET_ONLY, "with the new data alone")
    effect = {1: "helped", 0: f"made no clear difference on these {len(trials.y):,} labels", -1: "did harm"}[sign]
    return (
        f"The old data {effect}: using both, the error is {target_text}, "
        f"and {against(SOURCE_ONLY, 'with the old data alone')[1]}."
    )


def _resampled_rmse(trials: Trials, rng: np.random.Generator) -> pd.DataFrame:
    """Every method on the same bootstrap reweightings of the held-out rows."""
    squared = np.column_stack(
        [np.mean((predicted - trials.y) ** 2, axis=1) for predicted in trials.predictions.values()]
    )
    weights = rng.dirichlet(np.ones(len(squared)), RESAMPLES)
    return pd.DataFrame(np.sqrt(weights @ squared), columns=list(trials.predictions))
