"""The model file: safetensors arrays plus a JSON description of how they fit together.

Opening one runs no code from it: it can name only classes registered with `storable`. The names
and fields of those classes are the format, so changing one needs a new version and a migration: a class's
`_upgrade(version)` method, if it has one, completes an object that was read from an older file.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
import safetensors
import safetensors.numpy
from sklearn.base import BaseEstimator

from shift_core.files import replacing

FORMAT = "scr-dino"
FORMAT_VERSION = 2

_CLASSES: dict[str, type] = {}
T = TypeVar("T", bound=type)


class ModelFileError(ValueError):
    """The file is damaged, too new, or not a model."""


def storable(cls: T) -> T:
    """Allow a dataclass, named tuple or estimator in model files."""
    if _CLASSES.get(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"Model files already know another class named {cls.__name__}.")
    _CLASSES[cls.__name__] = cls
    return cls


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


def load_model(path: str | os.PathLike[str], supplied: Mapping[str, Any]) -> Any:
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
    return _rebuild(json.loads(metadata["model"]), arrays, supplied, int(metadata["version"]))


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
            name = str(len(self.arrays))
            self.arrays[name] = np.asarray(value, order="C")
            return {"array": name}
        if _CLASSES.get(type(value).__name__) is type(value):
            fields = {name: self.describe(field) for name, field in _fields(value).items()}
            return {"class": type(value).__name__, "fields": fields}
        if type(value) in (list, tuple):
            return {type(value).__name__: [self.describe(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[key, self.describe(item)] for key, item in value.items()]}
        if id(value) in self._argument_names:
            return {"supplied": self._argument_names[id(value)]}
        raise TypeError(f"A {type(value).__name__} cannot be stored in a model file.")


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, BaseEstimator):
        fitted = {name: field for name, field in vars(value).items() if name.endswith("_")}
        return value.get_params(deep=False) | fitted
    names = value._fields if hasattr(value, "_fields") else [field.name for field in dataclasses.fields(value)]
    return {name: getattr(value, name) for name in names}


def _rebuild(node: Any, arrays: Mapping[str, np.ndarray], supplied: Mapping[str, Any], version: int) -> Any:
    def rebuild(child: Any) -> Any:
        return _rebuild(child, arrays, supplied, version)

    match node:
        case {"array": name}:
            return arrays[name]
        case {"strings": strings}:
            return np.array(strings, dtype=object)
        case {"list": items}:
            return [rebuild(item) for item in items]
        case {"tuple": items}:
            return tuple(rebuild(item) for item in items)
        case {"dict": pairs}:
            return {key: rebuild(item) for key, item in pairs}
        case {"supplied": name}:
            if name not in supplied:
                raise ModelFileError(
                    f"This model was fitted with your own `{name}`, and a model file holds no code. "
                    f"Pass the same one again: load(path, {name}=...)."
                )
            return supplied[name]
        case {"class": name, "fields": fields}:
            if name not in _CLASSES:
                raise ModelFileError(f"The model file names {name!r}, which is not a part of any scr-dino model.")
            values = {field: rebuild(item) for field, item in fields.items()}
            built = _CLASSES[name](**{field: item for field, item in values.items() if not field.endswith("_")})
            for field, item in values.items():
                if field.endswith("_") and not field.startswith("_"):
                    setattr(built, field, item)
            if hasattr(built, "_upgrade"):
                built._upgrade(version)
            return built
    return node
