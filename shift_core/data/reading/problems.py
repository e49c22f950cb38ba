"""From files and column names to the arguments of `fit`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shift_core.data.image_files import check_files, looks_like_image_names, paths_in
from shift_core.data.reading.identifiers import are_counted_apart, count_groups, is_identifier, keys
from shift_core.data.reading.rows import is_value
from shift_core.data.reading.sheets import Sheet, read_sheet
from shift_core.data.schema import Schema, Source, Spelling
from shift_core.data.schema.numbers import NumberFormat
from shift_core.data.wavelengths import Grid, common_grid
from shift_core.names import column_key, plain_name, some_of, unknown_name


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
    group: str | None = None
    weight: str | None = None
    images: Sequence[str] = ()


class Problem(NamedTuple):
    """`places` has each row's file and line, and `notes` what the user should know of how the files were read."""

    x: pd.DataFrame
    y: pd.DataFrame
    sample_domain: np.ndarray | None
    target_domain: str | None
    groups: np.ndarray | None
    weights: np.ndarray | None
    domain_column: str | None
    group_column: str | None
    weight_column: str | None
    ignored_ids: list[str]
    schema: Schema
    label_schema: Schema
    places: pd.MultiIndex
    notes: list[str]

    @property
    def labelled(self) -> pd.Series:
        return self.y.notna().any(axis=1)

    @property
    def target_labels(self) -> int:
        return 0 if self.target_domain is None else int(self.labelled[self.sample_domain == self.target_domain].sum())


def read_problem(paths: Sequence[Path], layout: Layout) -> Problem:
    """Each file is a domain and the last is the target, unless a domain column says otherwise."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("The same file is given twice.")
    first = read_sheet(paths[0], layout.sheet, [part for name in layout.labels for part in (name, *name.split(","))])
    sheets = [first, *(read_sheet(path, layout.sheet, list(first.cells)) for path in paths[1:])]
    notes = [sheet.skipped_note for sheet in sheets if sheet.skipped]
    labels, images = _columns(sheets[:1], layout.labels), _columns(sheets[:1], layout.images)
    categories = _columns(sheets[:1], layout.categories) + images
    domain, group, weight = (name and first.column(name) for name in (layout.domain, layout.group, layout.weight))
    dropped = _columns(sheets, layout.drop)
    if set(images) & {*labels, domain, weight, *dropped}:
        raise ValueError("A column of images cannot also be a label, the domain, the weight or dropped.")
    if set(labels) & {domain, group, weight, *dropped, *categories}:
        raise ValueError("A label cannot also be the domain, the group, the weight, dropped or categories.")
    # A column of groups is an input too if the user asks for it as categories.
    taken = {*labels, domain, weight, *dropped, *({group} - set(categories))}
    sheets = _on_common_grid(sheets, taken, layout.spelling, notes)
    others = [name for name in sheets[0].cells if name not in taken]
    ids, repeated = _identifiers(sheets, [name for name in others if name not in categories])
    pictured = _image_names(first, [name for name in others if name not in categories])
    hints = [f"To learn from the images that {name!r} names, give --images={name}." for name in pictured]
    ids.update(pictured)
    group = group or min(repeated, key=repeated.__getitem__, default=None)
    inputs = [name for name in others if name not in ids and name not in repeated]
    if not inputs:
        raise ValueError(" ".join([f"{first.path} has no column left to predict from.", *hints]))
    notes += _unused_columns(sheets, dropped) + hints

    measured = labels + ([weight] if weight else [])
    sources = [_source(sheet, sheets[0], inputs, measured) for sheet in sheets]
    schema, typed = Schema.fit(sources, layout.spelling, [inputs.index(name) for name in categories if name in inputs])
    _check_numbers(schema, sources, len(inputs), layout.spelling)
    texts = [inputs[position] for position in schema.positions("text")]
    frames = [own.frame.astype(dict.fromkeys(texts, "string")) for own in typed]
    frames = [with_paths(frame, sheet, images) for frame, sheet in zip(frames, sheets, strict=True)]
    table = pd.concat(frames, ignore_index=True).astype({name: "category" for name in texts if name not in images})
    places = pd.concat([sheet.cells.iloc[:, :0] for sheet in sheets], keys=[str(path) for path in paths]).index
    places = places.set_names(["file", "line"])
    sample_domain, target = _domains(sheets, domain, layout.target_domain)
    groups = None
    if group:
        groups = _groups(sheets, group, None if layout.group else sample_domain, table[labels], notes)
        group = None if groups is None else group
    return Problem(
        table[inputs],
        table[labels],
        sample_domain,
        target,
        groups,
        check_weights(table[weight], table[labels], places) if weight else None,
        domain,
        group,
        weight,
        [name for name in others if name not in inputs and name != group],
        Schema.of(list(schema)[: len(inputs)], schema.missing),
        Schema.of(list(schema)[len(inputs) :], schema.missing),
        places,
        notes,
    )


def with_paths(frame: pd.DataFrame, sheet: Sheet, images: Sequence[str]) -> pd.DataFrame:
    """The names of images, which are relative to the sheet's folder, as paths that are known to exist."""
    paths = {name: paths_in(sheet.path.parent, frame[name]) for name in images if name in frame}
    for column in paths.values():
        check_files(column, f"{sheet.path}, ")
    return frame.assign(**paths) if paths else frame


