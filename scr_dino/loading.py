"""Opening a saved model."""

import os
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from shift_core.storage.model_file import load_model
from shift_core.storage.schema import CLASSES
from shift_core.training.program_keys import PACKAGES

# Where each family of records is likely to be defined, with the modules that need Flax last.
_LIKELY_HOMES = {
    "gp": ("dino.estimators.dino_init", "dino.estimators.baselines", "dino.estimators.limit", "dino.estimators.tl_ntk"),
    "blend": ("scr_dino.estimator",),
    "scr": ("scr_jax.estimator",),
    "dino_train": ("dino.estimators.dino_train",),
}


def load(path: str | os.PathLike[str], **supplied: Any) -> Any:
    """The estimator that `save` wrote. No code in the file is run.

    A file holds no code, so a model fitted with your own `model=` or `kernel_fn=` needs the same
    argument again, as in `load(path, kernel_fn=kernel_fn)`.
    """
    return load_model(path, supplied, _import_kind)


def _import_kind(kind: str) -> None:
    """Import our modules, likeliest first, until one has registered the kind."""
    for module in _modules_for(kind):
        if kind in CLASSES:
            return
        import_module(module)


def _modules_for(kind: str) -> Iterator[str]:
    yield "shift_core.estimator"
    yield from _LIKELY_HOMES.get(kind.partition(".")[0], ())
    yield from ("dino.estimators.dino_init", "scr_dino.estimator")
    for package in PACKAGES:
        found = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        yield from (module.name for module in found if not module.name.endswith("__main__"))
