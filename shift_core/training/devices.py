"""Spreading training over every device, on one host or, after `jax.distributed.initialize`, on several.

Each host holds the whole data and state. Sharding applies inside a compiled round and the result is
gathered again, so the rest of the code never meets a sharded array.
"""

import zlib

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from shift_core.types import PyTree

_AXIS = "devices"
HOST_BYTES_TO_COPY = 2**31


def all_devices() -> Mesh | None:
    """None if there is only one."""
    return Mesh(np.array(jax.devices()), _AXIS) if jax.device_count() > 1 else None


def place(tree: PyTree, mesh: Mesh | None) -> PyTree:
    """A whole copy on every device."""
    if not mesh:
        return jax.device_put(tree)
    whole = NamedSharding(mesh, PartitionSpec())
    if jax.process_count() == 1:
        return jax.device_put(tree, whole)
    from jax.experimental import multihost_utils

    # `device_put` would gather each array from every process to compare them, so only checksums are compared.
    tree = jax.tree.map(np.asarray, tree)
    checksums = np.array([zlib.crc32(array.ravel().view(np.uint8).data) for array in jax.tree.leaves(tree)], np.uint32)
    multihost_utils.assert_equal(checksums, "Every process must have the same data and the same random_state.")
    return jax.tree.map(lambda array: jax.make_array_from_callback(array.shape, whole, array.__getitem__), tree)


def split(tree: PyTree, mesh: Mesh | None) -> PyTree:
    """Inside `jit`: share out the leading axis."""
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, PartitionSpec(_AXIS))) if mesh else tree


def gather(tree: PyTree, mesh: Mesh | None) -> PyTree:
    """Inside `jit`: undo `split`."""
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, PartitionSpec())) if mesh else tree


def fits_on_device(size: int) -> bool:
    """Data may take a third of the device's memory. A CPU reports none, and gets a copy of up to 2 GB."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    return size <= (limit // 3 if limit else HOST_BYTES_TO_COPY)
