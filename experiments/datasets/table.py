"""The user's own table, with each of its domains in turn as the target and all the others as sources."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from absl import logging

from experiments.datasets.tasks import MAX_DOMAINS, Request, Split, Task
from shift_core.data.domains import TARGET
from shift_core.data.groups import declared_groups, dependent_groups
from shift_core.data.inputs import InputEncoder, check_inputs
from shift_core.data.reading.problems import Layout, read_problem
from shift_core.data.rows import Rows

MIN_TARGET_LABELS = 4


def tasks(path: str, request: Request) -> dict[str, Task]:
    """A task is named "a>b" if there are two domains, and otherwise "others>b"."""
    problem = read_problem([Path(path)], Layout([request.label_key], request.domain_key, group=request.group))
    for note in problem.notes:
        logging.warning(note)
    domain, names = pd.factorize(problem.sample_domain, sort=True)
    if not 2 <= len(names) <= MAX_DOMAINS:
        raise ValueError(f"--domain_key needs 2 to {MAX_DOMAINS} values, but {request.domain_key!r} has {len(names)}.")
    # The metrics pool the outputs, so a row that lacks one counts as unlabelled.
    y = problem.y.where(problem.y.notna().all(axis=1), axis=0).to_numpy(float)
    inputs = check_inputs(problem.x)
    rows = Rows.of(InputEncoder.fit(inputs, "standard").transform(inputs), y, domain)
    rows = rows._replace(group=dependent_groups(rows, declared_groups(problem.groups, len(y))))
    found: dict[str, Task] = {}
    for number, name in enumerate(names):
        own = domain == number
        independent = len(np.unique(rows.group[rows.labelled & own]))
        if independent < MIN_TARGET_LABELS or not rows.labelled[~own].any():
            logging.warning("%s is no target: it has %d independent labels, or the others none.", name, independent)
            continue
        task = f"{names[1 - number] if len(names) == 2 else 'others'}>{name}"
        found[task] = partial(_split, problem.x, rows._replace(domain=np.where(own, TARGET, 1 + domain)), request)
    if not found:
        raise ValueError(f"{path} needs a domain with {MIN_TARGET_LABELS} independent labels, and labels in another.")
    return found


def _split(x: pd.DataFrame, rows: Rows, request: Request, rng: np.random.Generator) -> Split:
    """Half of the target's labelled groups are the test, and no row of theirs trains, in any domain."""

    def draw(mask: np.ndarray) -> np.ndarray:
        return rng.permutation(np.flatnonzero(mask))

    known = rows.labelled & rows.in_target
    groups = rng.permutation(np.unique(rows.group[known]))
    withheld = np.isin(rows.group, groups[: min(len(groups) // 2, request.test_rows)])
    test = draw(known & withheld)[: request.test_rows]
    labelled = draw(known & ~withheld)[: request.target_labels]
    unlabelled = rng.permutation(np.setdiff1d(np.flatnonzero(rows.in_target & ~withheld), labelled))
    sources = [
        draw(rows.labelled & ~withheld & (rows.domain == source))[: request.source_rows]
        for source in np.unique(rows.domain[~rows.in_target])
    ]
    with_labels = np.concatenate([*sources, labelled])
    seen = np.r_[with_labels, unlabelled[: request.unlabelled_rows]]
    y = rows.y[:, 0] if rows.y.shape[1] == 1 else rows.y
    seen_y = y[seen]
    seen_y[len(with_labels) :] = np.nan
    return Split(x.iloc[seen], seen_y, rows.domain[seen], None, x.iloc[test], y[test], groups=rows.group[seen])
