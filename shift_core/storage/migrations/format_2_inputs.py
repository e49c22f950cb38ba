"""From format 2 to 3: how inputs are read and encoded."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shift_core.storage.schema import Record

_RENAMED = {
    "InputEncoder": "input_encoder",
    "Domains": "domains",
}


def _table_encoder(fields: dict[str, Any]) -> Record:
    """Format 2 kept each column's kind but not its spelling, and knew no codes for gaps."""
    numbers, cycles, categories = fields.pop("numbers"), fields["cycles"], fields["categories"]
    formats = [
        Record("schema.number", {"decimal": None, "grouped": False, "unit": None}),
        Record("schema.date", {"first_year": 1977, "order": None, "mark": None, "zones": ()}),
        Record("schema.text", {}),
    ]
    choices = np.zeros(len(numbers) + len(cycles) + len(categories), int)
    choices[list(cycles)], choices[list(categories)] = 1, 2
    added = {
        "is_named": fields["names"] is not None,
        "schema": Record("schema", {"formats": formats, "choices": choices, "missing": ()}),
        "codes": None,
        "scores": {},
        "images": {},
        "main_date": next(iter(cycles), None),
        "categories": {
            position: Record(
                "categories", {"levels": levels, "ignores_zeros": False, "is_open": False, "is_free_text": False}
            )
            for position, levels in categories.items()
        },
    }
    return Record("table_encoder", fields | added)


REWRITES: dict[str, Callable[[dict[str, Any]], Record]] = {
    "TableEncoder": _table_encoder,
    **{old: partial(Record, new) for old, new in _RENAMED.items()},
}
