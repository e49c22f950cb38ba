"""Any tensorflow-datasets set, with every ordered pair of its domains as a task."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from experiments.datasets.sources import DataError
from experiments.datasets.tasks import Labelled, Request, Task, every_pair
from shift_core.names import look_up

MAX_DOMAINS = 20
MAX_RECORDS = 200_000


def pairs(name: str, request: Request) -> dict[str, Task]:
    """Reads the "train" split. `label_key` may list several features, joined by commas."""
    try:
        import tensorflow_datasets
    except ImportError as error:
        raise DataError('--dataset=tfds:NAME needs the tfds extra: pip install ".[tfds]"') from error
    records = tensorflow_datasets.data_source(name, split="train", data_dir=request.data_dir)
    most = max(request.source_rows, request.target_labels + request.unlabelled_rows + request.test_rows)
    kept: dict[str, list[tuple[Any, np.ndarray]]] = defaultdict(list)
    for position in np.random.default_rng(0).permutation(len(records))[:MAX_RECORDS]:
        feature = partial(look_up, "feature", registry=records[int(position)])
        domain = feature(request.domain_key)
        rows = kept[domain.decode() if isinstance(domain, bytes) else str(domain)]
        if len(kept) > MAX_DOMAINS:
            raise DataError(f"Feature {request.domain_key!r} has more than {MAX_DOMAINS} values, so it is no domain.")
        if len(rows) < most:
            rows.append(
                (np.atleast_1d(feature(request.input_key)), np.hstack(list(map(feature, request.label_key.split(",")))))
            )
    domains = {domain: Labelled(*map(np.stack, zip(*rows, strict=True))) for domain, rows in sorted(kept.items())}
    if len(domains) < 2:
        raise DataError(f"Feature {request.domain_key!r} has only one value; two domains are needed.")
    return every_pair(domains, request)
