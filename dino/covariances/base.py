"""What a covariance must provide, and its evaluation in blocks of a fixed size."""

from abc import ABC, abstractmethod
from functools import partial
from typing import ClassVar, NamedTuple

import jax
import numpy as np

from shift_core.padding import block_size, padded_block
from shift_core.types import Array, Params, PyTree


class Covariance(ABC):
    """A frozen dataclass holding structure only; all numbers come in `params`."""

    block_rows: ClassVar[int] = 256

    @abstractmethod
    def embed(self, params: Params, x: Array, domain: Array) -> PyTree:
        """Whatever can be worked out row by row, with rows on the leading axis."""

    @abstractmethod
    def between(self, params: Params, a: PyTree, b: PyTree) -> jax.Array: ...

    @abstractmethod
    def noise(self, params: Params, domain: Array) -> jax.Array: ...


class Points(NamedTuple):
    """Embedded rows as equal blocks on the device, with each row's prior variance and noise variance."""

    blocks: list[PyTree]
    variance: np.ndarray
    noise: np.ndarray


def embed_points(covariance: Covariance, params: Params, x: np.ndarray, domain: np.ndarray) -> Points:
    size = block_size(len(x), covariance.block_rows)
    parts = [_embed(covariance, params, *padded_block((x, domain), start, size)) for start in range(0, len(x), size)]
    blocks, variances, noises = zip(*parts, strict=True)
    return Points(list(blocks), np.concatenate(variances)[: len(x)], np.concatenate(noises)[: len(x)])


def gram(covariance: Covariance, params: Params, a: Points, b: Points) -> np.ndarray:
    """The covariance matrix without noise. If `a` is `b`, only half of the blocks are computed."""
    matrix = np.empty((len(a.noise), len(b.noise)))
    for i, left in enumerate(a.blocks):
        # Queueing a whole strip lets the device work while the host copies.
        strip = [_between(covariance, params, left, right) for right in b.blocks[: i + 1 if a is b else None]]
        for j, block in enumerate(strip):
            rows, columns = (slice(n * size, (n + 1) * size) for n, size in zip((i, j), block.shape, strict=True))
            view = matrix[rows, columns]
            view[:] = np.asarray(block)[: view.shape[0], : view.shape[1]]
            if a is b and j < i:
                matrix[columns, rows] = view.T
    return matrix


@partial(jax.jit, static_argnums=0)
def _embed(covariance: Covariance, params: Params, x: Array, domain: Array) -> tuple[PyTree, jax.Array, jax.Array]:
    def variance(row: PyTree) -> jax.Array:
        single = jax.tree.map(lambda array: array[None], row)
        return covariance.between(params, single, single)[0, 0]

    points = covariance.embed(params, x, domain)
    return points, jax.vmap(variance)(points), covariance.noise(params, domain)


@partial(jax.jit, static_argnums=0)
def _between(covariance: Covariance, params: Params, a: PyTree, b: PyTree) -> jax.Array:
    return covariance.between(params, a, b)
