"""The spectral GP as a scikit-learn regressor."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from dino.spectra.averaging import Average
from dino.spectra.features import SpectralFeatures
from dino.spectra.source import Source, teaching_rows
from shift_core.data.domains import TARGET
from shift_core.data.rows import Prediction, Rows
from shift_core.data.spectra import Spectrum
from shift_core.estimator import ShiftEstimator
from shift_core.storage.schema import storable
from shift_core.validation.plan import Fold, SplitPlan

# Fractions of the labels' variance. With more than this unexplained, another kind of model may add something.
ROOM, ROOM_BESIDE_OTHER_COLUMNS = 0.15, 0.03
_ROWS_AT_ONCE = 2048


@storable("spectral_gp.model")
class SpectralGPRegressor(ShiftEstimator):
    """Gaussian processes on a spectrum, averaged over pretreatments and over the ways that the target may differ.

    It learns from target labels, from transfer standards (a group with rows in a source and in the target), or from
    neither. Time and memory are linear in the rows.

    Args:
        target_domain: The label in `sample_domain` that marks the target.
        random_state: Seeds everything.
    """

    features_: SpectralFeatures
    source_: Source | None
    unsettled_: Source | None

    def __init__(self, *, target_domain: Any = None, random_state: Any = None) -> None:
        self.target_domain = target_domain
        self.random_state = random_state

    def _fit(self, rows: Rows, plan: SplitPlan, rng: np.random.Generator) -> Prediction:
        # Hundreds of small factorisations gain nothing from threads, and lose much on a busy machine.
        with threadpool_limits(1, "blas"):
            return super()._fit(rows, plan, rng)

    def _tune(self, rows: Rows, rng: np.random.Generator) -> None:
        spectrum = Spectrum.find(rows.x[~rows.validation], self.encoder_)
        if spectrum is None:
            raise ValueError(
                "The spectral GP needs a spectrum: at least 8 rows, and 50 adjacent columns that each move with the "
                "next, or 20 that are named by wavelength."
            )
        self.features_, self.source_ = SpectralFeatures.fit(spectrum, rows, teaching_rows(rows), rng), None

    def _settle(self, rows: Rows, rng: np.random.Generator) -> None:
        self.source_ = Source.fit(self.features_, rows) if np.array_equal(teaching_rows(rows), rows.settled) else None

    def _condition(self, rows: Rows, rng: np.random.Generator) -> None:
        teaching, self.unsettled_ = teaching_rows(rows), None
        if not rows.settled.any():
            self.source_ = None if rows.in_target[teaching].any() else Source.fit(self.features_, rows)
        if self.source_ is None or (teaching & rows.settled.any() & ~rows.settled & ~rows.in_target).any():
            self.unsettled_ = Source.fit(self.features_, rows)
        late = rows.trainable & (~teaching if self.unsettled_ else rows.in_target)
        self.target_ = self._source.for_target(self.features_, rows.take(np.flatnonzero(late)))

    def _predict_fold(
        self, rows: Rows, plan: SplitPlan, fold: Fold, rng: np.random.Generator, retune: bool
    ) -> Prediction:
        """A held-out sample is no standard either. Tuning all but ignores the labels, so no fold repeats it."""
        apart = np.where(fold.hidden & rows.in_target, rows.group + rows.group.max() + 1, rows.group)
        return super()._predict_fold(rows._replace(group=apart), plan, fold, rng, retune=False)

    def _predict(self, x: np.ndarray, domain: np.ndarray) -> Prediction:
        mean, variance = self._apply(x, domain, Average.mean, lambda own, sets: own.variance(sets) + own.noise)
        return Prediction(mean, np.sqrt(variance))

    def _predict_mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return self._apply(x, domain, Average.mean)[0]

    def _covariance(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        """Of new observations, `(rows, rows, outputs)`."""
        covariance, noise = self._function_and_noise(x, domain)
        covariance[np.diag_indices(len(x))] += noise
        return covariance

    def _joint(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The function's covariance and each row's noise, averaged over the outputs."""
        covariance, noise = self._function_and_noise(x, domain)
        return covariance.mean(axis=-1), noise.mean(axis=-1)

    def _leaves_room(self) -> bool:
        """Whether another kind of model could add much. None can use transfer standards as this one does."""
        outputs = self._source.outputs
        if outputs[0].standardised:
            return False
        errors = [min(fit.error for pair in output.fits for fit in pair) for output in outputs]
        # A flag for a gap in a band is no other column.
        spectrum, table = self.features_.spectrum, self.encoder_.table
        has_others = table is not None and len(np.unique(table.origin)) > spectrum.stop - spectrum.start
        return max(errors) > (ROOM_BESIDE_OTHER_COLUMNS if has_others else ROOM)

    def _function_and_noise(self, x: np.ndarray, domain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The function's covariance `(rows, rows, outputs)`, none between source and target, and each row's noise."""
        covariance, noise = np.zeros((len(x), len(x), len(self.target_))), np.empty((len(x), len(self.target_)))
        for positions, averages in self._sides(domain):
            sets = self.features_(x[positions])
            for output, average in enumerate(averages):
                left, right = average.covariance_factors(sets)
                covariance[positions[:, None], positions, output] = left @ right.T
                noise[positions, output] = average.noise
        return (covariance + covariance.swapaxes(0, 1)) / 2, noise

    def _apply(
        self, x: np.ndarray, domain: np.ndarray, *functions: Callable[[Average, list[np.ndarray]], np.ndarray]
    ) -> np.ndarray:
        values = np.empty((len(functions), len(x), len(self.target_)))
        for positions, averages in self._sides(domain):
            for block in np.array_split(positions, 1 + len(positions) // _ROWS_AT_ONCE):
                sets = self.features_(x[block])
                values[:, block] = [
                    np.column_stack([function(own, sets) for own in averages]) for function in functions
                ]
        return values

    def _sides(self, domain: np.ndarray) -> Iterator[tuple[np.ndarray, list[Average]]]:
        if len(positions := np.flatnonzero(domain == TARGET)):
            yield positions, self.target_
        if len(positions := np.flatnonzero(domain != TARGET)):
            yield positions, [output.for_source for output in self._source.outputs]

    @property
    def _source(self) -> Source:
        source = self.unsettled_ or self.source_
        assert source is not None
        return source

    @property
    def _needs_settled_rows(self) -> bool:
        return self.source_ is None
