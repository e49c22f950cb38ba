"""The models that `ShiftRegressor` blends, and which of them suit which data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from dino import DINORegressor, DINOTrainRegressor
from scr_dino.candidates.plain import USES, PlainRegressor
from scr_jax import SCRRegressor
from shift_core.data.rows import Rows
from shift_core.estimator import ShiftEstimator
from shift_core.names import look_up
from shift_core.validation.plan import validation_scheme


@dataclass(frozen=True)
class Candidate:
    """`prior` is its relative weight before any evidence. It starts only if `least_seconds` of the budget remain."""

    build: Callable[[], ShiftEstimator]
    prior: float = 0.01
    least_seconds: float = 0.0


CANDIDATES = {
    "dino": Candidate(DINORegressor, prior=0.55),
    **{
        f"{learner}_{use}": Candidate(partial(PlainRegressor, learner, use))
        for learner in ("ridge", "trees")
        for use in USES
    },
    "ridge_pooled": Candidate(partial(PlainRegressor, "ridge"), prior=0.2),
    "trees_pooled": Candidate(partial(PlainRegressor, "trees"), prior=0.1),
    "trees_residual": Candidate(partial(PlainRegressor, "trees", "residual"), prior=0.05),
    "forest_pooled": Candidate(partial(PlainRegressor, "forest"), prior=0.1),
    "scr": Candidate(SCRRegressor, prior=0.8, least_seconds=10),
    "dino_train": Candidate(DINOTrainRegressor, prior=0.6, least_seconds=30),
}


def choose_candidates(names: Sequence[str] | None, rows: Rows) -> list[str]:
    """The user's own list, or the suitable ones in the order that a time budget should take them."""
    if names is not None:
        if isinstance(names, str) or not len(names):
            raise ValueError(f"candidates must be a list of names, like ['dino', 'trees_pooled']; got {names!r}.")
        for name in names:
            look_up("candidate", name, CANDIDATES)
        return list(dict.fromkeys(names))
    adapts = validation_scheme(rows) == "target labels" and (rows.trainable & ~rows.in_target).any()
    if rows.x.ndim == 4:
        return ["dino", "ridge_pooled", "dino_train" if adapts else "scr"]
    pooled = ["dino", "ridge_pooled", "trees_pooled", "forest_pooled"]
    if not adapts:
        return [*pooled, "scr"]
    return pooled + [f"{learner}_{use}" for learner in ("ridge", "trees") for use in USES if use != "pooled"]
