"""Any tensorflow-datasets set, with every ordered pair of its domains as a task."""

from collections import defaultdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from experiments.datasets.sources import DataError
from experiments.datasets.tasks import MAX_DOMAINS, Labelled, Request, Task, every_pair
from shift_core.names import look_up, unknown_name

MAX_RECORDS = 200_000


def pairs(name: str, request: Request) -> dict[str, Task]:
    """Reads the "train" split. `label_key` may list several features, joined by commas."""
    records = _records(name, request.data_dir)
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


def _records(name: str, data_dir: Path | None) -> Any:
    """The set is downloaded and prepared first if need be."""
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise DataError('--dataset=tfds:NAME needs the tfds extra: pip install ".[tfds]"') from error
    try:
        builder = tfds.builder(name, data_dir=data_dir)
        if not builder.is_prepared():
            # The default format cannot be read by position, and array_record does not install everywhere.
            layout = "array_record" if find_spec("array_record") else "parquet"
            builder = tfds.builder(name, data_dir=data_dir, file_format=layout)
            builder.download_and_prepare()
        if builder.info.file_format not in tfds.core.FileFormat.with_random_access():
            raise DataError(
                f"{builder.data_path} holds TFRecord files, which cannot be read here. Use another --data_dir."
            )
        return builder.as_data_source(split="train")
    except tfds.core.DatasetNotFoundError as error:
        raise unknown_name("tfds set", name, tfds.list_builders(with_community_datasets=False)) from error
    except (ImportError, RuntimeError, tfds.download.DownloadError) as error:
        raise DataError(f"Could not prepare {name}: {_first_cause(error)}") from error


def _first_cause(error: BaseException) -> str:
    """tfds wraps an error in others, whose messages quote whole records."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f'it needs {error.name}. The tfds extra has what most sets need: pip install ".[tfds]"'
    inner = error.__cause__ or error.__context__
    return _first_cause(inner) if inner else str(error).strip().partition("\n")[0]
