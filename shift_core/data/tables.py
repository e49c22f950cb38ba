"""Turning a table of numbers, text, booleans, dates and gaps into a matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from shift_core.data.categories import Categories
from shift_core.data.columns import as_days
from shift_core.data.image_files import image_columns
from shift_core.data.images import ImageFeatures
from shift_core.data.missing_codes import MissingCodes
from shift_core.data.schema import Schema, Source, Spelling, Typed
from shift_core.data.schema.cells import MAX_COLUMNS
from shift_core.data.text_scores import TextScores
from shift_core.data.wavelengths import Grid, resampled
from shift_core.names import match_columns, some_of, unknown_name
from shift_core.pretrained.weights import WeightsSetting
from shift_core.storage.schema import storable

MAX_CELLS = 250_000_000
MAX_MAGNITUDE = 1e150
# A cycle is used only if the dates cover this many turns of it; less would just restate the trend.
_CYCLE_DAYS_AND_TURNS = ((365.2425, 1.0), (7.0, 2.0), (1.0, 2.0))
_MIN_FILLED_OF_MAIN_DATE = 0.9

Table: TypeAlias = pd.DataFrame | np.ndarray


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"The table has {columns:,} columns once text is encoded; the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise ValueError(f"{rows:,} rows by {columns:,} encoded columns exceed the limit of {MAX_CELLS:,} cells.")


class MissingColumnsError(ValueError):
    """A table lacks the columns in `names`."""

    names: list[str]


class Unknown(NamedTuple):
    """Cells that tell the model nothing, by row and input column. A gap that is a category of its own is neither."""

    gaps: np.ndarray
    unseen: np.ndarray


@storable("table_encoder")
@dataclass(frozen=True)
class TableEncoder:
    """The features are, in order: numbers, date parts, text scores, gap flags, a flag per category, and images.

    The dictionaries are keyed by a column's position. `is_named` says that the names were all strings.
    """

    names: list[str] | None
    is_named: bool
    schema: Schema
    codes: MissingCodes | None
    cycles: dict[int, list[float]]
    main_date: int | None
    categories: dict[int, Categories]
    fill: np.ndarray
    gapped: np.ndarray
    scores: dict[int, TextScores]
    images: dict[int, ImageFeatures]

    @classmethod
    def fit(
        cls,
        table: Table,
        flags_gaps: bool = True,
        fitted: np.ndarray | None = None,
        image_weights: WeightsSetting = "auto",
    ) -> "TableEncoder":
        """A gap takes the median and sets a flag, or without `flags_gaps` just takes the mean.

        All rows show how the columns are spelled, but only those at the positions `fitted` give any statistic.
        """
        names = _names(table)
        cells = _as_frame(table)
        paths = image_columns(cells)
        schema, (typed,) = Schema.fit([Source(cells)], text=paths)
        frame = typed.frame if fitted is None else typed.frame.take(fitted)
        days = {int(position): as_days(frame.iloc[:, position]) for position in schema.positions("date")}
        cycles = {position: _covered_cycles(own) for position, own in days.items()}
        texts = [position for position in schema.positions("text").tolist() if position not in paths]
        categories = {position: Categories.fit(frame.iloc[:, position]) for position in texts}
        images = {position: ImageFeatures.fit(frame.iloc[:, position], image_weights) for position in paths}
        check_size(len(frame), frame.shape[1] - len(categories) + sum(map(len, categories.values())))
        numbers = _numbers(frame, schema)
        codes = MissingCodes.fit(numbers) if flags_gaps else None
        values = _continuous(frame, numbers, codes, cycles)
        gaps = np.isnan(values)
        sample = np.ma.masked_array(values, gaps)[:: max(1, len(values) // 100_000)]
        fill = np.ma.filled(np.ma.median(sample, axis=0) if flags_gaps else sample.mean(axis=0), 0.0)
        gapped = _distinct_gaps(gaps) if flags_gaps else np.empty(0, int)
        is_named = isinstance(table, pd.DataFrame) and all(isinstance(name, str) for name in table.columns)
        return cls(names, is_named, schema, codes, cycles, _main_date(days), categories, fill, gapped, {}, images)

    @property
    def numbers(self) -> np.ndarray:
        """The positions of the columns that give the first features, one each."""
        return _number_positions(self.schema)

    @property
    def n_continuous(self) -> int:
        return len(self.fill) + sum(own.width for own in self.scores.values())

    @cached_property
    def origin(self) -> np.ndarray:
        """For each feature, the position of the column it came from."""
        continuous = self._continuous_origin
        words = [position for position, own in self.categories.items() for _ in own.levels]
        scores, images = (
            np.repeat(list(own), [part.width for part in own.values()]) for own in (self.scores, self.images)
        )
        return np.r_[continuous, scores, continuous[self.gapped], words, images].astype(int)

    @property
    def trends(self) -> np.ndarray:
        """For each feature, whether it is a date's count of days."""
        origin = self.origin
        is_first = np.diff(origin, prepend=-1) != 0
        return is_first & np.isin(origin, list(self.cycles)) & (np.arange(len(origin)) < len(self.fill))

    def select(self, table: Table) -> Table:
        """The fitted columns in the fitted order, if both tables have names."""
        return self._select(Source(table), Spelling()) if isinstance(table, pd.DataFrame) else table

    def read(self, source: Source, spelling: Spelling | None = None) -> Typed:
        """The fitted columns of a table, in the fitted order, as numbers, dates and text."""
        return self.schema.read(source._replace(cells=self._select(source, spelling or Spelling())), spelling)

    def typed(self, table: Table) -> pd.DataFrame:
        return (
            self.read(Source(table)).frame
            if isinstance(table, pd.DataFrame)
            else self.schema.read(Source(_as_frame(table))).frame
        )

    def transform(self, table: Table) -> np.ndarray:
        check_size(len(table), len(self.origin))
        frame = self.typed(table)
        values = _continuous(frame, _numbers(frame, self.schema), self.codes, self.cycles)
        gaps = np.isnan(values)
        words = {position: own.words(frame.iloc[:, position]) for position, own in self.categories.items()}
        parts = [
            np.where(gaps, self.fill, values),
            *(own(words[position]) for position, own in self.scores.items()),
            gaps[:, self.gapped],
            *(own.codes(words[position])[:, None] == np.arange(len(own)) for position, own in self.categories.items()),
            *(own(frame.iloc[:, position]) for position, own in self.images.items()),
        ]
        return np.concatenate(parts, axis=1)

    def unknown(self, table: Table) -> Unknown:
        """Columns that give no feature, such as IDs and those that were empty in training, are never unknown."""
        frame = self.typed(table)
        gaps, unseen = np.zeros((2, *frame.shape), bool)
        values = _continuous(frame, _numbers(frame, self.schema), self.codes, self.cycles)
        gaps[:, self._continuous_origin] = np.isnan(values)
        gaps[:, self.schema.positions("empty")] = False
        for position, own in self.categories.items():
            if position in self.scores or (len(own) and not own.is_free_text):
                words = own.words(frame.iloc[:, position])
                is_unknown, is_gap = own.codes(words) < 0, (words == "").to_numpy(bool)
                if position in self.scores:
                    is_unknown &= ~self.scores[position].knows(words)
                gaps[:, position], unseen[:, position] = is_unknown & is_gap, is_unknown & ~is_gap
        return Unknown(gaps, unseen)

    def times(self, table: Table) -> np.ndarray | None:
        return None if self.main_date is None else as_days(self.typed(table).iloc[:, self.main_date])

    def describe(self) -> list[str]:
        """For each column, how it is read."""
        seen = {} if self.codes is None else self.codes.seen
        codes = {self.numbers[feature]: ", ".join(f"{code:.10g}" for code in own) for feature, own in seen.items()}
        descriptions = [
            f"{own}, with {codes[n]} as a gap" if n in codes else str(own) for n, own in enumerate(self.schema)
        ]
        for position, own in self.categories.items():
            descriptions[position] = own.describe(position in self.scores)
        for position, features in self.images.items():
            descriptions[position] = str(features)
        return descriptions

    @property
    def _continuous_origin(self) -> np.ndarray:
        dates = [position for position, cycles in self.cycles.items() for _ in range(1 + 2 * len(cycles))]
        return np.r_[self.numbers, dates].astype(int)

    def _select(self, source: Source, spelling: Spelling) -> pd.DataFrame:
        table = source.cells
        if self.names is None or (names := _names(table)) == self.names:
            return table
        found = match_columns(self.names, names or [])
        table = self._on_fitted_grid(source._replace(cells=table.rename(columns=str)), spelling, found)
        found = match_columns(self.names, list(table.columns))
        unused = {self.names[position] for position in self.schema.positions("empty")}
        if lacking := [name for name in self.names if name not in found and name not in unused]:
            spare = table.columns.difference(list(found.values()))
            hint = f" {unknown_name('column', lacking[0], spare)}" if len(spare) else ""
            needs = (
                f"column {lacking[0]!r}, which is" if len(lacking) == 1 else f"columns {some_of(lacking)}, which are"
            )
            error = MissingColumnsError(f"The model needs {needs} missing.{hint}")
            error.names = lacking
            raise error
        return table.reindex(columns=[found.get(name, name) for name in self.names]).set_axis(self.names, axis=1)

    def _on_fitted_grid(self, source: Source, spelling: Spelling, found: dict[str, str]) -> pd.DataFrame:
        """The table with its spectrum resampled, if it has bands that the model has not."""
        table = source.cells
        wanted = Grid.find(self.names or [])
        if self.names is None or wanted is None or Grid.find(table.columns) is None:
            return table
        table = table.rename(columns={own: name for name, own in found.items()})
        spare = Grid.find(table.columns.difference(self.names, sort=False))
        shared = [name for name in wanted.columns if name in found]
        if spare is None and len(shared) == len(wanted.columns):
            return table
        bands = list(dict.fromkeys([*shared, *(spare or Grid.find(table.columns) or wanted).columns]))
        band_format = list(self.schema)[self.names.index(wanted.columns[0])]
        if band_format.kind != "number":
            return table
        numbers = Schema.of([band_format] * len(bands), self.schema.missing)
        typed = numbers.read(source._replace(cells=table[bands]), spelling).frame
        return resampled(pd.concat([table.drop(columns=bands), typed], axis=1), self.names)


