"""Taking the instrument's part of a shift out of the target's rows, without any target label.

Other samples move the mean along the directions in which samples vary, and in proportion to that variation. Another
instrument also moves it where samples hardly vary. Transfer standards show the instrument's part directly.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from shift_core.data.components import principal_axes, typicality
from shift_core.data.domains import TARGET
from shift_core.data.inputs import InputEncoder
from shift_core.data.rows import Rows, nested_sample
from shift_core.data.spectra import Spectrum
from shift_core.data.standards import Standards
from shift_core.numerics import reciprocal
from shift_core.storage.schema import storable

MAX_ROWS = 2048
MIN_SOURCE_ROWS = 12
ROWS_PER_COMPONENT = 3
SPECTRUM_COMPONENTS = (15, 30)
MAX_READINGS, MIN_DISTINCT_READINGS = 100, 20
GAIN_SPREAD = 0.3
# Tables whose inputs had moved had mostly changed in unseen ways too. This much of the labels' variance is added at
# most, and half of it when the mean has moved by this squared distance, in standard deviations per component.
UNSEEN_CHANGE, HALF_DISTANCE = 0.5, 1.0


class ShiftPrior(NamedTuple):
    """How far the mean may move along a principal component.

    Attributes:
        sample_shifts: Typical moves of the samples, in the component's standard deviations, with their probabilities.
        powers: The instrument's move is in proportion to that standard deviation to one of these powers.
        unchanged: The probability that the instrument has not changed.
        temper: Components are not the independent evidence that the model takes them for.
    """

    sample_shifts: dict[float, float]
    powers: tuple[float, ...]
    unchanged: float
    temper: float


FOR_SPECTRA = ShiftPrior({0.0: 0.6, 0.3: 0.3, 1.0: 0.1}, (0.0, 0.25, 0.5), unchanged=0.1, temper=0.5)
# Most tables come from no instrument, so it takes strong evidence to move their rows.
FOR_TABLES = ShiftPrior({0.0: 0.3, 0.3: 0.3, 1.0: 0.3, 3.0: 0.1}, (0.0,), unchanged=0.97, temper=1.0)
_INSTRUMENT_VARIANCES = np.logspace(-2, 6, 25)


@storable("alignment")
@dataclass(frozen=True)
class Alignment:
    """Target rows become `x * gain - offset`.

    `variance` is, for each output, that of the error which the correction may leave in all predictions alike, if no
    target label puts it right.
    """

    gain: np.ndarray
    offset: np.ndarray
    variance: np.ndarray

    @classmethod
    def fit(cls, rows: Rows, encoder: InputEncoder) -> "Alignment | None":
        """None if there is nothing to learn from, or if the target has labels, which show the shift better."""
        used, labelled = ~rows.validation, ~np.isnan(rows.y).all(axis=1)
        if encoder.table is None or (labelled & rows.in_target).any():
            return None
        source, target = (
            rows.take(nested_sample(used & mask, MAX_ROWS)) for mask in (labelled & ~rows.in_target, rows.in_target)
        )
        if len(source.x) < MIN_SOURCE_ROWS or not len(target.x):
            return None
        spectrum = Spectrum.find(np.r_[source.x, target.x], encoder)
        if spectrum is not None:
            columns = np.arange(spectrum.start, spectrum.stop)
        else:
            columns = _readings(source.x[:, : len(encoder.table.numbers)])
            if not len(columns):
                return None
        gain, offset = np.ones(rows.x.shape[1]), np.zeros(rows.x.shape[1])
        if standards := Standards.find(rows):
            scanned = rows.x[standards.scans][:, columns]
            old, new = standards.in_source @ scanned, standards.in_target @ scanned
            # A gain for each band made predictions from spectra worse, since they rest on tiny differences.
            gain[columns] = _gains(old, new) if spectrum is None else 1.0
            offset[columns] = np.mean(new * gain[columns] - old, axis=0)
            return cls(gain, offset, np.zeros(rows.y.shape[1]))
        if spectrum is not None:
            offset[columns], variance = _spectrum_offset(spectrum, source, target)
        elif len(columns) <= min(MAX_READINGS, len(source.x) / ROWS_PER_COMPONENT):
            offset[columns], variance = _table_offset(columns, source, target)
        else:
            return None
        return cls(gain, offset, variance)

    def __call__(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return np.where((domain == TARGET)[:, None], x * self.gain - self.offset, x)


class _Split(NamedTuple):
    """The samples' part of a gap, as a combination of centred source rows, and its effect on the labels.

    `distance` is the whole gap's mean square, in standard deviations of the components, less what chance explains.
    """

    combination: np.ndarray
    effect: np.ndarray
    variance: np.ndarray
    distance: float


def _spectrum_offset(spectrum: Spectrum, source: Rows, target: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Derivatives ignore the baseline, which both samples and instruments move. Several splits are averaged."""
    old, new = (
        [spectrum.pretreatments[name](spectrum.bands(own.x)) for name in ("slope", "curvature")]
        for own in (source, target)
    )
    source, target = _without_wild_rows(source, old[0]), _without_wild_rows(target, new[0])
    counts = sorted({min(most, len(source.x) // ROWS_PER_COMPONENT) for most in SPECTRUM_COMPONENTS})
    pairs = zip(old, new, strict=True)
    splits = [_split_gap(*pair, source, target, most, FOR_SPECTRA) for pair in pairs for most in counts]
    combination, effect, variance, _ = map(np.array, zip(*splits, strict=True))
    offset = _remainder(source, target, combination.mean(axis=0))
    return offset[spectrum.start : spectrum.stop], variance.mean(axis=0) + effect.var(axis=0)


def _table_offset(columns: np.ndarray, source: Rows, target: Rows) -> tuple[np.ndarray, np.ndarray]:
    old, new = source.x[:, columns], target.x[:, columns]
    source, target = _without_wild_rows(source, old), _without_wild_rows(target, new)
    scale = reciprocal(old.std(axis=0))
    split = _split_gap(old * scale, new * scale, source, target, len(columns), FOR_TABLES)
    unseen = UNSEEN_CHANGE * split.distance / (split.distance + HALF_DISTANCE) * np.nanvar(source.y, axis=0)
    return _remainder(source, target, split.combination)[columns], split.variance + unseen


def _split_gap(old: np.ndarray, new: np.ndarray, source: Rows, target: Rows, most: int, prior: ShiftPrior) -> _Split:
    """The posterior of the samples' part of the gap between the means, over the hypotheses of `prior`."""
    centre, root = source.weight @ old, np.sqrt(source.weight)[:, None]
    axes = principal_axes((old - centre) * root, most)
    scores = (old - centre) @ axes
    spread = np.sqrt(source.weight @ scores**2)
    gap = (target.weight @ new - centre) @ axes / spread
    loadings = scores / spread * source.weight[:, None]
    slopes = loadings.T @ np.nan_to_num(source.y - np.nanmean(source.y, axis=0))

    chance = sum(1 / len(np.unique(own.group)) for own in (source, target))
    by_samples = chance + np.square(list(prior.sample_shifts))[:, None, None, None]
    shape = (spread / spread.min(initial=np.inf)) ** (2 * np.array(prior.powers)[:, None] - 2)
    total = by_samples + np.r_[0.0, _INSTRUMENT_VARIANCES][:, None, None] * shape
    changed = np.full(len(_INSTRUMENT_VARIANCES), (1 - prior.unchanged) / len(_INSTRUMENT_VARIANCES))
    log_prior = np.log(np.outer(list(prior.sample_shifts.values()), np.r_[prior.unchanged, changed]))[..., None]
    probability = softmax(log_prior - prior.temper / 2 * np.sum(gap**2 / total + np.log(total), axis=-1))

    fraction = by_samples / total
    moved = np.tensordot(probability, fraction, 3) * gap
    spreads = (by_samples * (1 - fraction)) @ slopes**2 + ((fraction * gap - moved) @ slopes) ** 2
    distance = max(float(gap @ gap) / max(len(gap), 1) - chance, 0.0)
    return _Split(loadings @ moved, moved @ slopes, np.tensordot(probability, spreads, 3), distance)


def _remainder(source: Rows, target: Rows, combination: np.ndarray) -> np.ndarray:
    return target.weight @ target.x - (source.weight + combination) @ source.x


def _without_wild_rows(rows: Rows, values: np.ndarray) -> Rows:
    """The rows with weights that sum to one."""
    weight = rows.weight * typicality(values)
    return rows._replace(weight=weight / weight.sum())


def _readings(numbers: np.ndarray) -> np.ndarray:
    """The columns that could come from a sensor, unlike counts, grades and codes."""
    steps = np.count_nonzero(np.diff(np.sort(numbers, axis=0), axis=0), axis=0)
    return np.flatnonzero(steps + 1 >= min(MIN_DISTINCT_READINGS, len(numbers)))


def _gains(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Each column's slope of old on new readings, drawn towards 1 as far as the standards leave it in doubt."""
    if len(old) < 3:
        return np.ones(old.shape[1])
    old, new = old - old.mean(axis=0), new - new.mean(axis=0)
    squares, products = np.sum(new**2, axis=0), np.sum(new * old, axis=0)
    noise = np.sum((old - new * products * reciprocal(squares)) ** 2, axis=0) / (len(old) - 2)
    return 1 + (products - squares) * reciprocal(squares + noise / GAIN_SPREAD**2)
