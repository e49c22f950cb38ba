"""Splitting rows the way that a model will be used."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from shift_core.data.domains import TARGET, Domains
from shift_core.data.labels import check_labels
from shift_core.data.rows import Rows, is_labelled

NEVER = -1
MIN_TARGET_LABELS = 3
Scheme = Literal["target labels", "domains", "rows"]


def validation_scheme(rows: Rows) -> Scheme:
    """Hold out target labels if there are a few; else whole domains if there are several; else rows."""
    if np.sum(rows.trainable & rows.in_target) >= MIN_TARGET_LABELS:
        return "target labels"
    _, sizes = np.unique(rows.domain[rows.trainable], return_counts=True)
    # A handful of rows outside one big domain can neither train nor validate.
    return "domains" if sizes.max() <= 0.95 * sizes.sum() else "rows"


def assign_folds(rows: Rows, scheme: Scheme, folds: int, rng: np.random.Generator) -> np.ndarray:
    """For each row the fold that holds it out, or `NEVER`. There may be fewer folds than asked for."""
    eligible = np.flatnonzero(rows.trainable & (rows.in_target if scheme == "target labels" else True))
    fold = np.full(len(rows.y), NEVER)
    if scheme == "domains":
        _, group, sizes = np.unique(rows.domain[eligible], return_inverse=True, return_counts=True)
        fold_of_group, filled = np.zeros(len(sizes), int), np.zeros(folds, int)
        for largest in np.argsort(-sizes, kind="stable"):
            fold_of_group[largest] = np.argmin(filled)
            filled[fold_of_group[largest]] += sizes[largest]
        fold[eligible] = fold_of_group[group]
    elif len(eligible) > 1:
        fold[rng.permutation(eligible)] = np.arange(len(eligible)) % folds
    return fold


def target_folds(
    y: Any, sample_domain: Any, n_splits: int = 5, target_domain: Any = None, random_state: int = 0
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Splits for scikit-learn's `cv=` that test on labelled target rows only."""
    labels = check_labels(y, len(y)).reshape(len(y), -1)
    domain = Domains.fit(sample_domain, target_domain, len(y)).encode(sample_domain, len(y))
    available = np.sum((domain == TARGET) & is_labelled(labels))
    if available < n_splits:
        raise ValueError(f"{n_splits} splits need as many labelled target rows, but there are {available}.")
    rows = Rows(labels, labels, domain, np.zeros(len(y), bool))
    return list(splits(assign_folds(rows, "target labels", n_splits, np.random.default_rng(random_state))))


def splits(fold: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The kept and the held-out positions of each fold."""
    for number in range(fold.max() + 1):
        yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)
