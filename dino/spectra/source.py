"""All that the spectral GP learns before it sees a target label."""

from dataclasses import dataclass

import numpy as np

from dino.spectra.averaging import Average
from dino.spectra.calibrations import Calibrations, Scans
from dino.spectra.features import SpectralFeatures
from dino.spectra.transfer import Moments
from shift_core.data.rows import Rows, group_sizes, nested_sample
from shift_core.data.standards import Standards
from shift_core.storage.schema import storable

MIN_SOURCE_LABELS = 10
MAX_DESCRIBED_ROWS = 256


def teaching_rows(rows: Rows) -> np.ndarray:
    """The labelled source rows, joined by the target's if they alone are too few to calibrate on."""
    source, target = (len(np.unique(rows.group[rows.trainable & side])) for side in (~rows.in_target, rows.in_target))
    return rows.trainable if source < min(MIN_SOURCE_LABELS, target) else rows.trainable & ~rows.in_target


@storable("spectral_gp.source")
@dataclass(frozen=True)
class Source:
    """Calibrations for each output, the target's moments in each set of features, and the labels' mean weight."""

    outputs: list[Calibrations]
    moments: list[Moments]
    mean_weight: float

    @classmethod
    def fit(cls, features: SpectralFeatures, rows: Rows) -> "Source":
        known = rows.take(np.flatnonzero(teaching_rows(rows)))
        sets = features(known.x)
        straight = [own.shape[1] - basis.curved for own, basis in zip(sets, features.bases, strict=True)]
        described = nested_sample(rows.in_target & ~rows.validation, MAX_DESCRIBED_ROWS)
        target = features(rows.x[described]) if len(described) else [own[:MAX_DESCRIBED_ROWS] for own in sets]
        differences = None
        if not known.in_target.any() and (standards := Standards.find(rows)):
            differences = [standards.differences(own) for own in features(rows.x[standards.scans])]
        outputs = [
            Calibrations.fit(Scans(sets, y, known.weight, known.group), straight, target, differences)
            for y in known.y.T
        ]
        # The source counts as one more row, or a single target row would have no spread.
        moments = [
            Moments(new.mean(axis=0), new.var(axis=0) + (old.var(axis=0) + 1e-12) / len(new))
            for old, new in zip(sets, target, strict=True)
        ]
        return cls(outputs, moments, float(known.weight.mean()))

    def for_target(self, features: SpectralFeatures, labelled: Rows) -> list[Average]:
        # Replicate scans share one reference value, so together they count as one label.
        scans = group_sizes(np.unique(np.c_[labelled.group, labelled.y], axis=0, return_inverse=True)[1])
        weight, sets = labelled.weight / self.mean_weight / scans, features(labelled.x)
        pairs = zip(self.outputs, labelled.y.T, strict=True)
        return [output.for_target(Scans(sets, y, weight, labelled.group), self.moments) for output, y in pairs]
