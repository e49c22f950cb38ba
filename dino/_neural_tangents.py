"""neural-tangents 0.6.5 without its `__init__`, which loads TensorFlow and names that JAX has removed.

Its `stax` and `predict` modules need neither, so the package is registered without being executed.
"""

import importlib
import importlib.util
import sys
from importlib import metadata
from types import ModuleType
from typing import Any

_PACKAGE = "neural_tangents"
_HOMES = {"batch": "_src.batching", "Kernel": "_src.utils.kernel"}


def _load(module: str) -> ModuleType:
    if _PACKAGE not in sys.modules:
        spec = importlib.util.find_spec(_PACKAGE)
        if spec is None:
            raise ModuleNotFoundError("dino needs neural-tangents: pip install --no-deps neural-tangents==0.6.5")
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
        vars(sys.modules[_PACKAGE])["__getattr__"] = _other_name
    return importlib.import_module(f"{_PACKAGE}.{module}")


def _other_name(name: str) -> Any:
    """A user's own `import neural_tangents` gets the same module, so it must offer the other names that work."""
    if name == "__version__":
        return metadata.version("neural-tangents")
    if name in _HOMES:
        return getattr(_load(_HOMES[name]), name)
    raise AttributeError(
        f"neural_tangents has no {name!r} on this JAX, where its empirical kernels do not import. "
        "It has stax, predict, batch and Kernel."
    )


stax = _load("stax")
predict = _load("predict")