def domain_labels(cells: pd.Series, known: Sequence[Any] = ()) -> np.ndarray:
    """Cells that differ only in case or spacing get one spelling: a `known` one, or the first. A gap is ""."""
    spellings = {_domain_key(name): name for name in known}
    which, distinct = pd.factorize(cells.astype("string").fillna(""))
    return np.array([spellings.setdefault(_domain_key(cell), cell.strip()) for cell in distinct], object)[which]


def group_labels(sheet: Sheet, column: str) -> pd.Series:
    """A row with no group is a group of its own."""
    alone = f"{sheet.path}, line " + sheet.cells.index.to_series().astype("string")
    return alone if (found := sheet.find(column)) is None else keys(sheet.cells[found]).fillna(alone)


def check_weights(weights: pd.Series, labels: pd.DataFrame, places: pd.MultiIndex) -> np.ndarray:
    """An unlabelled row needs no weight."""
    values = weights.mask(weights.isna() & labels.isna().all(axis=1), 1.0).to_numpy(float)
    if (is_wrong := ~(np.isfinite(values) & (values >= 0))).any():
        path, line = places[np.argmax(is_wrong)]
        raise ValueError(f"{path}, line {line}: the weight {weights.name!r} must be a number of 0 or more.")
    return values


def _domain_key(name: object) -> str:
    """A year with gaps beside it is often saved as 2024.0."""
    plain = plain_name(name)
    return plain.removesuffix(".0") if plain.removesuffix(".0").lstrip("-").isdigit() else plain


def _columns(sheets: list[Sheet], names: Sequence[str]) -> list[str]:
    def found(name: str) -> str | None:
        return next(filter(None, (sheet.find(name) for sheet in sheets)), None)

    parts = [part for name in names for part in ([name] if found(name) else name.split(","))]
    return list(dict.fromkeys(found(part) or sheets[0].column(part) for part in parts))


def _on_common_grid(sheets: list[Sheet], taken: set[Any], spelling: Spelling, notes: list[str]) -> list[Sheet]:
    """The sheets with their spectra resampled, if their instruments have different wavelengths."""
    grids = [grid for sheet in sheets if (grid := Grid.find(name for name in sheet.cells if name not in taken))]
    if len(grids) < len(sheets) or all(np.array_equal(grid.wavelengths, grids[0].wavelengths) for grid in grids):
        return sheets
    own = [
        Schema.fit([sheet.source(grid.columns)], spelling)[1][0].frame
        for sheet, grid in zip(sheets, grids, strict=True)
    ]
    moved = common_grid(own)
    if moved[0] is not own[0] and (grid := Grid.find(moved[0].columns)):
        notes.append(f"The spectra were resampled to {len(grid.columns):,} common bands, from {grid.extent}.")
    return [
        replace(sheet, cells=pd.concat([sheet.cells.drop(columns=before.columns), after], axis=1))
        for sheet, before, after in zip(sheets, own, moved, strict=True)
    ]


