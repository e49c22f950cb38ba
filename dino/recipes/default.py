"""The default DINO-INIT: a GP on warped labels that is tuned on the source, and then adapted to the target."""

import numpy as np

from dino import distribution, warp
from dino.components import Prior
from dino.covariances import adaptive
from dino.covariances.adaptive import AdaptiveCovariance
from dino.evidence import BATCH, POOL_ROWS, Evidence, Hyperprior, learn, neighbour_batches
from dino.features.components import SpectrumComponents
from dino.features.kernel_inputs import KernelInputs
from dino.warp import LabelMap
from shift_core.data.rows import Rows, group_sizes, target_first_sample
from shift_core.training.loop import History
from shift_core.training.padding import pad_rows
from shift_core.types import Params
from shift_core.validation.plan import MIN_TARGET_LABELS

BASIS_SIZE = 16
# The second stage picks its neighbourhoods by the scales that the first has learned. Few rows need little of it.
FIRST_STEPS, MAX_SECOND_STEPS, ROWS_PER_SECOND_STEP = 45, 100, 5
LEARNING_RATE = 0.2
MIN_REFERENCE_LABELS = 10
SPECTRUM_PRIOR = {"linear": (1.0, 3.0), "column_scale": (0.0, 1.5)}
_FIXED = 1e-6


def tune(
    covariance: AdaptiveCovariance,
    features: KernelInputs,
    rows: Rows,
    basis_size: int | None,
    rng: np.random.Generator,
    progress: bool,
) -> tuple[Prior, History]:
    """`rows` hold the kernel's inputs."""
    constants = adaptive.constants(features.column, features.weight, features.curved)
    constants |= _basis(rows, basis_size or BASIS_SIZE, rng) | {"mean_gap": mean_gap(rows, len(features.column))}
    seen = rows.take(np.flatnonzero(rows.trainable))
    source = seen.y[~seen.in_target]
    labels = LabelMap.fit(seen.y, source if len(source) >= MIN_REFERENCE_LABELS else seen.y)
    constants |= {
        "lowest": labels.lowest,
        "several_sources": np.asarray(float(len(np.unique(seen.domain[~seen.in_target])) > 1)),
    }
    prior = _hyperprior(features, seen)

    pool = seen.take(target_first_sample(rng, seen.in_target, POOL_ROWS))
    pool = pool._replace(y=labels.forward(pool.y))
    # A batch sees part of the data, so its likelihood counts for more against the prior.
    weight, learned = max(len(pool.y) / BATCH, 1) ** 0.5, prior.centre
    second = [min(MAX_SECOND_STEPS, len(pool.y) // ROWS_PER_SECOND_STEP)] if len(pool.y) > BATCH else []
    for steps in (FIRST_STEPS, *second):
        scales = features.weight * np.exp(learned["column_scale"])[features.column]
        batches = neighbour_batches(pool.x[:, : len(scales)] * scales, rng, steps)
        learned, history = learn(
            Evidence(covariance), pool, batches, constants, prior, learned, LEARNING_RATE, weight, progress
        )
    return Prior(covariance, constants | learned, labels.warped(learned)), history


def mean_gap(rows: Rows, width: int) -> np.ndarray:
    """The target's mean features minus the source's, if there are enough rows to tell."""
    source, target = (~rows.validation & side for side in (~rows.in_target, rows.in_target))
    if not source.any() or target.sum() < MIN_TARGET_LABELS:
        return np.zeros(width)
    return (rows.x.mean(axis=0, where=target[:, None]) - rows.x.mean(axis=0, where=source[:, None]))[:width]


def _hyperprior(features: KernelInputs, seen: Rows) -> Hyperprior:
    table = adaptive.PRIOR | adaptive.TARGET_PRIOR | warp.PRIOR
    if isinstance(features.source, SpectrumComponents):
        table |= SPECTRUM_PRIOR
    for name, side in (("correlation", ~seen.in_target), ("target_correlation", seen.in_target)):
        if group_sizes(seen.group[side]).max(initial=1) == 1:
            table[name] = (adaptive.UNCORRELATED, _FIXED)
    lengths = {
        **dict.fromkeys(warp.PRIOR, int(seen.y.shape[1])),
        **dict.fromkeys(("column_scale", "column_slope"), len(features.column)),
        **dict.fromkeys(("gaussian", "gaussian_slope"), features.corrected),
        "column_curve": len(features.curved),
    }
    return Hyperprior.of(table, lengths)


def _basis(rows: Rows, size: int, rng: np.random.Generator) -> Params:
    usable = np.flatnonzero(~rows.validation)
    chosen = usable[distribution.choose_basis(rows.domain[usable], rows.labelled[usable], size, rng)]
    basis = rows.take(pad_rows(chosen, 2 * size))
    # The padding belongs to no domain.
    return {"basis": basis.x, "basis_domain": np.where(np.arange(2 * size) < len(chosen), basis.domain, -2)}
