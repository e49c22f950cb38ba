"""One table's cells on their way to becoming typed columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shift_core.data.schema.cells import Cells
from shift_core.data.schema.conventions import agreed
from shift_core.data.schema.dates import Dates
from shift_core.data.schema.durations import DurationFormat, read_durations
from shift_core.data.schema.formats import EmptyFormat, Format, TextFormat
from shift_core.data.schema.numbers import Numerals

# The kinds of column that can be spelled in two ways.
QUESTIONS = {
    "number": "could have a decimal or a thousands mark. Pass --decimal=. or --decimal=,",
    "date": "could be day-first or month-first. Pass --date_order=dmy or mdy.",
}


@dataclass(frozen=True)
class Spelling:
    """What the user has said about ambiguous numbers and dates, and which cells stand for a gap."""

    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, *Numerals.options) or self.date_order not in (None, *Dates.options):
            raise ValueError(f"decimal must be '.' or ',' and date_order 'dmy' or 'mdy'; got {self}.")

    def declared(self, kind: str) -> str | None:
        return self.decimal if kind == "number" else self.date_order


class Source(NamedTuple):
    """A table's cells. If they come from a file, `name` starts every message and `separator` is the file's."""

    cells: pd.DataFrame
    name: str | None = None
    separator: str | None = None


class Typed(NamedTuple):
    """Floats, clock times and text as it was typed, and the decimal mark of the cells that they came from."""

    frame: pd.DataFrame
    decimal: str


class Reading:
    """One source while it is being read. Columns that NumPy already holds as numbers are never looked at singly."""

    def __init__(self, source: Source, missing: Sequence[str]) -> None:
        self.source, self._missing = source, missing
        self.dtypes = source.cells.dtypes.tolist()
        self.is_native = np.array([isinstance(own, np.dtype) and own.kind in "biuf" for own in self.dtypes], bool)
        self.kinds: dict[int, str] = {}
        self.readers: dict[int, Any] = {}
        self.conventions: dict[int, str | None] = {}
        self._numerals: dict[int, Numerals] = {}

    @cached_property
    def is_blank(self) -> np.ndarray:
        cells = self.source.cells
        blank = np.zeros(cells.shape[1], bool)
        suspects = np.flatnonzero(self.is_native)
        suspects = suspects[cells.iloc[:1, suspects].isna().to_numpy(bool).all(axis=0)]
        blank[suspects] = cells.iloc[:, suspects].isna().to_numpy(bool).all(axis=0)
        return blank

    def numerals(self, position: int) -> Numerals:
        if position not in self._numerals:
            with self._blamed():
                cells = Cells(self.source.cells.iloc[:, position], self._missing)
            self._numerals[position] = Numerals(cells, self.source.separator)
        return self._numerals[position]

    def inspect(self, kinds: dict[int, str]) -> None:
        self.kinds = dict(sorted(kinds.items()))
        for position, kind in self.kinds.items():
            if kind in QUESTIONS:
                numerals = self.numerals(position)
                self.readers[position] = numerals if kind == "number" else Dates(numerals.cells)

    def of(self, kind: str) -> list[Any]:
        return [reader for position, reader in self.readers.items() if self.kinds[position] == kind]

    @cached_property
    def shown(self) -> dict[str, str | None]:
        return {kind: agreed(reader.evidence for reader in self.of(kind)) for kind in QUESTIONS}

    def settle(self, position: int, declared: str | None, elsewhere: str | None = None, alike: bool = True) -> None:
        """The nearest evidence wins: the user's word, the column, its table, and then the other tables.

        Those count against the usual reading only if they are `alike`, and so probably saved by the same program.
        """
        kind, own = self.kinds[position], self.readers[position].evidence
        nearest = declared or own.shown or self.shown[kind]
        is_disputed = own.usual and elsewhere not in (None, own.usual) and not (alike and kind == "number")
        if nearest is None and own.ambiguous and (is_disputed or not (elsewhere or own.usual)):
            self._ask(position)
        self.conventions[position] = nearest or elsewhere or own.usual

    def recall(self, formats: Sequence[Any], spelling: Spelling) -> None:
        """Settle every column as in training, unless this table proves to be spelled otherwise."""

        def saved(position: int) -> str | None:
            return formats[position].decimal if self.kinds[position] == "number" else formats[position].order

        changed = {
            (self.kinds[position], reader.evidence.shown)
            for position, reader in self.readers.items()
            if reader.evidence.telling and reader.evidence.shown not in (None, saved(position))
        }
        for position, reader in self.readers.items():
            kind, own = self.kinds[position], reader.evidence
            shown = own.shown or next((other for other in reader.options if (kind, other) in changed), None)
            if declared := spelling.declared(kind):
                self.conventions[position] = declared
            elif saved(position) is None:
                self.settle(position, None)
            elif (shown or self.shown[kind]) == saved(position) or reader.cells.dtype_kind or not reader.ambiguous:
                self.conventions[position] = shown or saved(position)
            else:
                remembered = formats[position].remembered(reader.ambiguous)
                usual = own.usual if kind == "date" else None
                if (remembered and shown) or not (remembered or shown or usual):
                    self._ask(position, " This table is not spelled like those in training.")
                self.conventions[position] = remembered or shown or usual

    def read(self, formats: Sequence[Format]) -> Typed:
        cells = self.source.cells
        with self._blamed():
            parsed = {position: self._values(position, formats[position]) for position in self.kinds}
        kept = np.setdiff1d(np.arange(cells.shape[1]), list(parsed))
        native = cells.iloc[:, kept] if parsed else cells
        if self._codes:
            native = native.mask(native.isin(self._codes))
        frame = native
        if parsed:
            pieces = [native.reset_index(drop=True)] * bool(len(kept)) + [pd.DataFrame(parsed)]
            frame = pd.concat(pieces, axis=1).iloc[:, np.argsort([*kept, *parsed])] if len(kept) else pieces[0]
            frame = frame.set_axis(cells.columns, axis=1).set_axis(cells.index)
        marks = {self.conventions[position] for position, kind in self.kinds.items() if kind == "number"} - {None}
        return Typed(frame, "," if marks == {","} else ".")

    def _values(self, position: int, saved: Format) -> Any:
        if isinstance(saved, EmptyFormat):
            return np.full(len(self.source.cells), np.nan)
        if isinstance(saved, TextFormat):
            column = self.source.cells.iloc[:, position]
            blanks = ["", *self._missing, *self._codes]
            is_blank = column.isin(blanks) if column.dtype == object else column.astype("string").isin(blanks)
            return (column.mask(is_blank) if is_blank.any() else column).reset_index(drop=True)
        if isinstance(saved, DurationFormat):
            return read_durations(self.numerals(position).cells)
        values = self.readers[position].read(saved, self.conventions[position])
        return (
            np.where(np.isin(values, self._codes), np.nan, values) if self._codes and saved.kind == "number" else values
        )

    @cached_property
    def _codes(self) -> list[float]:
        codes = []
        for word in self._missing:
            with suppress(ValueError):
                codes.append(float(word))
        return codes

    def _ask(self, position: int, note: str = "") -> None:
        reader = self.readers[position]
        with self._blamed():
            where = f"In column {reader.cells.column.name!r}"
            question = QUESTIONS[self.kinds[position]].replace(". Pass", f".{note} Pass")
            advice = "" if self.source.name else " In Python, convert the column first."
            raise ValueError(f"{where}, {reader.ambiguous!r} {question}{advice}")

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError) as error:
            if self.source.name is None:
                raise
            raise ValueError(f"{self.source.name}: {error}") from error
