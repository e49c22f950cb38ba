"""From format 2 to 3: how inputs are read and encoded."""

from collections.abc import Callable
from functools import partial
from typing import Any

from shift_core.storage.schema import Record

_RENAMED = {
    "InputEncoder": "input_encoder",
    "TableEncoder": "table_encoder",
    "Domains": "domains",
}

REWRITES: dict[str, Callable[[dict[str, Any]], Record]] = {old: partial(Record, new) for old, new in _RENAMED.items()}
