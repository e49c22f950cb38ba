"""Predictions, intervals and a verdict on transfer, from a table whose rows come from several domains."""

from typing import TYPE_CHECKING

from shift_core.lazy import lazy_attributes

if TYPE_CHECKING:
    from scr_dino.comparison import compare
    from scr_dino.estimator import ShiftRegressor
    from scr_dino.loading import load
    from scr_dino.reading import read_table
    from shift_core.validation.selection import target_folds, target_scorer

__all__ = ["ShiftRegressor", "compare", "load", "read_table", "target_folds", "target_scorer"]

_HOMES = {
    "ShiftRegressor": "scr_dino.estimator",
    "compare": "scr_dino.comparison",
    "load": "scr_dino.loading",
    "read_table": "scr_dino.reading",
    "target_folds": "shift_core.validation.selection",
    "target_scorer": "shift_core.validation.selection",
}
__getattr__ = lazy_attributes(__name__, _HOMES)
