"""The two protocols that dSprites and MPI3D share."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations

import numpy as np

from experiments.datasets.tasks import Labelled, Request, Split, Task, adaptation, join, three_way

# Given the (domain, rows) wanted, returns that many images of each, with no scene used twice.
Sampler = Callable[[list[tuple[str, int]], np.random.Generator], list[Labelled]]


def domain_pairs(domains: Sequence[str], sample: Sampler, request: Request) -> dict[str, Task]:
    """DINO's protocol: every ordered pair of source and target."""

    def split(source: str, target: str, rng: np.random.Generator) -> Split:
        target_rows = request.target_labels + request.unlabelled_rows + request.test_rows
        drawn = sample([(source, request.source_rows), (target, target_rows)], rng)
        return adaptation(drawn[0], drawn[1], request, rng)

    return {f"{source}>{target}": partial(split, source, target) for source, target in permutations(domains, 2)}


def leave_one_domain_out(domains: Sequence[str], sample: Sampler, request: Request) -> dict[str, Task]:
    """SCR's protocol: train and validate on the other domains, and never see the target."""

    def split(target: str, rng: np.random.Generator) -> Split:
        sources = [domain for domain in domains if domain != target]
        wanted = [(domain, request.source_rows) for domain in sources]
        wanted += [(domain, request.test_rows) for domain in (*sources, target)]
        parts = sample(wanted, rng)
        part = np.repeat(np.arange(len(parts)), [len(own.y) for own in parts])
        role = part // len(sources)
        whole = three_way(join(parts), role == 0, role == 1, role == 2, 1 + part % len(sources))
        return whole._replace(test_group=None)

    return {target: partial(split, target) for target in domains}


def disjoint_choices(available: int, counts: list[int], rng: np.random.Generator) -> list[np.ndarray]:
    if sum(counts) > available:
        raise ValueError(
            f"The split needs {sum(counts):,} distinct scenes, but there are {available:,}. Lower --source_rows."
        )
    return np.split(rng.choice(available, sum(counts), replace=False), np.cumsum(counts)[:-1])
