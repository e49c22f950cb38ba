"""Opening a saved model."""

import os
from importlib import import_module
from typing import Any

from shift_core.storage.model_file import load_model


def load(path: str | os.PathLike[str], **supplied: Any) -> Any:
    """The estimator that `save` wrote. No code in the file is run.

    A file holds no code, so a model fitted with your own `model=` or `kernel_fn=` needs the same
    argument again, as in `load(path, kernel_fn=kernel_fn)`.
    """
    return load_model(path, supplied, _import_kind)


def _import_kind(kind: str) -> None:
    import_module("scr_dino.estimator")
