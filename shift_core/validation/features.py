"""Encoded rows as one matrix of named features, whether they are a table, windows or images."""

from dataclasses import dataclass

import numpy as np

from shift_core.data.inputs import InputEncoder
from shift_core.data.spectra import Spectrum
from shift_core.storage.schema import storable

STATISTICS = ("level", "contrast", "roughness")
# Images are averaged over a grid of at most this many cells a side, and windows over this many steps.
GRID_SIDE, WINDOW_STEPS = 8, 16
BAND_RANGES = 20
BLOCK_VALUES = 4_000_000


@storable("reference.layout")
@dataclass(frozen=True)
class FeatureLayout:
    """Which features are judged one by one (`single`) and which only together (`joint`): a spectrum or a picture.

    `origin` gives each feature's position in `names`. `dates` count time, and `gap_flags` mark a missing number.
    """

    names: list[str]
    origin: np.ndarray
    single: np.ndarray
    joint: np.ndarray
    dates: np.ndarray
    gap_flags: np.ndarray
    text_columns: np.ndarray
    has_spectrum: bool

    @classmethod
    def fit(cls, x: np.ndarray, encoder: InputEncoder) -> "FeatureLayout":
        if (table := encoder.table) is None:
            part = "channel" if x.ndim == 4 else "series"
            names = [f"{name} of {part} {number}" for name in STATISTICS for number in range(x.shape[-1])]
            features = np.arange(as_features(x[:1]).shape[1])
            none, single, joint = np.split(features, [0, len(names)])
            return cls([*names, "pattern"], np.minimum(features, len(names)), single, joint, none, none, none, False)
        spectrum = Spectrum.find(x, encoder)
        joint = (
            np.arange(spectrum.start, spectrum.stop)
            if spectrum
            else np.flatnonzero(np.isin(table.origin, list(table.images)))
        )
        # A date's first feature counts days, and its others are cycles, which have no outside.
        _, first = np.unique(table.origin[: table.n_continuous], return_index=True)
        text = np.array(list(table.categories), int)
        first, dates = first[~np.isin(table.origin[first], text)], np.flatnonzero(encoder.trends)
        names = table.names or [f"column {number}" for number in range(encoder.shape[0])]
        return cls(
            list(names),
            table.origin,
            np.setdiff1d(first, joint),
            joint,
            dates,
            table.n_continuous + np.arange(len(table.gapped)),
            text,
            spectrum is not None,
        )

    def span(self, first: int, last: int) -> str:
        """The name of the joint features from `first` to `last`."""
        ends = dict.fromkeys(self.names[self.origin[self.joint[end]]] for end in (first, last))
        return " to ".join(ends)

    def parts(self) -> dict[str, np.ndarray]:
        """The features of each of the user's columns, in order, with a spectrum cut into ranges."""
        leader, names = np.arange(len(self.names)), list(self.names)
        if self.has_spectrum:
            for run in np.array_split(np.arange(len(self.joint)), min(BAND_RANGES, len(self.joint))):
                columns = self.origin[self.joint[run]]
                leader[columns], names[columns[0]] = columns[0], self.span(run[0], run[-1])
        owner = leader[self.origin]
        return {names[column]: np.flatnonzero(owner == column) for column in np.unique(leader)}


def as_features(x: np.ndarray) -> np.ndarray:
    """A table as it is. Windows and images become each channel's `STATISTICS`, followed by a coarse grid."""
    if x.ndim == 2:
        return x
    step = max(1, BLOCK_VALUES // x[0].size)
    return np.concatenate([_summarise(x[start : start + step]) for start in range(0, len(x), step)])


def grid_edges(shape: tuple[int, ...], most: int) -> list[np.ndarray]:
    """Where cells start and stop along each axis of a row but the last, which holds the channels."""
    return [np.linspace(0, length, min(length, most) + 1).astype(int) for length in shape[:-1]]


def _summarise(x: np.ndarray) -> np.ndarray:
    values = x.astype(float) / (255 if x.dtype == np.uint8 else 1)
    axes = tuple(range(1, x.ndim - 1))
    roughness = sum(np.abs(np.diff(values, axis=axis)).sum(axis=axes) for axis in axes) / values[0, ..., 0].size
    statistics = [values.mean(axis=axes), values.std(axis=axes), roughness]
    for axis, edges in zip(axes, grid_edges(x.shape[1:], GRID_SIDE if x.ndim == 4 else WINDOW_STEPS), strict=True):
        sums = np.moveaxis(np.add.reduceat(values, edges[:-1], axis), axis, -1)
        values = np.moveaxis(sums / np.diff(edges), -1, axis)
    return np.column_stack([*statistics, values.reshape(len(x), -1)])
