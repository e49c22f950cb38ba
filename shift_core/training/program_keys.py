"""Everything that a compiled program depends on, spelled the same way in every process."""

import dataclasses
import hashlib
import os
import platform
import sys
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from operator import itemgetter
from pathlib import Path
from types import FunctionType
from typing import Any

import jax
import numpy as np

import shift_core

PACKAGES = ("shift_core", "scr_jax", "dino", "scr_dino")
LIBRARIES = ("jax", "jaxlib", "numpy", "scipy", "flax", "optax", "neural-tangents")
_COMPILER_VARIABLES = ("XLA_FLAGS", "LIBTPU_INIT_ARGS", "NVIDIA_TF32_OVERRIDE")
_CPU_FIELDS = ("model name", "flags", "Features", "CPU implementer", "CPU part")
# Fixed now, because importing more of JAX defines more options.
_pick_options = itemgetter(*(name for name in jax.config.values if "cache" not in name and "log" not in name))

_registries: list[tuple[Mapping[str, Any], dict[str, Any]]] = []


class ForeignCodeError(Exception):
    """The value holds code that is not ours, so only tracing can tell what it computes."""


def watch(registry: Mapping[str, Any]) -> None:
    """Declare a table in which traced code looks names up, and to which users may add."""
    _registries.append((registry, dict(registry)))


def registered_by_user() -> tuple[tuple[str, Any], ...]:
    """The entries of watched tables that are new or replaced."""
    return tuple(
        (name, entry)
        for registry, original in _registries
        if registry != original
        for name, entry in registry.items()
        if entry is not original.get(name)
    )


def jax_settings() -> tuple[Any, ...]:
    """The values in force in this thread, such as float64 and the precision of products."""
    return _pick_options(jax.config.values)


def program_key(lowered: jax.stages.Lowered, text: str, options: Any) -> str:
    """Names machine code by the traced program itself, so it holds for anyone's code and outlives edits of ours."""
    types = [str(leaf) for leaf in jax.tree.leaves((lowered.in_avals, lowered.out_info))]
    return _digest(_machine(), jax_settings(), options, types, text)


def call_key(function: Any, static: tuple[Any, ...], argument_types: Any) -> str | None:
    """Names a call without tracing it. None if it may run code that the key cannot vouch for."""
    try:
        if registered_by_user() or max(path.stat().st_mtime for path in _sources()) > shift_core.imported_at:
            return None
        return _digest(_machine(), jax_settings(), _source_digest(), _describe((function, static, argument_types)))
    except (ForeignCodeError, OSError, ValueError):
        return None


def module_states() -> dict[str, str]:
    """The constants and functions of each of our imported modules, which differ if someone has patched one."""
    return {
        name: _digest(
            [
                (key, (value.__module__, value.__qualname__) if isinstance(value, FunctionType) else value)
                for key, value in vars(module).copy().items()
                if (key.isupper() and _is_constant(value)) or isinstance(value, FunctionType)
            ]
        )
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] in PACKAGES and not hasattr(module, "__path__") and "__main__" not in name
    }


def _is_constant(value: Any) -> bool:
    if isinstance(value, dict):
        value = tuple(value.values()) or None
    return all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, float | int)


def _describe(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, float, str) or isinstance(value, np.generic | np.dtype):
        return value
    if isinstance(value, jax.core.ShapedArray):
        return value.shape, str(value.dtype), value.weak_type
    if kind in (tuple, list, dict):
        return kind.__name__, [_describe(item) for item in (value.items() if kind is dict else value)]
    if isinstance(value, tuple):
        return _name(kind), [_describe(item) for item in value]
    if isinstance(value, FunctionType | type):
        return _name(value)
    if dataclasses.is_dataclass(value):
        return _name(kind), [_describe(getattr(value, field.name)) for field in dataclasses.fields(value)]
    raise ForeignCodeError


def _name(code: Any) -> str:
    """Closures and lambdas have no name that says what they do."""
    if str(code.__module__).partition(".")[0] not in PACKAGES or "<" in code.__qualname__:
        raise ForeignCodeError
    return f"{code.__module__}.{code.__qualname__}"


@cache
def _sources() -> list[Path]:
    root = Path(shift_core.__file__).parents[1]
    return sorted(path for package in PACKAGES for path in (root / package).rglob("*.py"))


@cache
def _source_digest() -> str:
    versions = [found.version for name in LIBRARIES for found in metadata.distributions(name=name)]
    return _digest(versions, [(path.name, hashlib.sha256(path.read_bytes()).digest()) for path in _sources()])


@cache
def _machine() -> str:
    """XLA compiles for the very processor that it runs on. Where that is unknown, the host's name stands for it."""
    cpuinfo, device = Path("/proc/cpuinfo"), jax.devices()[0]
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    processor = sorted({line for line in lines if line.startswith(_CPU_FIELDS)}) or platform.node()
    return _digest(
        (sys.version, platform.system(), platform.machine(), processor, os.cpu_count()),
        (jax.__version__, metadata.version("jaxlib"), device.device_kind, device.client.platform_version),
        [os.environ.get(name) for name in _COMPILER_VARIABLES],
    )


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
