"""The user's own table, with each of its domains in turn as the target and all the others as sources."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from absl import logging

from experiments.datasets.tasks import MAX_DOMAINS, Labelled, Request, Split, Task, adaptation
from shift_core.data.domains import TARGET
from shift_core.data.reading.problems import Layout, Problem, read_problem

MIN_TARGET_LABELS = 4


def tasks(path: str, request: Request) -> dict[str, Task]:
    """A task is named "a>b" if there are two domains, and otherwise "others>b"."""
    problem = read_problem([Path(path)], Layout([request.label_key], request.domain_key))
    domain, names = pd.factorize(problem.sample_domain, sort=True)
    if not 2 <= len(names) <= MAX_DOMAINS:
        raise ValueError(f"--domain_key needs 2 to {MAX_DOMAINS} values, but {request.domain_key!r} has {len(names)}.")
    labelled = problem.y.notna().all(axis=1).to_numpy()
    found: dict[str, Task] = {}
    for number, name in enumerate(names):
        own, others = labelled[domain == number].sum(), labelled[domain != number].sum()
        if own < MIN_TARGET_LABELS or not others:
            logging.warning("%s is no target: it has %d labelled rows, and the others have %d.", name, own, others)
            continue
        if own // 2 < request.target_labels:
            logging.warning("%s trains on %d target labels, to leave as many for the test.", name, own // 2)
        limited = replace(request, target_labels=min(request.target_labels, own // 2))
        source = names[1 - number] if len(names) == 2 else "others"
        found[f"{source}>{name}"] = partial(_split, problem, np.where(domain == number, TARGET, 1 + domain), limited)
    if not found:
        raise ValueError(f"{path} needs a domain with {MIN_TARGET_LABELS} labelled rows, and labels in another one.")
    return found


def _split(problem: Problem, domain: np.ndarray, request: Request, rng: np.random.Generator) -> Split:
    """Rows are drawn by position, so the columns keep their types. Rows without labels join the unlabelled ones."""
    y = problem.y.squeeze("columns").to_numpy(float)
    labelled = problem.y.notna().all(axis=1).to_numpy()
    rows, in_target = Labelled(np.arange(len(y)), y), domain == TARGET
    drawn = adaptation(rows.take(labelled & ~in_target), rows.take(labelled & in_target), request, rng)
    room = request.target_labels + request.unlabelled_rows - np.sum(drawn.sample_domain == TARGET)
    spare = rng.permutation(np.flatnonzero(~labelled & in_target))[:room]
    seen, seen_y = np.r_[drawn.x, spare], np.concatenate([drawn.y, np.full_like(y[spare], np.nan)])
    # A labelled copy of a test row would give its answer away.
    identity = pd.util.hash_pandas_object(problem.x, index=False).to_numpy()
    kept = ~((domain[seen] == TARGET) & np.isin(identity[seen], identity[drawn.x_test]))
    return Split(
        problem.x.iloc[seen[kept]], seen_y[kept], domain[seen[kept]], None, problem.x.iloc[drawn.x_test], drawn.y_test
    )
