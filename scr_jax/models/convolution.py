"""A convolution layer that is quick on a CPU too.

XLA's CPU backend has fast kernels for one layout of axes. It does not bring a convolution into that layout inside a
loop or a `vmap`, nor use them on tiny maps, and is then 50 to 100 times slower. So here the gradients are written in
that layout, members take turns, and tiny maps use a matrix product.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
from flax import nnx
from jax.custom_batching import sequential_vmap

LARGEST_SLICED_SIDE = 4
_LAYOUTS = {3: ("NWC", "WIO", "NWC"), 4: ("NHWC", "HWIO", "NHWC")}


class Convolution(nnx.Module):
    """Over the one or two axes between rows and channels. `kernel_shape` is `(*window, inputs, outputs)`."""

    def __init__(
        self,
        kernel_shape: tuple[int, ...],
        start: nnx.Initializer,
        rngs: nnx.Rngs,
        stride: int = 1,
        padding: int = 0,
        has_bias: bool = False,
    ) -> None:
        self.kernel = nnx.Param(start(rngs.params(), kernel_shape, jnp.float32))
        self.bias = nnx.Param(start(rngs.params(), kernel_shape[-1:], jnp.float32)) if has_bias else None
        self.stride, self.padding = stride, padding

    def __call__(self, x: jax.Array) -> jax.Array:
        outputs = convolve(x, self.kernel[...].astype(x.dtype), self.stride, self.padding)
        return outputs if self.bias is None else outputs + self.bias[...]


def convolve(x: jax.Array, kernel: jax.Array, stride: int, padding: int) -> jax.Array:
    if jax.default_backend() == "cpu":
        return (_sliced if max(x.shape[1:-1]) <= LARGEST_SLICED_SIDE else _in_one_layout)(x, kernel, stride, padding)
    if x.shape[3:] == (3,):
        # A blank fourth colour changes nothing, but lets a GPU use its fast kernels.
        x, kernel = jnp.pad(x, ((0, 0), (0, 0), (0, 0), (0, 1))), jnp.pad(kernel, ((0, 0), (0, 0), (0, 1), (0, 0)))
    return _stock([(padding, padding)] * (x.ndim - 2), stride)(x, kernel)


def _stock(
    padding: list[tuple[int, int]], stride: int = 1, input_spacing: int = 1, kernel_spacing: int = 1
) -> Callable[[jax.Array, jax.Array], jax.Array]:
    strides, *spacings = ((step,) * len(padding) for step in (stride, input_spacing, kernel_spacing))
    layout = _LAYOUTS[len(padding) + 2]
    return lambda x, kernel: jax.lax.conv_general_dilated(x, kernel, strides, padding, spacings[0], spacings[1], layout)


def _sliced(x: jax.Array, kernel: jax.Array, stride: int, padding: int) -> jax.Array:
    """Shifted slices and one matrix product, without the kernel's cells that only ever meet padding."""
    cells, shifts = [], []
    for side, window in zip(x.shape[1:-1], kernel.shape[:-2], strict=True):
        span = (side + 2 * padding - window) // stride * stride + 1
        first, stop = max(padding - span + 1, 0), min(padding + side, window)
        cells.append(slice(first, stop))
        shifts.append([slice(start, start + span, stride) for start in range(first, stop)])
    padded = jnp.pad(x, [(0, 0), *[(padding, padding)] * len(cells), (0, 0)])
    patches = jnp.concatenate([padded[:, *shift] for shift in product(*shifts)], axis=-1)
    outputs = patches.reshape(-1, patches.shape[-1]) @ kernel[*cells].reshape(-1, kernel.shape[-1])
    return outputs.reshape(*patches.shape[:-1], -1)


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _in_one_layout(x: jax.Array, kernel: jax.Array, stride: int, padding: int) -> jax.Array:
    return _forward(x, kernel, stride, padding)[0]


def _forward(x: jax.Array, kernel: jax.Array, stride: int, padding: int) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    return sequential_vmap(_stock([(padding, padding)] * (x.ndim - 2), stride))(x, kernel), (x, kernel)


def _backward(stride: int, padding: int, saved: tuple[jax.Array, ...], gradient: jax.Array) -> tuple[jax.Array, ...]:
    x, kernel = saved
    around_gradient, around_input = [], []
    for side, window in zip(x.shape[1:-1], kernel.shape[:-2], strict=True):
        unused = (side + 2 * padding - window) % stride
        around_gradient.append((window - 1 - padding, window - 1 - padding + unused))
        around_input.append((padding, padding - unused))
    for_input = sequential_vmap(_stock(around_gradient, input_spacing=stride))
    for_kernel = sequential_vmap(_stock(around_input, kernel_spacing=stride))
    return (
        for_input(gradient, jnp.flip(kernel, range(kernel.ndim - 2)).swapaxes(-1, -2)),
        jnp.moveaxis(for_kernel(x.swapaxes(0, -1), jnp.moveaxis(gradient, 0, -2)), 0, -2),
    )


_in_one_layout.defvjp(_forward, _backward)
