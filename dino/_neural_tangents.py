"""neural-tangents 0.6.5 without its `__init__`, which loads TensorFlow and names that JAX has removed.

Its `stax` and `predict` modules need neither, so the package is registered without being executed.
"""

import importlib
import importlib.util
import sys
from types import ModuleType

_PACKAGE = "neural_tangents"


def _load(module: str) -> ModuleType:
    if _PACKAGE not in sys.modules:
        spec = importlib.util.find_spec(_PACKAGE)
        if spec is None:
            raise ModuleNotFoundError("dino needs neural-tangents: pip install --no-deps neural-tangents==0.6.5")
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{_PACKAGE}.{module}")


stax = _load("stax")
predict = _load("predict")
