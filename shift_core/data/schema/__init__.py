"""What each column holds and how it is spelled: decided once from all training tables, and applied ever after."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shift_core.data.schema.cells import is_categorical
from shift_core.data.schema.conventions import agreed
from shift_core.data.schema.dates import DateFormat, first_year_for
from shift_core.data.schema.durations import DurationFormat
from shift_core.data.schema.formats import EmptyFormat, Format, TextFormat
from shift_core.data.schema.kinds import kind_of_texts
from shift_core.data.schema.numbers import NumberFormat
from shift_core.data.schema.reading import QUESTIONS, Reading, Source, Spelling, Typed
from shift_core.storage.schema import storable

__all__ = ["Schema", "Source", "Spelling", "Typed"]

_PLAIN_FORMATS: dict[str, Format] = {"text": TextFormat(), "duration": DurationFormat(), "empty": EmptyFormat()}


@storable("schema")
@dataclass(frozen=True)
class Schema:
    """Column `n` has `formats[choices[n]]`, since a spectrum's thousands of columns are all alike."""

    formats: list[Format]
    choices: np.ndarray
    missing: tuple[str, ...] = ()

    @classmethod
    def fit(
        cls, sources: Sequence[Source], spelling: Spelling | None = None, text: Collection[int] = ()
    ) -> tuple["Schema", list[Typed]]:
        """The schema of tables with the same columns, and each table under it. `text` has positions of categories."""
        spelling = spelling or Spelling()
        tables = [Reading(source, spelling.missing) for source in sources]
        formats: list[Format] = [NumberFormat()] * sources[0].cells.shape[1]
        for position in np.flatnonzero(np.all([table.is_blank for table in tables], axis=0)).tolist():
            formats[position] = EmptyFormat()
        spelled = np.flatnonzero(~np.all([table.is_native for table in tables], axis=0)).tolist()
        kinds = {position: "text" if position in text else _kind(tables, position) for position in {*spelled, *text}}
        for table in tables:
            table.inspect(kinds)
        overall = {kind: agreed(own.evidence for table in tables for own in table.of(kind)) for kind in QUESTIONS}
        alike = len({source.separator for source in sources}) == 1
        for position, kind in sorted(kinds.items()):
            if kind in QUESTIONS:
                elsewhere = agreed(table.readers[position].evidence for table in tables) or overall[kind]
                for table in tables:
                    table.settle(position, spelling.declared(kind), elsewhere, alike)
            formats[position] = _format(kind, tables, position)
        return cls.of(formats, tuple(spelling.missing)), [table.read(formats) for table in tables]

    @classmethod
    def of(cls, formats: Sequence[Format], missing: tuple[str, ...] = ()) -> "Schema":
        distinct = {own: number for number, own in enumerate(dict.fromkeys(formats))}
        return cls(list(distinct), np.array([distinct[own] for own in formats], int), missing)

    def __iter__(self) -> Iterator[Format]:
        return (self.formats[choice] for choice in self.choices)

    def positions(self, *kinds: str) -> np.ndarray:
        return self._has_kind(*kinds).nonzero()[0]

    def _has_kind(self, *kinds: str) -> np.ndarray:
        return np.array([own.kind in kinds for own in self.formats], bool)[self.choices]

    def read(self, source: Source, spelling: Spelling | None = None) -> Typed:
        """A cell that can be read in two ways is read as in training, or refused if its table speaks against that."""
        spelling = spelling or Spelling()
        table = Reading(source, (*self.missing, *spelling.missing))
        is_ready = self._has_kind("number", "duration") & table.is_native
        if not (self.missing or spelling.missing) and is_ready.all():
            return Typed(source.cells, ".")
        formats, unread = list(self), np.flatnonzero(~is_ready).tolist()
        table.inspect({position: formats[position].kind for position in unread})
        table.recall(formats, spelling)
        return table.read(formats)


def _kind(tables: Sequence[Reading], position: int) -> str:
    if any(is_categorical(table.dtypes[position]) for table in tables):
        return "text"
    numerals = [table.numerals(position) for table in tables]
    filled = [own for own in numerals if own.plain is None or not np.isnan(own.plain[0]).all()]
    kinds = {"number" if own.plain is not None else own.cells.dtype_kind for own in filled}
    if len(kinds) <= 1 and None not in kinds:
        return next(iter(kinds), None) or "empty"
    return kind_of_texts([own.cells.texts for own in filled])


def _format(kind: str, tables: Sequence[Reading], position: int) -> Format:
    """Where the tables are spelled differently, the last one, which is the target's, is what will come again."""
    if kind not in QUESTIONS:
        return _PLAIN_FORMATS[kind]
    latest = [(table.readers[position], table.conventions[position]) for table in reversed(tables)]
    if kind == "number":
        decimal = next((mark for _, mark in latest if mark), None)
        grouped = any(reader.is_grouped(decimal) for reader, mark in latest if mark == decimal)
        return NumberFormat(decimal, grouped, next(filter(None, (reader.main_unit() for reader, _ in latest)), None))
    zones = tuple(dict.fromkeys(zone for reader, _ in latest for zone in reader.zones()))
    saved = DateFormat(first_year_for(sorted({year for reader, _ in latest for year in reader.years()})), zones=zones)
    return next((replace(saved, order=order, mark=own.mark) for own, order in latest if order and own.mark), saved)
