"""Resuming a killed training run, through orbax."""

import hashlib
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
        if not self._folder.is_dir():
            return fresh, {}
        import orbax.checkpoint as ocp

        with self._manager() as manager:
            if manager.latest_step() is None:
                return fresh, {}
            stored = manager.restore(manager.latest_step(), args=ocp.args.PyTreeRestore())
        leaves, structure = jax.tree.flatten(fresh)
        return jax.tree.unflatten(structure, [stored["state"][str(i)] for i in range(len(leaves))]), stored["history"]

    def save(self, state: PyTree, history: dict[str, np.ndarray], is_last: bool) -> None:
        """Save now and then, and at the end unless the whole run is quicker to repeat."""
        if time.monotonic() - (self._started if is_last else self._saved) < SECONDS_BETWEEN_SAVES:
            return
        import orbax.checkpoint as ocp

        leaves = {str(i): np.asarray(leaf) for i, leaf in enumerate(jax.tree.leaves(state))}
        rounds = next(iter(history.values())).shape[1]
        with self._manager() as manager:
            manager.save(rounds, args=ocp.args.PyTreeSave({"state": leaves, "history": history}))
        self._saved = time.monotonic()

    def _manager(self) -> Any:
        """It keeps the latest whole checkpoint. Orbax is slow to import, and most runs end before they need it."""
        import orbax.checkpoint as ocp

        options = ocp.CheckpointManagerOptions(max_to_keep=1, cleanup_tmp_directories=True)
        return ocp.CheckpointManager(self._folder, options=options)
