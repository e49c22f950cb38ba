"""Drawing each step's rows, their partners and λ."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from scr_jax import mixing
from scr_jax.methods import Partners
from shift_core.numerics import as_float
from shift_core.types import Array, Params

TRANSPORT_GROUP = 8


class Data(NamedTuple):
    """All rows, and the positions of the target's. Both may be padded."""

    x: Array
    y: Array
    weight: Array
    target_rows: Array
    target_count: Array


class Setting(NamedTuple):
    """One member's rows and hyperparameters.

    `rows` holds its `size` training rows, ascending in the first output. `domain_rows` holds them by
    domain, and domain d runs from `domain_edges[d]` to `domain_edges[d + 1]`. λ is one of `proportions`.
    """

    rows: Array
    size: Array
    domain_rows: Array
    domain_edges: Array
    learning_rate: Array
    weight_decay: Array
    steps: Array
    bandwidth: Array
    proportions: Array
    weights: Params


class Draw(NamedTuple):
    """`others` are the mixing partners or the target rows."""

    anchors: jax.Array
    others: jax.Array
    proportion: jax.Array
    key: jax.Array

    @property
    def rows(self) -> jax.Array:
        return jnp.concatenate([self.anchors, self.others], axis=-1)


@dataclass(frozen=True)
class Sampler:
    """`other_rows` is the size of the mixed or target batch; `domains` is 0 unless batches are per domain."""

    partners: Partners | None
    batch_size: int
    other_rows: int
    by_epoch: bool
    domains: int

    def __call__(self, data: Data, setting: Setting, key: jax.Array, steps: int) -> Draw:
        anchor_key, other_key, proportion_key, step_key = jax.random.split(key, 4)
        anchors = self._anchors(setting, anchor_key, steps)
        others = self._others(data, setting, other_key, anchors[:, : self.other_rows])
        proportion = jax.random.choice(proportion_key, setting.proportions, (steps,))
        return Draw(anchors, others, proportion, jax.random.split(step_key, steps))

    def _anchors(self, setting: Setting, key: jax.Array, steps: int) -> jax.Array:
        if self.domains:
            start, stop = setting.domain_edges[:-1, None], setting.domain_edges[1:, None]
            # A fold may leave a member none of a domain's rows; it then draws from all the others.
            start, stop = jnp.where(stop > start, start, 0), jnp.where(stop > start, stop, setting.size)
            positions = jax.random.randint(key, (steps, self.domains, self.batch_size // self.domains), start, stop)
            return setting.domain_rows[positions.reshape(steps, -1)]
        if not self.by_epoch:
            return setting.rows[jax.random.randint(key, (steps, self.batch_size), 0, setting.size)]
        padding = jnp.arange(len(setting.rows)) >= setting.size
        order = jnp.argsort(jax.random.uniform(key, padding.shape) + 2 * padding)
        return setting.rows[order[jnp.arange(steps * self.batch_size) % setting.size]].reshape(steps, -1)

    def _others(self, data: Data, setting: Setting, key: jax.Array, anchors: jax.Array) -> jax.Array:
        if not self.partners:
            return data.target_rows[jax.random.randint(key, anchors.shape, 0, data.target_count)]
        if self.partners == "label":
            in_use = jnp.arange(len(setting.rows))[:, None] < setting.size
            labels = jnp.where(in_use, data.y[setting.rows], jnp.inf)
            positions = mixing.c_mixup_partners(key, data.y[anchors.ravel()], labels, setting.bandwidth)
            return setting.rows[positions].reshape(anchors.shape)
        partners = setting.rows[jax.random.randint(key, anchors.shape, 0, setting.size)]
        if self.partners == "uniform":
            return partners

        def pair(group: tuple[jax.Array, jax.Array]) -> jax.Array:
            return group[1][mixing.transport_partners(as_float(data.x[group[0]]), as_float(data.x[group[1]]))]

        size = max(k for k in range(1, TRANSPORT_GROUP + 1) if self.other_rows % k == 0)
        return jax.lax.map(pair, (anchors.reshape(-1, size), partners.reshape(-1, size))).reshape(anchors.shape)
