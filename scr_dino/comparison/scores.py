"""Errors with their uncertainty, and the verdict on transfer."""

import numpy as np
import pandas as pd

from scr_dino.comparison.trials import BLEND, CONSTANT, MIN_LABELS, SOURCE_ONLY, TARGET_ONLY, Trials
from shift_core.validation.paired import paired_test, rmse_range

NEGLIGIBLE_CHANGE = 0.01


def error_table(trials: Trials) -> pd.DataFrame:
    plan, rows = trials.plan, {}
    weight = plan.rows.weight[plan.checked]
    for name, predicted in trials.predictions.items():
        errors = predicted - trials.y
        rows[name] = dict(zip(("rmse", "rmse_low", "rmse_high"), rmse_range(errors, weight, plan.cluster), strict=True))
        rows[name]["mae"] = np.average(np.abs(errors), weights=weight)
        if name in trials.intervals:
            lower, upper = trials.intervals[name]
            rows[name] |= {
                "coverage": np.mean((lower <= trials.y) & (trials.y <= upper)),
                "width": np.mean(upper - lower),
            }
    return pd.DataFrame(rows).T.sort_values("rmse", kind="stable").rename_axis("method")


def verdict(trials: Trials) -> str:
    plan = trials.plan

    def against(rival: str, described: str) -> tuple[int, str]:
        errors = (trials.predictions[name] - trials.y for name in (BLEND, rival))
        change, p_value, sign = paired_test(*errors, plan.rows.weight[plan.checked], plan.cluster)  # type: ignore[call-arg]
        if abs(change) < NEGLIGIBLE_CHANGE:
            return 0, f"about the same as {described}"
        text = f"{abs(change):.0%} {'lower' if change < 0 else 'higher'} than {described}"
        return sign, text if sign else f"{text} (which may be chance: p = {p_value:.2f})"

    if TARGET_ONLY not in trials.predictions:
        return (
            f"Judging transfer needs {MIN_LABELS} labels each in the source and the target; on held-out {plan.scheme}, "
            f"the error is {against(CONSTANT, 'that of always predicting the mean')[1]}."
        )
    sign, target_text = against(TARGET_ONLY, "with the new data alone")
    # Data that does not even beat the target's mean has taught nothing, however poor a fit on few labels is.
    if sign < 0 and against(CONSTANT, "")[0] >= 0:
        sign, target_text = 0, f"{target_text} (but not clearly lower than that of their mean)"
    labels = f"these {plan.independent_labels:,} independent labels"
    effect = {-1: "helped", 0: f"made no clear difference on {labels}", 1: "did harm"}[sign]
    return (
        f"The old data {effect}: using both, the error is {target_text}, "
        f"and {against(SOURCE_ONLY, 'with the old data alone')[1]}."
    )
