"""Opening a saved model."""

import os
from typing import Any

# Importing the estimators registers every class that a model file may name.
import scr_dino.estimator  # noqa: F401
from shift_core.model_file import load_model


def load(path: str | os.PathLike[str], **supplied: Any) -> Any:
    """The estimator that `save` wrote. No code in the file is run.

    A file holds no code, so a model fitted with your own `model=` or `kernel_fn=` needs the same
    argument again, as in `load(path, kernel_fn=kernel_fn)`.
    """
    return load_model(path, supplied)
