"""Looking things up by a name that a user typed."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")
MAX_LISTED = 30


def unknown_name(kind: str, name: object, known: Iterable[object]) -> ValueError:
    """An error that offers the nearest known name, or else lists them."""
    choices = {str(choice).casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(str(name).casefold(), choices, n=1)
    if nearest:
        return ValueError(f"Unknown {kind} {name!r}. Did you mean {choices[nearest[0]]!r}?")
    listed = ", ".join(repr(choice) for choice in list(choices.values())[:MAX_LISTED])
    more = ", ..." if len(choices) > MAX_LISTED else ""
    return ValueError(f"Unknown {kind} {name!r}. Choose from: {listed}{more}.")


def look_up(kind: str, name: str, registry: Mapping[str, T]) -> T:
    if name not in registry:
        raise unknown_name(kind, name, registry)
    return registry[name]
