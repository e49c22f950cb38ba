"""The default DINO-INIT: GPs on warped and on plain labels, weighed against one that ignores the source."""

from dataclasses import dataclass, replace
from functools import cached_property

import jax
import numpy as np
from scipy.special import expit

from dino import distribution, warp
from dino.covariances import adaptive
from dino.covariances.adaptive import AdaptiveCovariance
from dino.evidence import Evidence, Start, draw_batches, learn, prior_cost, start_from, target_costs
from dino.experts import Hypothesis
from dino.features.components import SpectrumComponents
from dino.features.views import Views
from dino.warp import LabelMap
from shift_core.data.rows import Rows, target_first_sample
from shift_core.training.loop import History
from shift_core.training.padding import pad_rows
from shift_core.types import Params
from shift_core.validation.plan import MIN_TARGET_LABELS
from shift_core.validation.stacking import Weights

BASIS_SIZE = 32
JUDGING_ROWS = 512
MAX_ROWS_FOR_AVERAGING = 50_000
MIN_WEIGHT = 0.02
# Log odds that the evidence must overcome before the source is flipped or rescaled, or else ignored.
ODDS_AGAINST_NEW_UNIT = 3.0
ODDS_AGAINST_UNRELATED = 3.0
SPECTRUM_PRIOR = {"linear": (1.0, 3.0), "group_scale": (0.0, 1.5), "target_noise": (0.0, 0.7)}
# Many calibrations are almost exactly linear in the raw spectrum, which is far from the usual start.
LINEAR_SPECTRUM_START = {"linear": 3.0, "amplitude": -4.0, "noise": np.log(0.01)}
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
    search = _Search(covariance, views, training, constants, target_first_sample(rng, training.in_target, JUDGING_ROWS))
    starts = search.starts()
    learned, history = learn(Evidence(covariance), training, draw_batches(training, rng), constants, starts, progress)

    params = [constants | start.constants | values for start, values in zip(starts, learned, strict=True)]
    warped = replace(search.labels, warp={name: learned[0][name] for name in warp.PRIOR})
    related = [(params[0], warped), (params[1], search.labels)]
    if len(training.y) > MAX_ROWS_FOR_AVERAGING:
        del related[0]
    share = search.share_unrelated(starts[1:], learned[1:]) if search.adapts else 0.0
    weights = Weights((1 - share) / len(related), 1 / len(related))
    hypotheses = [Hypothesis(covariance, *own, rows.trainable, weights) for own in related]
    if share:
        in_target = rows.trainable & rows.in_target
        hypotheses.append(Hypothesis(covariance, params[2], search.target_labels, in_target, Weights(share, 0.0)))
    return hypotheses, history


@dataclass(frozen=True)
class _Search:
    """The starting points on the labelled `rows`, and the choices made by the likelihood of those at `judged`."""

    covariance: AdaptiveCovariance
    views: Views
    rows: Rows
    constants: Params
    judged: np.ndarray

    @cached_property
    def adapts(self) -> bool:
        return bool(self.rows.in_target.sum() >= MIN_TARGET_LABELS and not self.rows.in_target.all())

    @cached_property
    def labels(self) -> LabelMap:
        return LabelMap.fit(self.rows.y, self.rows.y[~self.rows.in_target] if self.adapts else self.rows.y)

    @cached_property
    def target_labels(self) -> LabelMap:
        y = self.rows.y[self.rows.in_target]
        return LabelMap.fit(y, y)

    def starts(self) -> list[Start]:
        """On warped labels, on plain ones, and if there is a choice to make, on the target's alone."""
        unit = self._unit() if self.adapts else 1.0
        warped, plain = self._start(self.labels, unit, warps=True), self._start(self.labels, unit)
        if isinstance(self.views.source, SpectrumComponents):
            plain.centre.update({name: np.asarray(centre) for name, centre in LINEAR_SPECTRUM_START.items()})
            plain.centre["group_scale"][-2:] = DERIVED_VIEW_LOG_SCALE
        if not self.adapts:
            return [warped, plain]
        alone = self._start(self.target_labels, 1.0)
        alone.labels[~self.rows.in_target] = np.nan
        return [warped, plain, alone]

    def share_unrelated(self, starts: list[Start], learned: list[Params]) -> float:
        """The probability of the second, target-only run. What was fitted to the target pays its prior cost."""
        runs = list(zip(starts, learned, strict=True))
        related, unrelated = self._costs([start._replace(centre=values) for start, values in runs])
        priors = [jax.device_get(prior_cost(values, start.centre, start.width)) for start, values in runs]
        related += sum(priors[0][name] for name in _TARGET_SPECIFIC)
        rescaling = self.rows.in_target[self.judged].sum() * np.log(self.target_labels.scale / self.labels.scale).sum()
        unrelated += sum(priors[1].values()) + rescaling
        share = float(expit(related - unrelated - ODDS_AGAINST_UNRELATED))
        return share if MIN_WEIGHT <= share <= 1 - MIN_WEIGHT else float(round(share))

    @cached_property
    def _scale_ratio(self) -> float:
        return float(np.mean(self.target_labels.scale / self.labels.scale))

    def _unit(self) -> float:
        """The factor from the source's labels to the target's: one, unless the labels insist."""
        ratio = self._scale_ratio
        units = np.array([1, -1, ratio, -ratio] if abs(np.log(ratio)) > np.log(2) else [1.0, -1.0])
        costs = self._costs([self._start(self.labels, unit) for unit in units])
        return units[np.argmin(costs + ODDS_AGAINST_NEW_UNIT * (units != 1))]

    def _costs(self, starts: list[Start]) -> np.ndarray:
        return target_costs(self.covariance, self.rows, self.judged, self.constants, starts)

    def _start(self, labels: LabelMap, unit: float, warps: bool = False) -> Start:
        prior = (
            adaptive.PRIOR | warp.PRIOR | (SPECTRUM_PRIOR if isinstance(self.views.source, SpectrumComponents) else {})
        )
        if not warps:
            prior["power"] = (1.0, _FIXED)
        if self.adapts:
            gap = (self.target_labels.centre - self.labels.centre) / self.labels.scale / max(self._scale_ratio, 1)
            prior["target_offset"] = (np.log1p(np.mean(gap**2)), prior["target_offset"][1])
        elif not self.rows.in_target.any():
            # With no label of its own, the target is taken to stray like any source, as the calibration assumes.
            prior["target_offset"] = prior["source_offset"]
        shapes = dict.fromkeys(warp.PRIOR, int(self.rows.y.shape[1]))
        shapes |= {"group_scale": self.views.group.max() + 1, "gaussian": self.covariance.gaussianised}
        constants = {"unit": np.asarray(unit, float), "lowest": labels.lowest}
        return start_from(prior, shapes, constants, labels.forward(self.rows.y))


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
