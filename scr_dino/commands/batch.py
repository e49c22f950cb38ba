"""A saved model, and a file of rows to use it on."""

import sys
from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scr_dino.commands.options import spelling_of
from scr_dino.loading import load
from scr_dino.writing import check_output, write_rows
from shift_core.data.reading.problems import domain_labels, with_paths
from shift_core.data.reading.sheets import Sheet, read_sheet
from shift_core.data.schema import Schema, Spelling
from shift_core.data.schema.numbers import NumberFormat
from shift_core.data.tables import MissingColumnsError
from shift_core.names import some_of


@dataclass(frozen=True)
class Batch:
    """`x` is indexed by line number. `domain` is None if the file has no domain column."""

    model: Any
    sheet: Sheet
    x: pd.DataFrame
    domain: np.ndarray | None
    spelling: Spelling
    decimal: str

    def labels(self) -> pd.DataFrame:
        """A column for each of the model's labels, with NaN where the file has none."""
        return self.numbers(list(getattr(self.model, "label_names_", ())))

    def numbers(self, names: list[str]) -> pd.DataFrame:
        """Labels or weights, read as in training."""
        saved = getattr(self.model, "label_schema_", None)
        measured = [*getattr(self.model, "label_names_", ()), getattr(self.model, "weight_column_", None)]
        formats = dict(zip(measured, saved or (), strict=False))
        present = list(self.sheet.match(names))
        is_filled = {name: name in formats and formats[name].kind != "empty" for name in present}
        schema = Schema.of(
            [formats[name] if is_filled[name] else NumberFormat() for name in present], saved.missing if saved else ()
        )
        spelling = replace(self.spelling, decimal=",") if self.decimal == "," else self.spelling
        return schema.read(self.sheet.source(present), spelling).frame.reindex(columns=names).astype(float)

    def write(self, added: pd.DataFrame, output: Path | None) -> None:
        """The file's rows at `added`'s index, with its columns beside them."""
        write_rows(self.sheet, added, output, self.decimal)


def read_batch(options: Namespace, output: Path | None = None) -> Batch:
    """`output` is what the command will write, which is checked before any work."""
    if output:
        check_output(output, [options.file, options.model])
    model = load(options.model)
    table = model.encoder_.table
    if table is None or table.names is None:
        raise ValueError(
            f"{options.model} was fitted on an array without column names, so it can only be used from Python."
        )
    sheet = read_sheet(options.file, options.sheet, table.names)
    sheet.check_calculated(sheet.match(table.names).values())
    if sheet.skipped:
        print(sheet.skipped_note, file=sys.stderr)
    spelling = spelling_of(options)
    try:
        x, decimal = table.read(sheet.source(), spelling)
    except MissingColumnsError as error:
        if len(error.names) == len(table.names):
            raise sheet.lacks(error.names[0]) from error
        raise ValueError(
            f"{options.file} lacks columns that the model was fitted on: {some_of(error.names)}. "
            "Add or rename them, or fit again with --drop."
        ) from error
    x = with_paths(x, sheet, [table.names[position] for position in table.images])
    return Batch(model, sheet, x, _row_domains(model, sheet), spelling, decimal)


def _row_domains(model: Any, sheet: Sheet) -> np.ndarray | None:
    """The file's own domain column if it has one, with empty cells meaning the target."""
    name = getattr(model, "domain_column_", None)
    if name is None or (column := sheet.find(name)) is None:
        return None
    labels = domain_labels(sheet.cells[column], model.domains_.sources + model.domains_.targets)
    labels[labels == ""] = -1
    return labels
