"""The files that `fit` and `compare` learn from."""

import sys
from argparse import Namespace

import numpy as np

from scr_dino.wording import some_of
from shift_core.data.reading.problems import Layout, Problem, read_problem
from shift_core.data.reading.values import Spelling


def read_training_files(options: Namespace) -> Problem:
    layout = Layout(
        options.label,
        options.domain,
        options.target_domain,
        options.drop,
        options.categories,
        options.sheet,
        Spelling(options.decimal, options.date_order),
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
    print(summary, file=sys.stderr)
    return problem
