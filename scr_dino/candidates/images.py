"""Which candidates suit images."""

import numpy as np

from shift_core.data.rows import Prediction, Rows
from shift_core.validation.plan import SplitPlan

ON_PIXELS = ("dino", "output_kernel")
PRETRAINED = ("output_kernel_pretrained", "dino_pretrained")
NETWORKS = ("scr", "dino_train")
# An RMSE from n labels is uncertain by about 1/sqrt(2n) of itself. A clear lead is this many times that.
CLEAR_LEAD = 2.0
MAX_LABELS_WITHOUT_NETWORK = 2000


def kernel_candidates(has_weights: bool) -> list[str]:
    """Pixels stay apart from pretrained features. Those can fit every known domain better and yet fail in a new one,
    which held-out errors show and a GP's likelihood does not.
    """
    return [*PRETRAINED * has_weights, *ON_PIXELS]


def is_outclassed(name: str, held_out: dict[str, Prediction], rows: Rows, plan: SplitPlan) -> bool:
    """A network trained from nothing takes minutes, and few images will not teach it what pretraining clearly did."""
    if name not in NETWORKS or rows.trainable.sum() > MAX_LABELS_WITHOUT_NETWORK or not len(plan.checked):
        return False
    pretrained, pixels = (
        [np.linalg.norm(plan.rmse(held_out[own].mean)) for own in names if own in held_out]
        for names in (PRETRAINED, ON_PIXELS)
    )
    lead = CLEAR_LEAD / np.sqrt(2 * plan.evidence.sum())
    return bool(pretrained and pixels and min(pretrained) < (1 - lead) * min(pixels))
