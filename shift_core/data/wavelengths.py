"""Wavelengths in column names, and resampling between instruments that have different grids."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

MIN_BANDS = 20
MIN_SMOOTHNESS = 0.8
# A wider hole, in steps of the coarser grid, is a missing range and not another grid.
MAX_HOLE_STEPS = 3.0
_BAND_NAME = re.compile(r"(\D*?)(\d+(?:[.,]\d+)?)\s*(\D*|\D*cm\D{1,3}1\D?)")


class Grid(NamedTuple):
    """The columns of a spectrum, by rising wavelength. `unit` is whatever follows the number in their names."""

    columns: list[Any]
    wavelengths: np.ndarray
    unit: str

    @classmethod
    def find(cls, columns: Iterable[Any]) -> "Grid | None":
        """The largest family of names like `730.5`, `x_730.5` or `730.5 nm`. A count from 0 or 1 is no wavelength."""
        families: dict[tuple[str, str], dict[float, Any]] = defaultdict(dict)
        for column in columns:
            if match := _BAND_NAME.fullmatch(str(column)):
                families[match[1], match[3]][float(match[2].replace(",", "."))] = column
        (_, unit), family = max(families.items(), key=lambda item: len(item[1]), default=(("", ""), {}))
        wavelengths = sorted(family)
        if len(family) < MIN_BANDS or (wavelengths[0] <= 1 and all(map(float.is_integer, wavelengths))):
            return None
        return cls([family[own] for own in wavelengths], np.array(wavelengths), unit.strip(" _()[]").lower())

    @property
    def step(self) -> float:
        return float(np.median(np.diff(self.wavelengths)))

    @property
    def extent(self) -> str:
        return f"{self.wavelengths[0]:g} to {self.wavelengths[-1]:g} {self.unit}".strip()

    def covers(self, other: "Grid") -> np.ndarray:
        """Which of the other grid's bands can be interpolated from this one."""
        own, wanted = self.wavelengths, other.wavelengths
        after = np.searchsorted(own, wanted).clip(1, len(own) - 1)
        below, above = wanted - own[after - 1], own[after] - wanted
        between = (below >= 0) & (above >= 0) & (below + above <= MAX_HOLE_STEPS * max(self.step, other.step))
        beside = np.minimum(np.abs(below), np.abs(above)) <= self.step / 2
        return (between | beside) & (self.unit == other.unit or not self.unit or not other.unit)


def common_grid(frames: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """The frames with their spectra on the coarsest of their grids, cut to the range that all of them cover.

    Frames that agree already, or that do not all hold a spectrum, come back as they are.
    """
    grids = [grid for frame in frames if (grid := _measured_grid(frame))]
    if len(grids) < len(frames) or all(grid.columns == grids[0].columns for grid in grids):
        return list(frames)
    coarsest = max(grids, key=lambda grid: grid.step)
    shared = np.all([grid.covers(coarsest) for grid in grids], axis=0)
    if shared.sum() < MIN_BANDS:
        extents = "; ".join(dict.fromkeys(grid.extent for grid in grids))
        raise ValueError(f"The spectra share fewer than {MIN_BANDS} bands. Their column names cover {extents}.")
    kept = [column for column, keep in zip(coarsest.columns, shared, strict=True) if keep]
    common = Grid(kept, coarsest.wavelengths[shared], coarsest.unit)
    return [_moved(frame, grid, common) for frame, grid in zip(frames, grids, strict=True)]


def common_grid_by_domain(table: Any, domain: np.ndarray) -> Any:
    """`common_grid` for frames that were stacked into one, so that each domain has gaps at the others' bands."""
    if not isinstance(table, pd.DataFrame) or Grid.find(table.columns) is None or table.notna().all(axis=None):
        return table
    measured = table.notna().groupby(domain).any()
    if measured.to_numpy().all():
        return table
    rows = [np.flatnonzero(domain == code) for code in measured.index]
    parts = [table.iloc[own, filled] for own, filled in zip(rows, measured.to_numpy(), strict=True)]
    moved = common_grid(parts)
    if moved[0] is parts[0]:
        return table
    return pd.concat(moved).iloc[np.argsort(np.concatenate(rows))]


def resampled(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The table with the bands among a model's column `names`, for rows that were measured on another grid."""
    wanted = Grid.find(names)
    if wanted is None:
        return table
    table = table.rename(columns=str)
    others = [name for name in table.columns.difference(names, sort=False) if _BAND_NAME.fullmatch(name)]
    absent = pd.Index(wanted.columns).difference(table.columns, sort=False)
    if table.columns.has_duplicates or not (len(absent) or Grid.find(others)):
        return table
    bands = table.reindex(columns=wanted.columns + others)
    measured = bands.notna().to_numpy()
    lacking = np.flatnonzero(~measured[:, : len(wanted.columns)].all(axis=1))
    patterns, pattern = np.unique(measured[lacking], axis=0, return_inverse=True)
    filled = []
    for number, columns in enumerate(patterns):
        rows = lacking[pattern == number]
        part = bands.iloc[rows, columns].set_axis(rows)
        grid = _measured_grid(part)
        if grid and grid.covers(wanted).all():
            filled.append(_moved(part, grid, wanted)[wanted.columns])
        elif grid and len(absent):
            raise ValueError(
                f"The model needs bands from {wanted.extent}, but these spectra, which run from {grid.extent}, have "
                f"none near {wanted.wavelengths[~grid.covers(wanted)][0]:g}. Fit again with some of these rows as "
                "the target, labelled or not, and the model will keep to the common range."
            )
    if not filled:
        return table
    spectra = pd.concat(filled).combine_first(bands[wanted.columns].reset_index(drop=True))
    rest = table.drop(columns=wanted.columns, errors="ignore")
    return pd.concat([rest, spectra.set_axis(table.index)], axis=1)


def _measured_grid(frame: pd.DataFrame) -> Grid | None:
    """The frame's grid, if its values change little from band to band, unlike those of numbered features."""
    grid = Grid.find(frame.select_dtypes("number").columns)
    if grid is None:
        return None
    values = frame[grid.columns].iloc[:: 1 + len(frame) // 256].astype(float)
    roughness = values.diff(axis=1).pow(2).mean(axis=1) / (2 * values.var(axis=1))
    return grid if roughness.median() <= 1 - MIN_SMOOTHNESS else None


def _moved(frame: pd.DataFrame, grid: Grid, wanted: Grid) -> pd.DataFrame:
    """A cubic spline, since straight lines would flatten peaks by an amount that varies from band to band."""
    from scipy.interpolate import CubicSpline

    bands = frame[grid.columns].astype(float).set_axis(grid.wavelengths, axis=1)
    if bands.columns.intersection(wanted.wavelengths).size == len(wanted.columns):
        values = bands[wanted.wavelengths].to_numpy()
    else:
        gaps = ~np.isfinite(bands.to_numpy())
        if gaps.any():
            bands = bands.mask(gaps).interpolate("index", axis=1, limit_direction="both").fillna(0.0)
        values = CubicSpline(grid.wavelengths, bands.to_numpy(), axis=1)(wanted.wavelengths)
        nearest = pd.Index(grid.wavelengths).get_indexer(pd.Index(wanted.wavelengths), method="nearest")
        values[gaps[:, nearest]] = np.nan
    return pd.concat([frame.drop(columns=grid.columns), pd.DataFrame(values, frame.index, wanted.columns)], axis=1)
