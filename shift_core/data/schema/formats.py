"""The formats that a column can have."""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from shift_core.data.schema.dates import DateFormat
from shift_core.data.schema.durations import DurationFormat
from shift_core.data.schema.numbers import NumberFormat
from shift_core.storage.schema import storable


@storable("schema.text")
@dataclass(frozen=True)
class TextFormat:
    kind: ClassVar = "text"


@storable("schema.empty")
@dataclass(frozen=True)
class EmptyFormat:
    """The column had no value in training, so whatever it holds later is ignored."""

    kind: ClassVar = "empty"

    def __str__(self) -> str:
        return "not used, being empty"


Format: TypeAlias = NumberFormat | DateFormat | DurationFormat | TextFormat | EmptyFormat
