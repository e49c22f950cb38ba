"""Splits and scorers that make scikit-learn's model selection judge on the target."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.metrics import make_scorer

from shift_core.data.domains import TARGET, Domains
from shift_core.data.groups import declared_groups
from shift_core.data.labels import check_labels
from shift_core.validation.plan import random_folds


def target_folds(
    y: Any, sample_domain: Any, n_splits: int = 5, target_domain: Any = None, random_state: int = 0, groups: Any = None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Splits for scikit-learn's `cv=` that test on labelled target rows only, and train on no row of their groups."""
    pool, group = _labelled_target(y, sample_domain, target_domain), declared_groups(groups, len(y))
    if (available := len(np.unique(group[pool]))) < n_splits:
        raise ValueError(f"{n_splits} splits need as many labelled target rows, but there are {available}.")
    fold = random_folds(group[pool], n_splits, np.random.default_rng(random_state))
    tests = [np.flatnonzero(pool)[fold == number] for number in range(n_splits)]
    return [(np.flatnonzero(~np.isin(group, group[test])), test) for test in tests]


def target_scorer(metric: Callable[..., float], greater_is_better: bool = False, target_domain: Any = None) -> Any:
    """A scorer for `scoring=` that, under metadata routing, applies `metric` to the labelled target rows alone.

    scikit-learn's named scorers do not see `sample_domain`, and would score source rows as if they were the target's.
    """

    def score(y: Any, predicted: np.ndarray, sample_domain: Any) -> float:
        scored = _labelled_target(y, sample_domain, target_domain)
        return metric(np.asarray(y)[scored], predicted[scored])

    with config_context(enable_metadata_routing=True):
        return make_scorer(score, greater_is_better=greater_is_better).set_score_request(sample_domain=True)


def _labelled_target(y: Any, sample_domain: Any, target_domain: Any) -> np.ndarray:
    domain = Domains.fit(sample_domain, target_domain, len(y)).encode(sample_domain, len(y))
    return (domain == TARGET) & ~np.isnan(check_labels(y, len(y)).reshape(len(y), -1)).any(axis=1)
