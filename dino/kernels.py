"""Infinite-width network kernels, built by neural-tangents, which `dino.stax` imports only once one is traced."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp

import dino
from shift_core.names import look_up
from shift_core.storage.schema import storable
from shift_core.training.compiled import watch
from shift_core.types import Array

KernelFn = Callable[..., Any]


@cache
def relu(depth: int = 6, weight_std: float = 1.5, bias_std: float = 0.05) -> KernelFn:
    """A fully connected ReLU network. The defaults are the DINO paper's."""
    layer = dino.stax.Dense(1, weight_std, bias_std)
    return dino.stax.serial(*[layer, _relu_layer()] * depth, layer)[2]


def _relu_layer() -> Any:
    """`stax.Relu`'s kernel by way of `arctan`, which on a CPU is a third quicker than its `arctan2`."""

    def sine(cov: jax.Array, var1: jax.Array, var2: jax.Array) -> jax.Array:
        # Between a row and itself only rounding is left, and its root would spoil the gradient.
        squared = var1 * var2 - cov**2
        return jnp.sqrt(jnp.where(squared > 64 * jnp.finfo(cov.dtype).eps * cov**2, squared, 1e-26))

    def slope(cov: jax.Array, *variances: jax.Array) -> jax.Array:
        return 1 / 4 + jnp.arctan(cov / sine(cov, *variances)) / (2 * jnp.pi)

    def nngp(cov: jax.Array, *variances: jax.Array) -> jax.Array:
        return sine(cov, *variances) / (2 * jnp.pi) + cov * slope(cov, *variances)

    return dino.stax.Elementwise(nngp_fn=nngp, d_nngp_fn=slope)


@cache
def convolutional(depth: int = 3) -> KernelFn:
    """Strided 3x3 ReLU convolutions under a dense read-out, for images."""
    layer = dino.stax.Conv(1, (3, 3), (2, 2), "SAME", 1.5, 0.05)
    return dino.stax.serial(*[layer, dino.stax.Relu()] * depth, dino.stax.Flatten(), dino.stax.Dense(1, 1.5, 0.05))[2]


@cache
def matern() -> KernelFn:
    """One layer of sine units at a heavy-tailed spread of frequencies, whose NNGP is the Matérn 3/2 kernel."""

    def distance(cov: jax.Array, var1: jax.Array, var2: jax.Array) -> jax.Array:
        return jnp.sqrt(3 * jnp.maximum(var1 + var2 - 2 * cov, 1e-14))

    def nngp(*moments: jax.Array) -> jax.Array:
        return (1 + distance(*moments)) * jnp.exp(-distance(*moments))

    def slope(*moments: jax.Array) -> jax.Array:
        return 3 * jnp.exp(-distance(*moments))

    return dino.stax.serial(
        dino.stax.Dense(1), dino.stax.Elementwise(nngp_fn=nngp, d_nngp_fn=slope), dino.stax.Dense(1)
    )[2]


KERNELS: dict[str, Callable[[], KernelFn]] = {"relu": relu, "convolutional": convolutional, "matern": matern}
watch(KERNELS)


@storable("gp.kernel")
@dataclass(frozen=True)
class NetworkKernel:
    """The NNGP or NTK of a named or a `stax` architecture, on flat rows that it views as `shape`."""

    kernel_fn: str | KernelFn = "relu"
    get: str = "nngp"
    shape: tuple[int, ...] = (-1,)

    def __call__(self, a: Array, b: Array) -> jax.Array:
        function = look_up("kernel", self.kernel_fn, KERNELS)() if isinstance(self.kernel_fn, str) else self.kernel_fn
        with jax.default_matmul_precision("highest"):
            return function(*(jnp.reshape(rows, (len(rows), *self.shape)) for rows in (a, b)), self.get)


def kernel_for_rows(kernel_fn: str | KernelFn, get: str, row_shape: tuple[int, ...]) -> NetworkKernel:
    """Images and windows keep their grid if the architecture reduces it itself, as a convolutional one does."""
    on_grid = NetworkKernel(kernel_fn, get, row_shape)
    if isinstance(kernel_fn, str):
        keeps_grid = kernel_fn == "convolutional"
        if keeps_grid and len(row_shape) != 3:
            raise ValueError(
                f"The convolutional kernel needs images (height, width, channels); got rows of {row_shape}."
            )
    elif callable(kernel_fn):
        rows = jax.ShapeDtypeStruct((2, *row_shape), jnp.float32)
        keeps_grid = len(row_shape) > 1 and jax.eval_shape(on_grid, rows, rows).ndim == 2
    else:
        raise TypeError("kernel_fn must be a name, or the third item that stax.serial returns.")
    return on_grid if keeps_grid else NetworkKernel(kernel_fn, get)
