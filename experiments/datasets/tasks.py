"""What a data set hands to the runner, and the two ways of splitting one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shift_core.data.domains import TARGET

# A column or feature with more values than this is taken to be no domain.
MAX_DOMAINS = 20


@dataclass(frozen=True)
class Request:
    """The flags that shape a split."""

    data_dir: Path | None = None
    source_rows: int = 5000
    target_labels: int = 100
    unlabelled_rows: int = 2000
    test_rows: int = 2000
    input_key: str = "image"
    label_key: str = "label"
    domain_key: str = "domain"
    group: str | None = None


class Split(NamedTuple):
    """Arguments for `fit`, and the test rows with their domains. Errors are divided by `error_scale`."""

    x: Any
    y: np.ndarray
    sample_domain: np.ndarray | None
    validation: np.ndarray | None
    x_test: Any
    y_test: np.ndarray
    test_group: np.ndarray | None = None
    error_scale: np.ndarray | float = 1.0
    groups: np.ndarray | None = None


class Labelled(NamedTuple):
    x: np.ndarray
    y: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Labelled":
        return Labelled(self.x[rows], self.y[rows])


# A data set names its tasks, such as pairs of domains. Each makes its split from a random generator.
Task = Callable[[np.random.Generator], Split]
Dataset = Callable[[Request], dict[str, Task]]


def adaptation(source: Labelled, target: Labelled, request: Request, rng: np.random.Generator) -> Split:
    """A source, a few labelled target rows and some unlabelled ones; other target rows are the test."""
    labels = request.target_labels
    if labels >= len(target.y):
        raise ValueError(f"--target_labels={labels} leaves no test rows: the target has {len(target.y)} rows.")
    source = source.take(rng.permutation(len(source.y))[: request.source_rows])
    order = rng.permutation(len(target.y))
    tested = min(request.test_rows, (len(order) - labels + 1) // 2)
    test, seen = target.take(order[:tested]), target.take(order[tested:][: labels + request.unlabelled_rows])
    y = np.concatenate([source.y, seen.y]).astype(float)
    y[len(source.y) + labels :] = np.nan
    domain = np.repeat([1, TARGET], [len(source.y), len(seen.y)])
    return Split(np.concatenate([source.x, seen.x]), y, domain, None, *test)


def every_pair(domains: dict[str, Labelled], request: Request) -> dict[str, Task]:
    return {f"{a}>{b}": partial(adaptation, domains[a], domains[b], request) for a, b in permutations(domains, 2)}


def three_way(
    data: Labelled, train: np.ndarray, validate: np.ndarray, test: np.ndarray, domain: np.ndarray | None = None
) -> Split:
    """Training, validation and test rows, given as masks or positions."""
    train, validate, test = (np.arange(len(data.y))[rows] for rows in (train, validate, test))
    seen = np.r_[train, validate]
    seen_domain, group = (None, None) if domain is None else (domain[seen], domain[test])
    return Split(*data.take(seen), seen_domain, np.arange(len(seen)) >= len(train), *data.take(test), group)


def random_three_way(data: Labelled, train: int, validate: int, rng: np.random.Generator) -> Split:
    order = rng.permutation(len(data.y))
    return three_way(data, order[:train], order[train : train + validate], order[train + validate :])


def join(parts: list[Labelled]) -> Labelled:
    return Labelled(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
