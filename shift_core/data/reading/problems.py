"""From files and column names to the arguments of `fit` and `predict`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shift_core.data.columns import as_numbers
from shift_core.data.reading.sheets import Sheet, plain_name, read_sheet
from shift_core.data.reading.values import Spelling, interpret
from shift_core.names import unknown_name

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid)|index|row|no\.?|nr\.?|#|unnamed: \d+)|.*[a-z](ID|Id)")
MIN_DISTINCT_SHARE_OF_IDS = 0.95


@dataclass(frozen=True)
class Layout:
    """The roles that the user gave to columns. A name with commas is a list unless a column has that very name."""

    labels: Sequence[str]
    domain: str | None = None
    target_domain: str | None = None
    drop: Sequence[str] = ()
    categories: Sequence[str] = ()
    sheet: str | None = None
    spelling: Spelling = field(default_factory=Spelling)


class Problem(NamedTuple):
    x: pd.DataFrame
    y: pd.DataFrame
    sample_domain: np.ndarray | None
    target_domain: str | None
    domain_column: str | None
    ignored_ids: list[str]

    @property
    def labelled(self) -> pd.Series:
        return self.y.notna().all(axis=1)

    @property
    def target_labels(self) -> int:
        return 0 if self.target_domain is None else int(self.labelled[self.sample_domain == self.target_domain].sum())


def read_problem(paths: Sequence[Path], layout: Layout) -> Problem:
    """Each file is a domain and the last is the target, unless a domain column says otherwise."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("The same file is given twice.")
    expected = [part for name in layout.labels for part in (name, *name.split(","))]
    sheets = [read_sheet(path, layout.sheet, expected) for path in paths]
    first = sheets[0]
    labels, categories = _columns(sheets[:1], layout.labels), _columns(sheets[:1], layout.categories)
    domain = None if layout.domain is None else first.column(layout.domain)
    dropped = _columns(sheets, layout.drop)
    if domain in labels or set(labels) & {*dropped, *categories}:
        raise ValueError("A label cannot also be the domain, dropped or categories.")
    others = [name for name in first.cells if name not in (*labels, domain, *dropped)]
    ids = [name for name in others if name not in categories and _is_id(first.cells[name])]
    inputs = [name for name in others if name not in ids]
    if not inputs:
        raise ValueError(f"{first.path} has no column left to predict from.")

    frames = []
    for sheet in sheets:
        # A file of new rows may have no labels yet, but a near miss is a misspelling.
        unlabelled = sheet is not first and set(map(plain_name, sheet.cells)) <= set(map(plain_name, first.cells))
        present = [name for name in labels if not unlabelled or sheet.find(name)]
        frame, _ = read_inputs(sheet, inputs + present, layout.spelling, categories)
        frames.append(frame.assign(**{name: _label_values(sheet, frame[name]) for name in present}))
    table = pd.concat(frames, ignore_index=True).astype({name: "category" for name in categories if name in inputs})
    return Problem(table[inputs], table[labels], *_domains(sheets, domain, layout.target_domain), domain, ids)


def read_inputs(
    sheet: Sheet, names: list[str], spelling: Spelling, categories: Sequence[str]
) -> tuple[pd.DataFrame, str]:
    """The named columns, in that order and under those names, and the file's decimal mark."""
    own = {name: sheet.column(name, taken=names) for name in names}
    frame, decimal = interpret(sheet, list(own.values()), spelling, [own[name] for name in categories if name in own])
    return frame[list(own.values())].set_axis(names, axis=1), decimal


def domain_labels(cells: pd.Series, known: Sequence[Any] = ()) -> np.ndarray:
    """Cells that differ only in case or spacing get one spelling: a `known` one, or the first. A gap is ""."""
    spellings = {plain_name(name): name for name in known}
    return np.array(
        [spellings.setdefault(plain_name(cell), cell.strip()) for cell in cells.astype("string").fillna("")], object
    )


def _columns(sheets: list[Sheet], names: Sequence[str]) -> list[str]:
    def found(name: str) -> str | None:
        return next(filter(None, (sheet.find(name) for sheet in sheets)), None)

    parts = [part for name in names for part in ([name] if found(name) else name.split(","))]
    return list(dict.fromkeys(found(part) or sheets[0].column(part) for part in parts))


def _is_id(cells: pd.Series) -> bool:
    """Named like an identifier, and with a different whole number or word in nearly every row."""
    if not _ID_NAME.fullmatch(str(cells.name)):
        return False
    texts = cells.astype("string").dropna().str.strip()
    return (
        texts.nunique() >= MIN_DISTINCT_SHARE_OF_IDS * len(cells)
        and not texts.str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").any()
    )


def _label_values(sheet: Sheet, column: pd.Series) -> np.ndarray:
    try:
        return as_numbers(column)
    except ValueError as error:
        raise ValueError(f"{sheet.path}: a label must be a number. {error}") from error


def _domains(sheets: list[Sheet], column: str | None, target: str | None) -> tuple[np.ndarray | None, str | None]:
    if column is not None:
        cells = [sheet.cells[sheet.column(column)] for sheet in sheets]
        for sheet, own in zip(sheets, cells, strict=True):
            if (gaps := domain_labels(own) == "").any():
                raise ValueError(
                    f"{sheet.path}, {own.index.name} {own.index[gaps][0]}: the domain {column!r} is empty."
                )
        labels = domain_labels(pd.concat(cells))
    elif len(sheets) > 1:
        names = [sheet.path.stem for sheet in sheets]
        names = names if len(set(names)) == len(names) else [str(sheet.path) for sheet in sheets]
        labels, target = np.repeat(np.array(names, object), [len(sheet.cells) for sheet in sheets]), target or names[-1]
    elif target is not None:
        raise ValueError("--target_domain needs --domain, or one file per domain.")
    else:
        return None, None
    if target is None:
        return labels, None
    known = {plain_name(label): label for label in pd.unique(labels)}
    if plain_name(target) not in known:
        raise unknown_name("target domain", target, known.values())
    return labels, known[plain_name(target)]
