"""A saved model, and a file of rows to use it on."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scr_dino.loading import load
from scr_dino.wording import some_of
from scr_dino.writing import check_output, write_rows
from shift_core.data.reading.problems import domain_labels, read_inputs
from shift_core.data.reading.sheets import Sheet, read_sheet
from shift_core.data.reading.values import Spelling
from shift_core.training.cache import reuse_compiled_code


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
        names = list(getattr(self.model, "label_names_", ()))
        present = [name for name in names if self.sheet.find(name)]
        return read_inputs(self.sheet, present, self.spelling, ())[0].reindex(columns=names)

    def write(self, added: pd.DataFrame, output: Path | None) -> None:
        """The file's rows at `added`'s index, with its columns beside them."""
        write_rows(self.sheet, added, output, self.decimal)


def read_batch(options: Namespace, output: Path | None = None) -> Batch:
    """`output` is what the command will write, which is checked before any work."""
    if output:
        check_output(output, [options.file, options.model])
    reuse_compiled_code()
    model = load(options.model)
    table = model.encoder_.table
    if table is None or table.names is None:
        raise ValueError(
            f"{options.model} was fitted on an array without column names, so it can only be used from Python."
        )
    sheet = read_sheet(options.file, options.sheet, table.names)
    missing = [name for name in table.names if sheet.find(name) is None]
    if 0 < len(missing) < len(table.names):
        raise ValueError(
            f"{options.file} lacks columns that the model was fitted on: {some_of(missing)}. "
            "Add or rename them, or fit again with --drop."
        )
    categories = [table.names[position] for position in table.categories]
    spelling = Spelling(options.decimal, options.date_order)
    x, decimal = read_inputs(sheet, table.names, spelling, categories)
    return Batch(model, sheet, x, _row_domains(model, sheet), spelling, decimal)


def _row_domains(model: Any, sheet: Sheet) -> np.ndarray | None:
    """The file's own domain column if it has one, with empty cells meaning the target."""
    name = getattr(model, "domain_column_", None)
    if name is None or (column := sheet.find(name)) is None:
        return None
    labels = domain_labels(sheet.cells[column], model.domains_.sources + model.domains_.targets)
    labels[labels == ""] = -1
    return labels
