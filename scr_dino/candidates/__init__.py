"""The models that `ShiftRegressor` blends, and which of them suit which data."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import clone, is_regressor

from dino.features.image_blocks import has_images
from scr_dino.candidates.images import kernel_candidates
from scr_dino.candidates.plain import USES, PlainRegressor
from shift_core.data.inputs import InputEncoder
from shift_core.data.rows import Rows
from shift_core.data.spectra import Spectrum
from shift_core.estimator import ShiftEstimator
from shift_core.names import look_up
from shift_core.validation.plan import SplitPlan

# The prior weight of a candidate that is not among the defaults.
OTHER_PRIOR = 0.15
MIN_NETWORK_LABELS = 1000


@dataclass(frozen=True)
class Entry:
    """`prior` is its relative weight before any evidence. It starts only if `least_seconds` of the budget remain."""

    build: Callable[[], ShiftEstimator]
    prior: float = OTHER_PRIOR
    least_seconds: float = 0.0


def _imported(name: str, **arguments: Any) -> Callable[[], ShiftEstimator]:
    """Flax is slow to import, so a candidate's module is imported only when it is built."""
    return lambda: pkgutil.resolve_name(name)(**arguments)


_OUTPUT_KERNEL = "scr_dino.candidates.output_kernel:OutputKernelRegressor"
_PLAIN_PRIORS = {"ridge": 0.15, "trees": 0.1, "forest": 0.05}
CANDIDATES = {
    "dino": Entry(_imported("dino:DINORegressor", image_weights=None), prior=0.65),
    "dino_pretrained": Entry(_imported("dino:DINORegressor"), prior=0.3),
    "output_kernel": Entry(_imported(_OUTPUT_KERNEL, image_weights=None), prior=0.3),
    "output_kernel_pretrained": Entry(_imported(_OUTPUT_KERNEL), prior=0.3),
    **{
        f"{learner}_{use}": Entry(
            partial(PlainRegressor, learner, use), prior if use in ("pooled", "residual") else 0.05
        )
        for learner, prior in _PLAIN_PRIORS.items()
        for use in USES
    },
    "scr": Entry(_imported("scr_jax:SCRRegressor"), prior=0.3, least_seconds=10),
    "dino_train": Entry(_imported("dino:DINOTrainRegressor"), prior=0.6, least_seconds=30),
    "nngp": Entry(_imported("dino:NNGPRegressor")),
    "ntkgp": Entry(_imported("dino:NTKGPRegressor")),
    "atgp": Entry(_imported("dino:ATGPRegressor")),
    "tl_ntk": Entry(_imported("dino:TLNTKRegressor"), least_seconds=10),
}


def default_candidates(rows: Rows, plan: SplitPlan, encoder: InputEncoder, has_weights: bool) -> list[str]:
    """The suitable ones, in the order that a time budget should take them."""
    adapts = plan.scheme == "target labels" and (rows.trainable & ~rows.in_target).any()
    use = (
        "residual" if (rows.trainable & rows.in_target).any() and (rows.trainable & ~rows.in_target).any() else "pooled"
    )
    if has_images(encoder):
        networks = ["dino_train" if adapts else "scr"] * (rows.x.ndim == 4)
        return [*kernel_candidates(has_weights), f"ridge_{use}", *networks]
    spectrum = Spectrum.find(rows.x, encoder)
    if spectrum and 2 * (spectrum.stop - spectrum.start) > rows.x.shape[1]:
        # It averages its own calibrations. The others are often many times worse, which a few labels cannot show.
        return ["dino"]
    # A network takes most of a fit's time, and on a table it repays that only with many labels and no shift.
    is_unshifted = plan.scheme == "rows" and not rows.in_target.any() and rows.trainable.sum() >= MIN_NETWORK_LABELS
    networks = ["scr"] if is_unshifted or (rows.x.ndim == 3 and not adapts) else []
    return ["dino", *(f"{learner}_{use}" for learner in _PLAIN_PRIORS), *networks]


def look_up_candidates(given: Sequence[Any]) -> dict[str, Entry]:
    """From names, and pairs of a name and a scikit-learn regressor."""
    if isinstance(given, str) or not len(given):
        raise ValueError(f"candidates must be a list of names, like ['dino', 'trees_pooled']; got {given!r}.")
    entries = {}
    for candidate in given:
        match candidate:
            case str():
                entries[candidate] = look_up("candidate", candidate, CANDIDATES)
            case (str(name), regressor) if hasattr(regressor, "__sklearn_tags__") and is_regressor(regressor):
                if name in entries or name in CANDIDATES:
                    raise ValueError(f"The candidate name {name!r} is taken. Give your regressor another.")
                is_ours = isinstance(regressor, ShiftEstimator)
                entries[name] = Entry(partial(clone, regressor) if is_ours else partial(PlainRegressor, regressor))
            case _:
                raise ValueError(
                    "A candidate is a name, or a name with a scikit-learn regressor, like ('pls', PLSRegression(8)); "
                    f"got {candidate!r}."
                )
    return entries