def _as_frame(table: Table) -> pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, copy=False)


def _names(table: Table) -> list[str] | None:
    if not isinstance(table, pd.DataFrame):
        return None
    names = [str(name) for name in table.columns.tolist()]
    if len(set(names)) < len(names):
        raise ValueError(f"Column {next(name for name in names if names.count(name) > 1)!r} appears more than once.")
    return names


def _number_positions(schema: Schema) -> np.ndarray:
    return schema.positions("number", "duration", "empty")


def _numbers(frame: pd.DataFrame, schema: Schema) -> np.ndarray:
    positions = _number_positions(schema)
    values = (frame if len(positions) == frame.shape[1] else frame.iloc[:, positions]).to_numpy(float)
    if (is_huge := (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)).any():
        row, feature = np.argwhere(is_huge)[0]
        what = "infinity" if np.isinf(values[row, feature]) else f"{values[row, feature]:g}, too large to square,"
        raise ValueError(
            f"Column {frame.columns[positions[feature]]!r} contains {what} at {frame.index.name or 'row'} "
            f"{frame.index[row]}. Leave a gap (NaN) instead."
        )
    return values


def _continuous(
    frame: pd.DataFrame, numbers: np.ndarray, codes: MissingCodes | None, cycles: dict[int, list[float]]
) -> np.ndarray:
    parts = [numbers if codes is None else codes.cleared(numbers)]
    for position, periods in cycles.items():
        days = as_days(frame.iloc[:, position])
        parts += [days, *(wave(2 * np.pi * (days / period % 1)) for period in periods for wave in (np.sin, np.cos))]
    return np.column_stack(parts) if cycles else parts[0]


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


def _main_date(days: dict[int, np.ndarray]) -> int | None:
    """The latest of the well-filled date columns: the day of a visit, say, and not that of birth."""
    middles = {
        position: np.nanmedian(own)
        for position, own in days.items()
        if np.isfinite(own).mean() >= _MIN_FILLED_OF_MAIN_DATE and np.nanmax(own) > np.nanmin(own)
    }
    return max(middles, key=middles.__getitem__, default=None)
