"""The model file: safetensors arrays plus a JSON tree of records that says how they fit together.

Opening one runs no code from it: it can name only the kinds of record in `shift_core.storage.schema`.
"""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy
from sklearn.base import BaseEstimator

from shift_core.data.files import replacing
from shift_core.storage.migrations import map_records, migrate
from shift_core.storage.schema import CLASSES, KINDS, Record, as_record, declared_fields, from_record

FORMAT = "scr-dino"
FORMAT_VERSION = 3


class ModelFileError(ValueError):
    """The file is damaged, too new, or not a model."""


def save_model(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    writer = _Writer(model.get_params(deep=False))
    description = json.dumps(writer.describe(model))
    metadata = {
        "format": FORMAT,
        "version": str(FORMAT_VERSION),
        "model": description,
        "sha256": _digest(description, writer.arrays),
    }
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(writer.arrays, metadata))


def load_model(path: str | os.PathLike[str], supplied: Mapping[str, Any], import_kind: Callable[[str], None]) -> Any:
    """`import_kind` imports whichever module registers a kind of record."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file {path}.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT or not metadata.get("version", "").isdigit():
                raise ModelFileError(f"{path} is not a scr-dino model file.")
            if int(metadata["version"]) > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has format version {metadata['version']}, newer than this release "
                    f"reads ({FORMAT_VERSION}). Upgrade scr-dino."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ModelFileError(f"{path} is truncated, damaged or not a model file ({error}).") from error
    if metadata.get("sha256") != _digest(metadata.get("model", ""), arrays):
        raise ModelFileError(f"{path} is damaged: its checksum does not match its contents.")

    def build(record: Record) -> Any:
        if record.kind in declared_fields():
            import_kind(record.kind)
        if record.kind not in CLASSES:
            raise ModelFileError(f"The model file names {record.kind!r}, which is not a part of any scr-dino model.")
        try:
            return from_record(record)
        except TypeError as error:
            raise ModelFileError(f"{path} is damaged: a {record.kind!r} has the wrong fields ({error}).") from error

    return map_records(
        migrate(_parse(json.loads(metadata["model"]), arrays, supplied), int(metadata["version"])), build
    )


def _digest(description: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(arrays):
        digest.update(f"{arrays[name].dtype}{arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


class _Writer:
    """Turns a model into JSON values, setting its arrays aside."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._array_names: dict[int, tuple[str, Any]] = {}
        self._argument_names = {id(value): name for name, value in arguments.items()}

    def describe(self, value: Any) -> Any:
        if isinstance(value, np.generic | os.PathLike):
            return value.item() if isinstance(value, np.generic) else os.fspath(value)
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.random.RandomState):
            return None
        if isinstance(value, np.ndarray | jax.Array):
            if value.dtype == object:
                return {"strings": value.tolist()}
            # An array that several records share is stored once.
            name = self._array_names.setdefault(id(value), (str(len(self.arrays)), value))[0]
            self.arrays[name] = np.asarray(value, order="C")
            return {"array": name}
        if type(value) in KINDS:
            kind, fields = as_record(value)
            return {"class": kind, "fields": {name: self.describe(field) for name, field in fields.items()}}
        if type(value) in (list, tuple):
            return {type(value).__name__: [self.describe(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[key, self.describe(item)] for key, item in value.items()]}
        if id(value) in self._argument_names:
            return {"supplied": self._argument_names[id(value)]}
        raise TypeError(f"A {type(value).__name__} cannot be stored in a model file.")


def _parse(node: Any, arrays: Mapping[str, np.ndarray], supplied: Mapping[str, Any]) -> Any:
    """From JSON values back to containers, arrays and records. Every format spells these alike."""

    def parse(child: Any) -> Any:
        return _parse(child, arrays, supplied)

    match node:
        case {"array": name}:
            return arrays[name]
        case {"strings": strings}:
            return np.array(strings, dtype=object)
        case {"list": items}:
            return [parse(item) for item in items]
        case {"tuple": items}:
            return tuple(parse(item) for item in items)
        case {"dict": pairs}:
            return {key: parse(item) for key, item in pairs}
        case {"supplied": name}:
            if name not in supplied:
                raise ModelFileError(
                    f"This model was fitted with your own `{name}`, and a model file holds no code. "
                    f"Pass the same one again: load(path, {name}=...)."
                )
            return supplied[name]
        case {"class": kind, "fields": fields}:
            return Record(kind, {name: parse(item) for name, item in fields.items()})
    return node
