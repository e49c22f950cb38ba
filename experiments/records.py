"""Results as JSON lines, one per task, method and seed. Lines are only ever appended."""

import hashlib
import json
import os
import platform
import re
from collections.abc import Iterable
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from absl import logging

from experiments.datasets.tasks import Split

Record = dict[str, Any]
RECORD_FORMAT = 1
_LIBRARIES = ("jax", "flax", "optax", "neural-tangents", "numpy", "scikit-learn")
_CODE = ("shift_core", "scr_jax", "dino", "experiments.datasets")


def records_path(output_dir: Path, dataset: str) -> Path:
    return output_dir / f"{file_name(dataset)}.jsonl"


def file_name(text: str) -> str:
    return re.sub(r"[^\w.+=-]", "_", text)


def append(path: Path, record: Record) -> None:
    """One write to a file opened for appending, so that two runs can share it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        after_torn_line = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * after_torn_line + json.dumps({"format": RECORD_FORMAT, **record}).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def read(paths: Iterable[Path]) -> list[Record]:
    records = []
    for path in filter(Path.is_file, paths):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            try:
                record = json.loads(line)
            except json.JSONDecodeError:
                logging.warning("Skipping line %d of %s, which was cut short.", number, path)
                continue
            if not isinstance(record, dict) or record.get("format") != RECORD_FORMAT:
                raise ValueError(
                    f"Line {number} of {path} is no record that this release reads. Upgrade, or move the file."
                )
            records.append(record)
    return records


def newest(found: list[Record]) -> list[Record]:
    """Without the results of an older source code, where the same method and settings were run again."""

    def run(record: Record) -> str:
        return json.dumps([record["dataset"], record["method"], record["settings"]], sort_keys=True)

    latest = {run(record): record["settings_id"] for record in found}
    return [record for record in found if record["settings_id"] == latest[run(record)]]


def settings_id(settings: dict[str, Any]) -> str:
    """Covers the source code too, so that an edited loss is never reported with its old results."""
    return hashlib.sha256(json.dumps([settings, _code_digest()], sort_keys=True).encode()).hexdigest()[:10]


def data_id(split: Split) -> str:
    digest = hashlib.sha256()
    for array in (field for field in split if field is not None):
        values = pd.util.hash_pandas_object(array, index=False) if isinstance(array, pd.DataFrame) else array
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()[:10]


@cache
def versions() -> dict[str, str]:
    found = {name: metadata.version(name) for name in _LIBRARIES}
    return {
        "python": platform.python_version(),
        **found,
        "code": _code_digest(),
        "device": jax.devices()[0].device_kind,
    }


@cache
def _code_digest() -> str:
    files = [file for package in _CODE for file in sorted(Path(str(resources.files(package))).rglob("*.py"))]
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, [*files, Path(__file__).with_name("baselines.py")]))
    ).hexdigest()[:10]
