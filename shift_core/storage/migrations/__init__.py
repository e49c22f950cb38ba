"""Rewriting an older file's records, before any object is built. No other code knows of old formats.

A migration holds its own copy of every constant that the old code used, and imports nothing that may change.
"""

from collections.abc import Callable, Mapping
from typing import Any

from shift_core.storage.migrations import format_1, format_2_inputs, format_2_models, format_2_spectra
from shift_core.storage.schema import Record

Rewrite = Callable[[dict[str, Any]], Record]

# From each version to the next. A rewrite gets a record's fields, in which nested records are already rewritten.
MIGRATIONS: dict[int, Mapping[str, Rewrite]] = {
    1: format_1.REWRITES,
    2: format_2_inputs.REWRITES | format_2_models.REWRITES | format_2_spectra.REWRITES,
}


def migrate(tree: Any, version: int) -> Any:
    for older in range(version, len(MIGRATIONS) + 1):
        rewrites = MIGRATIONS[older]
        tree = map_records(
            tree, lambda own, rewrites=rewrites: rewrites[own.kind](own.fields) if own.kind in rewrites else own
        )
    return tree


def map_records(tree: Any, function: Callable[..., Any]) -> Any:
    """Apply `function` to every record, innermost first."""
    if isinstance(tree, Record):
        return function(Record(tree.kind, map_records(tree.fields, function)))
    if isinstance(tree, dict):
        return {key: map_records(value, function) for key, value in tree.items()}
    return type(tree)(map_records(item, function) for item in tree) if type(tree) in (list, tuple) else tree
