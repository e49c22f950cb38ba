"""Predictions, intervals and a verdict on transfer, from a table whose rows come from several domains."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scr_dino.comparison import compare
    from scr_dino.estimator import ShiftRegressor
    from scr_dino.loading import load
    from scr_dino.reading import read_table
    from shift_core.validation.plan import target_folds

__all__ = ["ShiftRegressor", "compare", "load", "read_table", "target_folds"]

# Imported on first use, so that `scr-dino --help` does not wait for JAX.
_HOMES = {
    "ShiftRegressor": "scr_dino.estimator",
    "compare": "scr_dino.comparison",
    "load": "scr_dino.loading",
    "read_table": "scr_dino.reading",
    "target_folds": "shift_core.validation.plan",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scr_dino' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
