"""MMD-NTK and its gradient for an MLP with two hidden layers of 128, on 128 rows per domain."""

from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.works.data import Run
from dino import empirical_mmd_ntk
from dino.mmd import gram_mmd

Weights = list[jax.Array]


def _apply(weights: Weights, x: jax.Array) -> jax.Array:
    return jnp.tanh(jnp.tanh(x @ weights[0]) @ weights[1]) @ weights[2]


def _timed(mmd: Callable[[Weights, jax.Array, jax.Array], jax.Array]) -> Run:
    rng = np.random.default_rng(0)
    weights = [jnp.array(rng.normal(size=shape) / shape[0] ** 0.5) for shape in ((20, 128), (128, 128), (128,))]
    source, target = jnp.array(rng.normal(size=(2, 128, 20)))
    compiled = jax.jit(jax.value_and_grad(mmd))
    return lambda: float(jax.block_until_ready(compiled(weights, source, target))[0])


def one_gradient(data_dir: Path) -> Run:
    return _timed(lambda *arguments: empirical_mmd_ntk(_apply, *arguments))


def per_example_jacobians(data_dir: Path) -> Run:
    def mmd(weights: Weights, *batches: jax.Array) -> jax.Array:
        gradients = jax.vmap(jax.grad(_apply), (None, 0))
        source, target = (jnp.hstack([part.reshape(len(x), -1) for part in gradients(weights, x)]) for x in batches)
        return gram_mmd(source @ source.T, target @ target.T, source @ target.T)

    return _timed(mmd)
