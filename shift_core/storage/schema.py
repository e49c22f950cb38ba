"""What a model file may hold: records, each of a named kind with a fixed set of fields.

`schema.json` lists them. A kind's name belongs to the file format, not to the class that holds it today.
"""

import dataclasses
import json
from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T", bound=type)

CLASSES: dict[str, type] = {}
KINDS: dict[type, str] = {}


class Record(NamedTuple):
    """An object as plain data. Its fields hold arrays, JSON values, containers and other records."""

    kind: str
    fields: dict[str, Any]


def storable(kind: str) -> Callable[[T], T]:
    """Let a dataclass, named tuple or estimator be saved as a record of this kind."""

    def register(cls: T) -> T:
        if CLASSES.get(kind, cls).__module__ != cls.__module__:
            raise TypeError(f"Model files already know the kind {kind!r}, from {CLASSES[kind].__module__}.")
        CLASSES[kind], KINDS[cls] = cls, kind
        return cls

    return register


def as_record(value: Any) -> Record:
    """An estimator's fields are its arguments and its fitted attributes."""
    if hasattr(value, "get_params"):
        fields = value.get_params(deep=False) | {name: own for name, own in vars(value).items() if name.endswith("_")}
    else:
        names = value._fields if hasattr(value, "_fields") else [field.name for field in dataclasses.fields(value)]
        fields = {name: getattr(value, name) for name in names}
    return Record(KINDS[type(value)], fields)


def from_record(record: Record) -> Any:
    built = CLASSES[record.kind](**{name: value for name, value in record.fields.items() if not name.endswith("_")})
    for name, value in record.fields.items():
        if name.endswith("_") and not name.startswith("_"):
            setattr(built, name, value)
    return built


@cache
def declared_fields() -> dict[str, list[str]]:
    """The current format's kinds, each with the fields that it may have."""
    return json.loads(resources.files(__package__).joinpath("schema.json").read_text())
