"""The default DINO-INIT: GPs on warped and on plain labels, weighed against one that ignores the source."""

from dataclasses import replace

import jax
import numpy as np
from scipy.special import expit

from dino import distribution, warp
from dino.covariances import adaptive
from dino.covariances.adaptive import AdaptiveCovariance
from dino.evidence import Evidence, Start, draw_batches, learn, prior_cost, start_from, target_costs
from dino.experts import Hypothesis
from dino.features.views import Views
from dino.warp import LabelMap
from shift_core.folds import MIN_TARGET_LABELS
from shift_core.padding import pad_rows
from shift_core.rows import Rows, target_first_sample
from shift_core.spectra import Spectrum
from shift_core.training import History
from shift_core.types import Params

BASIS_SIZE = 32
JUDGING_ROWS = 512
MAX_ROWS_FOR_AVERAGING = 50_000
MIN_WEIGHT = 0.02
# Log odds that the evidence must overcome before the source is flipped or rescaled, or else ignored.
ODDS_AGAINST_NEW_UNIT = 3.0
ODDS_AGAINST_UNRELATED = 3.0
SPECTRUM_PRIOR = {"linear": (1.0, 3.0), "group_scale": (0.0, 1.5), "target_noise": (0.0, 0.7)}
# Many calibrations are almost exactly linear in the raw spectrum, which is far from the usual start.
LINEAR_SPECTRUM_PRIOR = {"linear": (3.0, 3.0), "amplitude": (-4.0, 1.0), "noise": (np.log(0.01), 3.0)}
DERIVED_VIEW_LOG_SCALE = -3.0
_FIXED = 1e-6
_TARGET_SPECIFIC = ("loading", "centring", *(name for name in adaptive.PRIOR if name.startswith("target_")))


def propose(
    covariance: AdaptiveCovariance,
    views: Views,
    rows: Rows,
    basis_size: int | None,
    rng: np.random.Generator,
    progress: bool,
) -> tuple[list[Hypothesis], History]:
    constants = _constants(views, rows, basis_size or BASIS_SIZE, rng)
    training = rows.take(np.flatnonzero(rows.trainable))
    y, in_target = training.y, training.in_target
    adapts = in_target.sum() >= MIN_TARGET_LABELS and not in_target.all()
    prior = adaptive.PRIOR | warp.PRIOR | (SPECTRUM_PRIOR if isinstance(views.source, Spectrum) else {})
    shapes = {
        "group_scale": views.group.max() + 1,
        "gaussian": covariance.gaussianised,
        "power": y.shape[1],
        "gap": y.shape[1],
    }

    def start(labels: LabelMap, unit: float, warps: bool = False, uses: np.ndarray | bool = True) -> Start:
        own = {"unit": np.asarray(unit, float), "lowest": labels.lowest}
        shown = np.where(np.reshape(uses, (-1, 1)), labels.forward(y), np.nan)
        return start_from(prior if warps else prior | {"power": (1.0, _FIXED)}, shapes, own, shown)

    def costs(starts: list[Start]) -> np.ndarray:
        return target_costs(covariance, training, judged, constants, starts)

    judged = target_first_sample(rng, in_target, JUDGING_ROWS)
    labels, unit = LabelMap.fit(y, y[~in_target] if adapts else y), 1.0
    if adapts:
        alone = LabelMap.fit(y[in_target], y[in_target])
        ratio = float(np.mean(alone.scale / labels.scale))
        units = [1.0, -1.0] + ([ratio, -ratio] if abs(np.log(ratio)) > np.log(2) else [])
        prior["target_offset"] = (
            np.log1p(np.mean(((alone.centre - labels.centre) / labels.scale / max(ratio, 1)) ** 2)),
            1.5,
        )
        unit = units[
            np.argmin(costs([start(labels, unit) for unit in units]) + ODDS_AGAINST_NEW_UNIT * (np.array(units) != 1))
        ]
    elif not in_target.any():
        # With no label of its own, the target is taken to stray like any source, as the calibration assumes.
        prior["target_offset"] = prior["source_offset"]
    starts = [start(labels, unit, warps=True), start(labels, unit)]
    if isinstance(views.source, Spectrum):
        starts[1].centre.update({name: np.asarray(centre) for name, (centre, _) in LINEAR_SPECTRUM_PRIOR.items()})
        starts[1].centre["group_scale"][-2:] = DERIVED_VIEW_LOG_SCALE
    if adapts:
        starts.append(start(alone, 1.0, uses=in_target))
    learned, history = learn(Evidence(covariance), training, draw_batches(training, rng), constants, starts, progress)

    params = [constants | own.constants | values for own, values in zip(starts, learned, strict=True)]
    warped = replace(labels, warp={name: learned[0][name] for name in warp.PRIOR})
    hypotheses = [
        Hypothesis(covariance, params[0], warped, rows.trainable, 0.5),
        Hypothesis(covariance, params[1], labels, rows.trainable, 0.5),
    ]
    if len(y) > MAX_ROWS_FOR_AVERAGING:
        hypotheses = [hypotheses[1]._replace(weight=1.0)]
    if not adapts:
        return hypotheses, history

    related, unrelated = costs(
        [own._replace(centre=values) for own, values in zip(starts[1:], learned[1:], strict=True)]
    )
    # Hyperparameters that were fitted to the target's labels pay their prior cost.
    related_prior, unrelated_prior = (
        jax.device_get(prior_cost(learned[n], starts[n].centre, starts[n].width)) for n in (1, 2)
    )
    related += sum(related_prior[name] for name in _TARGET_SPECIFIC)
    unrelated += sum(unrelated_prior.values()) + in_target[judged].sum() * np.log(alone.scale / labels.scale).sum()
    share = float(expit(related - unrelated - ODDS_AGAINST_UNRELATED))
    target_only = Hypothesis(covariance, params[2], alone, rows.trainable & rows.in_target)
    if share < MIN_WEIGHT or share > 1 - MIN_WEIGHT:
        return (hypotheses if share < MIN_WEIGHT else [target_only]), history
    return [
        *(own._replace(weight=(1 - share) * own.weight) for own in hypotheses),
        target_only._replace(weight=share),
    ], history


def _constants(views: Views, rows: Rows, basis_size: int, rng: np.random.Generator) -> Params:
    usable = np.flatnonzero(~rows.validation)
    chosen = usable[distribution.choose_basis(rows.domain[usable], rows.labelled[usable], basis_size, rng)]
    basis = rows.take(pad_rows(chosen, 2 * basis_size))
    # The padding belongs to no domain.
    basis_domain = np.where(np.arange(2 * basis_size) < len(chosen), basis.domain, -2)
    source, target = (~rows.validation & side for side in (~rows.in_target, rows.in_target))
    mean_gap = np.zeros(rows.x.shape[1])
    if source.any() and target.sum() >= MIN_TARGET_LABELS:
        mean_gap = rows.x.mean(axis=0, where=target[:, None]) - rows.x.mean(axis=0, where=source[:, None])
    return {
        "group": views.group,
        "weight": views.weight,
        "mean_gap": mean_gap[: len(views.group)],
        "several_sources": np.asarray(float(len(np.unique(rows.domain[source & rows.labelled])) > 1)),
        "basis": basis.x,
        "basis_domain": basis_domain,
    }
