"""DINO-TRAIN's loss: α/2·MSE(source) + (1 − α)/2·MSE(labelled target) + μ/2·MMD²."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from dino.mmd import empirical_mmd_ntk
from dino.networks import FiniteNetwork
from shift_core.data.domains import TARGET
from shift_core.numerics import as_float
from shift_core.training.loop import Terms
from shift_core.training.networks.functional import statistics
from shift_core.training.schedules import adamw_cosine
from shift_core.types import Array, Params, PyTree

BASIS_ROWS = 8


class Pool(NamedTuple):
    """Row positions, of which the first `size` are real."""

    rows: Array
    size: Array

    def draw(self, key: jax.Array, *shape: int) -> jax.Array:
        return self.rows[jax.random.randint(key, shape, 0, self.size)]


class Setting(NamedTuple):
    """`target` holds labelled and unlabelled rows alike."""

    source: Pool
    labelled_target: Pool
    target: Pool
    alpha: Array
    mu: Array
    learning_rate: Array
    weight_decay: Array
    steps: Array


@dataclass(frozen=True)
class Sampler:
    """A step's rows are source, labelled target, source basis and target basis, in that order and these sizes."""

    sizes: tuple[int, int, int, int]

    def __call__(self, data: PyTree, setting: Setting, key: jax.Array, steps: int) -> tuple[jax.Array, jax.Array]:
        step_key, *keys = jax.random.split(key, 5)
        pools = setting.source, setting.labelled_target, setting.source, setting.target
        rows = [pool.draw(key, steps, size) for pool, key, size in zip(pools, keys, self.sizes, strict=True)]
        return jnp.concatenate(rows, axis=1), jax.random.split(step_key, steps)


@dataclass(frozen=True)
class DINOObjective:
    """The basis rows are drawn afresh each step, and also stand for their domains in the MMD."""

    network: FiniteNetwork
    source_rows: int
    target_rows: int
    has_target: bool
    uses_mmd: bool

    def optimiser(self, setting: Setting) -> optax.GradientTransformation:
        adamw = adamw_cosine(setting.learning_rate, setting.weight_decay, setting.steps)
        return optax.chain(optax.clip_by_global_norm(1.0), adamw)

    @property
    def draw(self) -> Sampler:
        basis = BASIS_ROWS if self.network.informed or self.uses_mmd else 0
        return Sampler((self.source_rows, self.target_rows, basis, basis * self.has_target))

    def terms(
        self,
        params: Params,
        state: Params,
        data: tuple[Array, Array, Array],
        setting: Setting,
        draw: tuple[jax.Array, jax.Array],
    ) -> tuple[Terms, Params]:
        rows, key = draw
        dropout_key, probe_key = jax.random.split(key)
        x, y, weight = as_float(data[0][rows]), data[1][rows], data[2][rows]
        domain = np.repeat([0, TARGET, 0, TARGET], self.draw.sizes)
        labelled = self.source_rows + self.target_rows

        module = self.network.bind(params | state, dropout_key)
        features = module.embed(x)
        basis = features[labelled:], domain[labelled:]
        errors = weight[:labelled] * (module(features[:labelled], domain[:labelled], *basis) - y[:labelled]) ** 2
        terms: Terms = {"source_mse": setting.alpha / 2 * errors[: self.source_rows].mean()}
        if self.target_rows:
            terms["target_mse"] = (1 - setting.alpha) / 2 * errors[self.source_rows :].mean()
        if self.uses_mmd:
            # A random sign per output estimates the sum over outputs without bias, in one reverse pass.
            probe = jax.random.rademacher(probe_key, (self.network.outputs,), x.dtype)

            def apply(own: Params, part: slice) -> jax.Array:
                network = self.network.bind(own | state, dropout_key)
                return network(network.embed(x[part]), domain[part], *basis) @ probe

            halves = slice(labelled, labelled + BASIS_ROWS), slice(labelled + BASIS_ROWS, None)
            terms["mmd"] = setting.mu / 2 * empirical_mmd_ntk(apply, params, *halves)
        return terms, statistics(module)
