"""The quick forms of the networks' layers equal the plain ones, in value and in gradient."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from scr_jax.models import deepdta
from scr_jax.models.convolution import convolve

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("sides", "window", "stride", "padding"),
    [((2, 2), 3, 1, 1), ((1, 1), 3, 1, 1), ((4, 3), 3, 2, 1), ((8, 7), 7, 2, 3), ((6, 5), 1, 2, 0), ((9,), 4, 1, 0)],
)
def test_convolve_equals_the_stock_convolution_for_several_members(sides, window, stride, padding):
    axes = len(sides)
    x, kernel = (RNG.normal(size=(2, *shape)).astype("f") for shape in ((3, *sides, 3), (*[window] * axes, 3, 2)))

    def stock(x, kernel):
        first = jnp.moveaxis(x, -1, 1), jnp.moveaxis(kernel, (-1, -2), (0, 1))
        return jnp.moveaxis(jax.lax.conv_general_dilated(*first, [stride] * axes, [(padding,) * 2] * axes), 1, -1)

    def results(function):
        return jax.jit(jax.vmap(jax.value_and_grad(lambda *own: jnp.sin(function(*own)).sum(), (0, 1))))(x, kernel)

    with jax.default_matmul_precision("highest"):
        chex.assert_trees_all_close(results(lambda *own: convolve(*own, stride, padding)), results(stock), atol=2e-4)


@pytest.mark.parametrize("keep_real", [True, False])
def test_deepdtas_last_layer_equals_a_plain_maximum(keep_real):
    graph, state = nnx.split(deepdta.Branch(5, (2, 2, 3), nnx.Rngs(0)).convolutions[-1])
    hidden = RNG.normal(size=(4, 9, 64)).astype("f")

    def mix(rows):
        mixed = 0.3 * rows[:2] + 0.7 * rows[2:]
        return jnp.concatenate([rows[:2], mixed]) if keep_real else mixed

    def plain(layer, hidden, mix, now):
        responses = nnx.relu(layer(hidden))
        return jnp.where(now, mix(responses), responses[-len(mix(responses)) :]).max(axis=1)

    def results(function):
        def loss(state, hidden, now):
            return jnp.sin(function(nnx.merge(graph, state), hidden, mix, now)).sum()

        return jax.jit(jax.vmap(jax.value_and_grad(loss, (0, 1)), (None, None, 0)))(state, hidden, np.arange(2) > 0)

    with jax.default_matmul_precision("highest"):
        chex.assert_trees_all_close(results(deepdta._highest_responses), results(plain), atol=1e-4, rtol=1e-4)
