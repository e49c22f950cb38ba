"""The default recipe's features: a table's columns, and blocks derived from a spectrum or an image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dino.features.components import SpectrumComponents
from dino.features.corrections import tabulate
from dino.features.pixels import Pooled
from shift_core.data.inputs import InputEncoder
from shift_core.data.spectra import Spectrum
from shift_core.numerics import reciprocal, soft_clip
from shift_core.storage.schema import storable
from shift_core.training.padding import column_bucket

MAX_FITTING_ROWS = 4096
MAX_GAUSSIANISED, MAX_CURVES = 128, 32
CLIP = 6.0
MIN_WIDTH = 16
Blocks = Callable[[np.ndarray], list[np.ndarray] | np.ndarray]


@storable("gp.features")
@dataclass(frozen=True)
class KernelInputs:
    """In order: table columns, the blocks from `source`, `extras` given by the caller, padding, then corrections.

    Features with the same entry in `column` share a learned scale, and `weight` is 0 on the padding. A correction is
    what must be added to a column to make its distribution more Gaussian. `knots` and `corrections` tabulate it for the
    first columns, and there are `corrected` of them with their own padding.
    """

    columns: np.ndarray
    source: Blocks | None
    centre: np.ndarray
    gain: np.ndarray
    column: np.ndarray
    weight: np.ndarray
    knots: Sequence[np.ndarray]
    corrections: Sequence[np.ndarray]
    corrected: int
    clip: float

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        encoder: InputEncoder,
        side: int,
        keep_grid: bool,
        extras: int = 0,
        images: Blocks | None = None,
    ) -> "KernelInputs":
        """With `keep_grid` the kernel needs an image's or window's exact shape, so nothing is added to it."""
        x = x[:: 1 + len(x) // MAX_FITTING_ROWS]
        source: Blocks | None
        if encoder.table is None:
            source = images or Pooled(side)
            columns = origin = np.empty(0, int)
            continuous = 0
        else:
            spectrum = None if images else Spectrum.find(x, encoder)
            source = SpectrumComponents.fit(spectrum, x) if spectrum else images
            columns = spectrum.other_features(x.shape[1]) if spectrum else np.arange(x.shape[1])
            columns = columns[~np.isin(encoder.table.origin[columns], list(encoder.table.images))]
            origin = np.unique(encoder.table.origin[columns], return_inverse=True)[1]
            continuous = min(int(np.sum(columns < encoder.table.n_continuous)), MAX_GAUSSIANISED)

        blocks = _blocks(source, x)
        sizes, first = [block.shape[1] for block in blocks], origin.max(initial=-1) + 1
        column = np.r_[origin, np.repeat(first + np.arange(len(blocks) + extras), sizes + [1] * extras)].astype(int)
        # Kernels average over features, so weights make each column and each block count alike.
        block_weights = [np.sqrt(max(first, 1) / size) for size in sizes]
        weight = np.r_[np.ones(len(columns)), np.repeat(block_weights, sizes), np.ones(extras)]
        width = len(weight) if keep_grid else max(column_bucket(len(weight)), MIN_WIDTH)
        weight *= np.sqrt(width / (first + extras + max(first, 1) * len(blocks)))
        column, weight = (np.pad(own, (0, width - len(own))) for own in (column, weight))

        centre = np.concatenate([np.zeros(0), *(block.mean(axis=0) for block in blocks)])
        # A block's features share one scale, or its quiet corners and minor components would be blown up.
        gain = reciprocal(np.repeat([np.sqrt(block.var(axis=0).mean()) for block in blocks], sizes), 1e-12)
        zeros = -encoder.centre * encoder.gain
        tables = [tabulate(x[:, own], zeros[own], CLIP) for own in columns[:continuous]]
        knots, corrections = [own for own, _ in tables], [own for _, own in tables]
        corrected = 0 if encoder.table is None else min(width, MAX_GAUSSIANISED)
        return cls(columns, source, centre, gain, column, weight, knots, corrections, corrected, CLIP)

    @property
    def curved(self) -> np.ndarray:
        """For each of the first features, whether it gets a curve of its own."""
        return (np.arange(min(self.corrected, MAX_CURVES)) < len(self.knots)).astype(float)

    def __call__(self, x: np.ndarray, *extras: np.ndarray) -> np.ndarray:
        width, derived = len(self.column), slice(len(self.columns), len(self.columns) + len(self.centre))
        features = np.zeros((len(x), width + self.corrected))
        if len(self.columns):
            features[:, : len(self.columns)] = soft_clip(x[:, self.columns], self.clip)
        if self.source is not None:
            features[:, derived] = (np.hstack(_blocks(self.source, x)) - self.centre) * self.gain
        for number, extra in enumerate(extras):
            features[:, [derived.stop + number]] = extra
        for number, table in enumerate(zip(self.knots, self.corrections, strict=True)):
            features[:, width + number] = np.interp(features[:, number], *table)
        return features


def _blocks(source: Blocks | None, x: np.ndarray) -> list[np.ndarray]:
    blocks = [] if source is None else source(x)
    return [blocks] if isinstance(blocks, np.ndarray) else blocks