def _identifiers(sheets: list[Sheet], names: list[str]) -> tuple[set[str], dict[str, int]]:
    """The columns that name rows, and those that name subjects or samples with the number of each."""
    found = [sheet.match(names) for sheet in sheets]

    def columns(name: str) -> Any:
        return (sheet.cells[own[name]] for sheet, own in zip(sheets, found, strict=True) if name in own)

    ids = {name for name in names if is_identifier(name, columns(name))}
    return ids, {name: count for name in names if (count := count_groups(name, columns(name)))}


def _image_names(sheet: Sheet, names: list[str]) -> list[str]:
    first_row = sheet.cells.iloc[:1].astype(object).iloc[0]
    return [
        name
        for name in names
        if name in first_row
        and not is_value(str(first_row[name]).rpartition(".")[2])
        and looks_like_image_names(sheet.cells[name])
    ]


def _unused_columns(sheets: list[Sheet], dropped: list[str]) -> list[str]:
    known = set(map(column_key, [*sheets[0].cells, *dropped]))
    extra = {sheet.path: [name for name in sheet.cells if column_key(name) not in known] for sheet in sheets[1:]}
    return [
        f"{path}: not used, since {sheets[0].path} lacks them: {some_of(own)}." for path, own in extra.items() if own
    ]


def _source(sheet: Sheet, first: Sheet, inputs: list[str], measured: list[str]) -> Source:
    """A file of new rows may have no labels yet, but a near miss is a misspelling."""
    may_lack_labels = set(map(column_key, sheet.cells)) <= set(map(column_key, first.cells))
    source = sheet.source(inputs + [name for name in measured if not may_lack_labels or sheet.find(name)])
    return source._replace(cells=source.cells.reindex(columns=inputs + measured))


def _check_numbers(schema: Schema, sources: list[Source], first_label: int, spelling: Spelling) -> None:
    for position in schema.positions("text", "date"):
        for source in sources if position >= first_label else ():
            try:
                Schema.of([NumberFormat()]).read(Source(source.cells.iloc[:, [position]]), spelling)
            except ValueError as error:
                raise ValueError(f"{source.name}: a label must be a number, and so must a weight. {error}") from error


def _groups(
    sheets: list[Sheet], column: str, domain: np.ndarray | None, labels: pd.DataFrame, notes: list[str]
) -> np.ndarray | None:
    """Given the `domain`, numbers that start afresh in each are not taken to be the same samples."""
    names = pd.concat([group_labels(sheet, column) for sheet in sheets], ignore_index=True)
    if domain is not None and are_counted_apart(names, domain, labels):
        notes.append(
            f"Each domain numbers {column!r} from the start, so equal numbers are taken to be different samples. "
            f"If they are the same samples, give --group={column}."
        )
        names = pd.Series(domain, dtype="string") + ": " + names
        return None if names.is_unique else names.to_numpy(object)
    return names.to_numpy(object)


def _domains(sheets: list[Sheet], column: str | None, target: str | None) -> tuple[np.ndarray | None, str | None]:
    if column is not None:
        cells = [sheet.cells[sheet.column(column)].astype("string") for sheet in sheets]
        for sheet, own in zip(sheets, cells, strict=True):
            if (gaps := domain_labels(own) == "").any():
                raise ValueError(
                    f"{sheet.path}, {own.index.name} {own.index[gaps][0]}: the domain {column!r} is empty."
                )
        labels = domain_labels(pd.concat(cells))
    elif len(sheets) > 1:
        names = [sheet.path.stem for sheet in sheets]
        names = names if len(set(map(plain_name, names))) == len(names) else [str(sheet.path) for sheet in sheets]
        labels, target = np.repeat(np.array(names, object), [len(sheet.cells) for sheet in sheets]), target or names[-1]
    elif target is not None:
        raise ValueError("--target_domain needs --domain, or one file per domain.")
    else:
        return None, None
    if target is None:
        return labels, None
    known = {_domain_key(label): label for label in pd.unique(labels)}
    if _domain_key(target) not in known:
        raise unknown_name("target domain", target, known.values())
    return labels, known[_domain_key(target)]
