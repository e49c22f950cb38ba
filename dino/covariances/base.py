"""What a covariance must provide, and its evaluation in blocks of a fixed size."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import jax
import numpy as np

from shift_core.training.compiled import compiled
from shift_core.training.padding import block_size, padded_block
from shift_core.types import Array, Params, PyTree


class Covariance(ABC):
    """A frozen dataclass holding structure only; all numbers come in `params`."""

    block_rows: ClassVar[int] = 256

    @abstractmethod
    def embed(self, params: Params, x: Array, domain: Array) -> PyTree:
        """Whatever can be worked out row by row, with rows on the leading axis."""

    @abstractmethod
    def between(self, params: Params, a: PyTree, b: PyTree) -> jax.Array:
        """Swapping `a` and `b` must give the transpose, whatever their values. Tuning relies on it."""

    @abstractmethod
    def noise(self, params: Params, domain: Array) -> jax.Array: ...

    def variance(self, params: Params, points: PyTree) -> jax.Array:
        """The diagonal of `between`."""

        def own(point: PyTree) -> jax.Array:
            single = jax.tree.map(lambda array: array[None], point)
            return self.between(params, single, single)[0, 0]

        return jax.vmap(own)(points)


class Points(NamedTuple):
    """Embedded rows as equal blocks on the device, with each row's prior variance and noise variance."""

    blocks: list[PyTree]
    variance: np.ndarray
    noise: np.ndarray


def embed_points(covariance: Covariance, params: Params, x: np.ndarray, domain: np.ndarray) -> Points:
    """Embedding is quick to run and slow to compile, so few rows take a whole block too, which is then cut down."""
    size = 1 if len(x) == 1 else covariance.block_rows
    embed = _embed.specialised(covariance, params, *padded_block((x, domain), 0, size))
    parts = [embed(covariance, params, *padded_block((x, domain), start, size)) for start in range(0, len(x), size)]
    blocks, variances, noises = zip(*parts, strict=True)
    if (needed := block_size(len(x), size)) < size:
        whole = jax.device_get(blocks[0])
        blocks = jax.device_put(tuple(padded_block(whole, start, needed) for start in range(0, len(x), needed)))
    return Points(list(blocks), np.concatenate(variances)[: len(x)], np.concatenate(noises)[: len(x)])


def gram(covariance: Covariance, params: Params, a: Points, b: Points, mirror: bool = True) -> np.ndarray:
    """The covariance matrix without noise. If `a` is `b`, the blocks above the diagonal are mirrored or left zero."""
    matrix = np.zeros((len(a.noise), len(b.noise)))
    for i, strip in _strips(covariance, params, a, b):
        for j, block in enumerate(strip):
            rows, columns = (slice(n * size, (n + 1) * size) for n, size in zip((i, j), block.shape, strict=True))
            view = matrix[rows, columns]
            view[:] = np.asarray(block)[: view.shape[0], : view.shape[1]]
            if mirror and a is b and j < i:
                matrix[columns, rows] = view.T
    return matrix


def _strips(covariance: Covariance, params: Params, a: Points, b: Points) -> Iterator[tuple[int, list[jax.Array]]]:
    """Rows of blocks, queued one to each local device so that all work while the host copies."""
    pool = jax.local_devices(backend=next(iter(jax.tree.leaves(a.blocks)[0].devices())).platform)[: len(a.blocks)]
    copies = (
        [jax.device_put((params, a.blocks, b.blocks), device) for device in pool]
        if pool[1:]
        else [(params, a.blocks, b.blocks)]
    )
    between = _between.specialised(covariance, params, a.blocks[0], b.blocks[0])
    for first in range(0, len(a.blocks), len(pool)):
        yield from [
            (i, [between(covariance, own, left[i], block) for block in right[: i + 1 if a is b else None]])
            for i, (own, left, right) in zip(range(first, len(a.blocks)), copies, strict=False)
        ]


@compiled(static_argnums=0)
def expand(
    covariance: Covariance, params: Params, support: PyTree, weights: Array, x: Array, domain: Array
) -> jax.Array:
    """K(rows, support)·weights in one call. The embedded support goes first, where it needs no transposed copy."""
    return covariance.between(params, support, covariance.embed(params, x, domain)).T @ weights


@compiled(static_argnums=0, brief=True)
def _embed(covariance: Covariance, params: Params, x: Array, domain: Array) -> tuple[PyTree, jax.Array, jax.Array]:
    points = covariance.embed(params, x, domain)
    return points, covariance.variance(params, points), covariance.noise(params, domain)


@compiled(static_argnums=0)
def _between(covariance: Covariance, params: Params, a: PyTree, b: PyTree) -> jax.Array:
    return covariance.between(params, a, b)
