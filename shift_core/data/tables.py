"""Turning a table of numbers, text, booleans, dates and gaps into a matrix."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shift_core.data.columns import as_days, as_numbers, as_words, kind_of
from shift_core.names import unknown_name
from shift_core.storage.schema import storable

MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
MAX_CATEGORIES = 200
# A cycle is used only if the dates cover this many turns of it; less would just restate the trend.
_CYCLE_DAYS_AND_TURNS = ((365.2425, 1.0), (7.0, 2.0), (1.0, 2.0))

Table: TypeAlias = pd.DataFrame | np.ndarray


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"The table has {columns:,} columns once text is encoded; the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise ValueError(f"{rows:,} rows by {columns:,} encoded columns exceed the limit of {MAX_CELLS:,} cells.")


@storable("table_encoder")
@dataclass(frozen=True)
class TableEncoder:
    """The features are, in order: numbers, date parts, gap flags and one flag per category."""

    names: list[str] | None
    numbers: np.ndarray
    cycles: dict[int, list[float]]
    categories: dict[int, list[str]]
    fill: np.ndarray
    gapped: np.ndarray

    @classmethod
    def fit(cls, table: Table, flags_gaps: bool = True) -> "TableEncoder":
        """A gap takes the median and sets a flag, or without `flags_gaps` just takes the mean."""
        names = _names(table)
        numbers, cycles, categories = [], {}, {}
        for position, is_plain in enumerate(_plain_columns(table)):
            kind = "number" if is_plain else kind_of(_column(table, position))
            if kind == "number":
                numbers.append(position)
            elif kind == "date":
                cycles[position] = _covered_cycles(as_days(_column(table, position)))
            else:
                categories[position] = _common_words(_column(table, position))
        check_size(len(table), len(numbers) + sum(map(len, categories.values())))
        positions = np.array(numbers, dtype=int)
        values = _continuous(table, positions, cycles)
        gaps = np.isnan(values)
        sample = np.ma.masked_array(values, gaps)[:: max(1, len(values) // 100_000)]
        fill = np.ma.median(sample, axis=0) if flags_gaps else sample.mean(axis=0)
        gapped = _distinct_gaps(gaps) if flags_gaps else np.empty(0, int)
        return cls(names, positions, cycles, categories, np.ma.filled(fill, 0.0), gapped)

    @property
    def n_continuous(self) -> int:
        return len(self.fill)

    @property
    def origin(self) -> np.ndarray:
        """For each feature, the position of the column it came from."""
        dates = [position for position, cycles in self.cycles.items() for _ in range(1 + 2 * len(cycles))]
        continuous = np.r_[self.numbers, dates].astype(int)
        words = [position for position, levels in self.categories.items() for _ in levels]
        return np.r_[continuous, continuous[self.gapped], words].astype(int)

    def select(self, table: Table) -> Table:
        """The fitted columns in the fitted order, if both tables have names."""
        if self.names is None or not isinstance(table, pd.DataFrame) or table.columns.tolist() == self.names:
            return table
        positions = {name: position for position, name in enumerate(_names(table) or [])}
        for name in self.names:
            if name not in positions:
                spare = positions.keys() - set(self.names)
                hint = f" {unknown_name('column', name, sorted(spare))}" if spare else ""
                raise ValueError(f"The model needs column {name!r}, which is missing.{hint}")
        return table.iloc[:, [positions[name] for name in self.names]]

    def transform(self, table: Table) -> np.ndarray:
        check_size(len(table), self.n_continuous + sum(map(len, self.categories.values())))
        values = _continuous(table, self.numbers, self.cycles)
        gaps = np.isnan(values)
        parts = [np.where(gaps, self.fill, values), gaps[:, self.gapped]]
        for position, levels in self.categories.items():
            codes = pd.Index(levels, dtype="string").get_indexer(as_words(_column(table, position)).fillna(""))
            parts.append(codes[:, None] == np.arange(len(levels)))
        return np.concatenate(parts, axis=1)


def _names(table: Table) -> list[str] | None:
    if not isinstance(table, pd.DataFrame):
        return None
    names = pd.Index([str(name) for name in table.columns])
    if names.has_duplicates:
        raise ValueError(f"Column {names[names.duplicated()][0]!r} appears more than once.")
    return names.tolist()


def _column(table: Table, position: int) -> pd.Series:
    return table.iloc[:, position] if isinstance(table, pd.DataFrame) else pd.Series(table[:, position], name=position)


def _plain_columns(table: Table) -> np.ndarray:
    """Which columns NumPy already holds as real numbers."""
    dtypes: Any = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype] * table.shape[1]
    return np.array([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes])


def _continuous(table: Table, numbers: np.ndarray, cycles: dict[int, list[float]]) -> np.ndarray:
    if len(numbers) == table.shape[1] and _plain_columns(table).all():
        values = table.to_numpy(float) if isinstance(table, pd.DataFrame) else np.asarray(table, float)
    else:
        parts = [as_numbers(_column(table, position)) for position in numbers]
        for position, periods in cycles.items():
            days = as_days(_column(table, position))
            parts += [days, *(wave(2 * np.pi * (days / period % 1)) for period in periods for wave in (np.sin, np.cos))]
        values = np.column_stack(parts) if parts else np.empty((len(table), 0))
    if np.isinf(values).any():
        row, feature = np.argwhere(np.isinf(values))[0]
        column = _column(table, numbers[feature])
        where = f"{column.index.name or 'row'} {column.index[row]}"
        raise ValueError(f"Column {column.name!r} contains infinity at {where}. Leave a gap (NaN) instead.")
    return values


def _distinct_gaps(gaps: np.ndarray) -> np.ndarray:
    """Columns that are missing together share one flag, which would otherwise count many times over."""
    partly = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
    first = {np.packbits(gaps[:, column]).tobytes(): column for column in partly[::-1]}
    return np.array(sorted(first.values()), int)


def _covered_cycles(days: np.ndarray) -> list[float]:
    known = days[np.isfinite(days)]
    span = np.ptp(known) if len(known) else 0.0
    return [
        period for period, turns in _CYCLE_DAYS_AND_TURNS if span >= turns * period and np.ptp(known % period) > 1e-6
    ]


def _common_words(column: pd.Series) -> list[str]:
    """The most frequent words. One seen only once says nothing, which also silences ID columns."""
    counts = as_words(column).fillna("").value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return counts.index[counts > 1][:MAX_CATEGORIES].tolist()
