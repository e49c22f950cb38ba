"""Looking things up by a name that a user typed."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")
MAX_LISTED = 30
MAX_NAMES = 8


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


def plain_name(name: object) -> str:
    """The same for names that differ only in letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def column_key(name: object) -> str:
    """As `plain_name`, and the same for 1100, 1100.0 and 1100,0, or with a comment sign in front."""
    plain = plain_name(name).lstrip("# ") or "#"
    return f"{float(plain.replace(',', '.')):.12g}" if re.fullmatch(r"-?[0-9]+(?:[.,][0-9]+)?", plain) else plain


def match_columns(wanted: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """For each wanted name that a table has, the table's own spelling of it."""
    exact = set(wanted) & set(present)
    found = {name: name for name in wanted if name in exact}
    if len(found) < len(wanted):
        spellings = defaultdict(list)
        for name in present:
            if name not in exact:
                spellings[column_key(name)].append(name)
        for name in wanted:
            if name not in exact and (matches := spellings.pop(column_key(name), None)):
                if len(matches) > 1:
                    raise ValueError(f"{name!r} could mean any of the columns {matches}.")
                found[name] = matches[0]
    return found


def some_of(names: Sequence[str]) -> str:
    """The first and the last few of a long list, which is where a spectrum's other columns stand."""
    shown = list(map(repr, names))
    if len(shown) > MAX_NAMES:
        shown[MAX_NAMES // 2 : -MAX_NAMES // 2] = ["..."]
    return ", ".join(shown)
