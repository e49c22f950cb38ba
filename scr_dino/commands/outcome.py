"""Telling the user how a fit went."""

import sys
from collections.abc import Sequence
from typing import Any

from scr_dino.wording import figure

MAX_LISTED_LABELS = 20


def print_validation(model: Any) -> None:
    print(model.validation_note_)
    if model.independent_labels_:
        errors = (
            f"{name} {figure(error)}" for name, error in zip(model.label_names_, model.held_out_rmse_, strict=True)
        )
        print(f"Held-out RMSE: {', '.join(errors)}")
    if hasattr(model, "summary"):
        print(model.summary().to_string(float_format=figure))


def print_suspects(suspects: Sequence[Any], names: Sequence[str], places: Sequence[tuple[Any, int]]) -> None:
    """`places` has the file and line of each row."""
    if suspects:
        print(f"Set aside {len(suspects):,} of the labels, as if missing:", file=sys.stderr)
    for own in suspects[:MAX_LISTED_LABELS]:
        path, line = places[own.row]
        print(f"  {path}, line {line}: {names[own.output]} {own.value:.10g} is {own.reason}", file=sys.stderr)
    if len(suspects) > MAX_LISTED_LABELS:
        print(f"  and {len(suspects) - MAX_LISTED_LABELS:,} more", file=sys.stderr)
