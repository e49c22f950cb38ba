"""Resuming a killed training run, through orbax."""

import hashlib
import shutil
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from shift_core.types import PyTree

SECONDS_BETWEEN_SAVES = 60.0


class Checkpoints:
    """The latest state of one run, in a folder named after everything that determines the run."""

    def __init__(self, root: str | Path, identity: str, arrays: PyTree) -> None:
        if jax.process_count() > 1:
            raise ValueError("checkpoint_dir works in a single process only.")
        digest = hashlib.sha256(identity.encode())
        for array in jax.tree.leaves(arrays):
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        self._folder = Path(root).resolve() / digest.hexdigest()[:24]
        self._started = self._saved = time.monotonic()

    def restore(self, fresh: PyTree) -> tuple[PyTree, dict[str, np.ndarray]]:
        """The saved state and history, or `fresh` and no history."""
        saved = self._complete()
        if not saved:
            return fresh, {}
        leaves, structure = jax.tree.flatten(fresh)
        with _checkpointer() as checkpointer:
            stored = checkpointer.restore(saved[-1])
        return jax.tree.unflatten(structure, [stored["state"][str(i)] for i in range(len(leaves))]), stored["history"]

    def save(self, state: PyTree, history: dict[str, np.ndarray], is_last: bool) -> None:
        """Save now and then, and at the end unless the whole run is quicker to repeat."""
        if time.monotonic() - (self._started if is_last else self._saved) < SECONDS_BETWEEN_SAVES:
            return
        older = self._complete()
        leaves = {str(i): np.asarray(leaf) for i, leaf in enumerate(jax.tree.leaves(state))}
        rounds = next(iter(history.values())).shape[1]
        with _checkpointer() as checkpointer:
            checkpointer.save(self._folder / str(rounds), {"state": leaves, "history": history}, force=True)
        for folder in older:
            shutil.rmtree(folder)
        self._saved = time.monotonic()

    def _complete(self) -> list[Path]:
        """Orbax gives a checkpoint its final name only once it is whole."""
        return sorted((path for path in self._folder.glob("*") if path.name.isdigit()), key=lambda path: int(path.name))


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    return ocp.PyTreeCheckpointer()
