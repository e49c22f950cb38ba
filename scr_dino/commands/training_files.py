"""The files that `fit` and `compare` learn from."""

import sys
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from scr_dino.commands.options import spelling_of
from shift_core.data.reading.problems import Layout, Problem, read_problem
from shift_core.data.schema import Schema
from shift_core.data.tables import TableEncoder
from shift_core.names import some_of

MAX_LISTED_COLUMNS = 40


def read_training_files(options: Namespace) -> Problem:
    """Also tells the user what was found."""
    layout = Layout(
        options.label,
        options.domain,
        options.target_domain,
        options.drop,
        options.categories,
        options.sheet,
        spelling_of(options),
        options.group,
        options.weight,
        options.images,
    )
    problem = read_problem(options.files, layout)
    summary = (
        f"Read {len(problem.x):,} rows, {problem.labelled.sum():,} of them labelled, "
        f"with {problem.x.shape[1]:,} input columns: {some_of(list(problem.x))}."
    )
    if problem.target_domain is not None:
        rows, labels = np.sum(problem.sample_domain == problem.target_domain), problem.target_labels
        summary += f" The target, {problem.target_domain!r}, has {rows:,} rows and {labels:,} labels."
    if problem.ignored_ids:
        summary += f" Left out as identifiers: {', '.join(problem.ignored_ids)}."
    if problem.groups is not None:
        summary += (
            f"\nUsing {problem.group_column!r} as {len(set(problem.groups)):,} groups, which validation never splits"
        )
        summary += "." if problem.group_column in problem.x else ", and not as an input."
    print(summary, *problem.notes, sep="\n", file=sys.stderr)
    return problem


def remember_files(model: Any, problem: Problem) -> None:
    """Keep with a fitted model what is needed to read more files like these."""
    table, spelled = model.encoder_.table, dict(zip(problem.x, problem.schema, strict=True))
    formats = [
        own if own.kind == "empty" else spelled[name] for name, own in zip(table.names, table.schema, strict=True)
    ]
    model.encoder_ = replace(model.encoder_, table=replace(table, schema=Schema.of(formats, problem.schema.missing)))
    model.label_names_, model.label_schema_ = list(problem.y), problem.label_schema
    model.domain_column_, model.group_column_ = problem.domain_column, problem.group_column
    model.weight_column_ = problem.weight_column


def describe_columns(table: TableEncoder) -> str:
    """A line for each way in which columns were read."""
    alike = defaultdict(list)
    for name, description in zip(table.names or (), table.describe(), strict=True):
        alike[description].append(name)
    lines = []
    for description, names in alike.items():
        is_short = len(names) <= MAX_LISTED_COLUMNS
        listed = ", ".join(map(repr, names)) if is_short else f"{some_of(names)} ({len(names):,} columns)"
        lines.append(f"  {description}: {listed}")
    return "\n".join(["How the columns were read:", *lines])
