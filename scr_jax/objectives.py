"""One step of any method: draw rows and partners, mix, and weigh the loss terms."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh

from scr_jax import mixing, smoothing
from scr_jax.methods import Method
from scr_jax.network import Network
from scr_jax.optimisers import OPTIMISERS, restarting
from scr_jax.terms import TERMS, WARM_UP_STEPS, Batch, Outputs
from shift_core import devices
from shift_core.networks.functional import statistics
from shift_core.networks.layers import no_mix
from shift_core.numerics import as_float
from shift_core.training import Terms
from shift_core.types import Array, Params, PyTree

TRANSPORT_GROUP = 8


class Data(NamedTuple):
    """All rows, and the positions of the target's. Both may be padded."""

    x: Array
    y: Array
    target_rows: Array
    target_count: Array


class Setting(NamedTuple):
    """One member's rows and hyperparameters.

    `rows` holds its `size` training rows, ascending in the first output. `domain_rows` holds them by
    domain, and domain d runs from `domain_edges[d]` to `domain_edges[d + 1]`. λ is one of `shares`.
    """

    rows: Array
    size: Array
    domain_rows: Array
    domain_edges: Array
    learning_rate: Array
    weight_decay: Array
    steps: Array
    bandwidth: Array
    shares: Array
    weights: Params


class State(NamedTuple):
    statistics: Params
    memory: dict[str, PyTree]
    step: jax.Array


class Draw(NamedTuple):
    """`others` are the mixing partners or the target rows."""

    anchors: jax.Array
    others: jax.Array
    share: jax.Array
    key: jax.Array

    @property
    def rows(self) -> jax.Array:
        return jnp.concatenate([self.anchors, self.others], axis=-1)


@dataclass(frozen=True)
class SCRObjective:
    """`other_rows` is the size of the mixed or target batch; `domains` is 0 unless batches are per domain.

    If `streamed`, the data's `x` is the step's own batch. A batch is shared out over `mesh`, and every
    term is still that of the whole batch.
    """

    network: Network
    method: Method
    optimiser_name: str
    batch_size: int
    other_rows: int
    mix_at: str
    uses_real: bool
    scale_free: bool
    by_epoch: bool
    domains: int
    frozen: tuple[str, ...]
    streamed: bool
    mesh: Mesh | None

    def optimiser(self, setting: Setting) -> optax.GradientTransformation:
        inner = OPTIMISERS[self.optimiser_name](setting.learning_rate, setting.weight_decay, setting.steps)
        return restarting(inner, WARM_UP_STEPS) if any(TERMS[name].warms_up for name in self.method.terms) else inner

    def initial_state(self, network_statistics: Params) -> State:
        memory = {name: TERMS[name].memory(self.domains) for name in self.method.terms}
        if self.method.smooths_features:
            memory["fds"] = smoothing.BinStatistics.empty(self.network.outline.head.in_features)
        return State(network_statistics, memory, jnp.zeros((), int))

    def draw(self, data: Data, setting: Setting, key: jax.Array, steps: int) -> Draw:
        anchor_key, other_key, share_key, step_key = jax.random.split(key, 4)
        anchors = self._anchors(setting, anchor_key, steps)
        others = self._others(data, setting, other_key, anchors[:, : self.other_rows])
        share = jax.random.choice(share_key, setting.shares, (steps,))
        return Draw(anchors, others, share, jax.random.split(step_key, steps))

    def terms(self, params: Params, state: State, data: Data, setting: Setting, draw: Draw) -> tuple[Terms, State]:
        params = {
            name: jax.lax.stop_gradient(value) if name.startswith(self.frozen) else value
            for name, value in params.items()
        }
        module = self.network.bind(params | state.statistics, draw.key)
        x = devices.split(data.x if self.streamed else data.x[draw.rows], self.mesh)
        mix = partial(self._mix, draw.share) if self.method.partners else no_mix
        labels, memory, adjust = mix(data.y[draw.rows]), dict(state.memory), no_mix
        if self.method.smooths_features:
            extremes = data.y[setting.rows[jnp.array([0, setting.size - 1])], 0]
            bins = smoothing.label_bins(labels, *extremes)
            adjust = partial(smoothing.smooth_features, bins=bins, statistics=memory["fds"])
        outputs = Outputs(*module(x, mix, self.mix_at, adjust), labels)
        if self.method.smooths_features:
            ends_epoch = (state.step + 1) % jnp.maximum(setting.size // self.batch_size, 1) == 0
            memory["fds"] = smoothing.observe(memory["fds"], outputs.features, bins, ends_epoch)

        real_rows = self.batch_size if self.uses_real else 0
        errors = (outputs.predictions - labels) ** 2
        values = {}
        if self.uses_real and not any(TERMS[name].replaces_mse for name in self.method.terms):
            values["mse"] = errors[:real_rows].mean()
        if self.method.partners:
            values["mixed_mse"] = errors[real_rows:].mean()
        other = Outputs(*(array[real_rows:] for array in outputs))
        for name in self.method.terms:
            compared = real_rows if TERMS[name].needs == "domains" else self.other_rows
            real = Outputs(*(array[:compared] for array in outputs))
            batch = Batch(real, other, self.domains, state.step, self.scale_free)
            values[name], memory[name] = TERMS[name].loss(batch, memory[name])
        weighted: Terms = {name: setting.weights[name] * value for name, value in values.items()}
        return weighted, State(statistics(module), memory, state.step + 1)

    def _mix(self, share: jax.Array, stacked: jax.Array) -> jax.Array:
        """From anchors above partners to real rows above mixed ones."""
        mixed = mixing.mix(stacked[: self.other_rows], stacked[self.batch_size :], share)
        return jnp.concatenate([stacked[: self.batch_size], mixed]) if self.uses_real else mixed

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
        if not self.method.partners:
            return data.target_rows[jax.random.randint(key, anchors.shape, 0, data.target_count)]
        if self.method.partners == "label":
            in_use = jnp.arange(len(setting.rows))[:, None] < setting.size
            labels = jnp.where(in_use, data.y[setting.rows], jnp.inf)
            positions = mixing.c_mixup_partners(key, data.y[anchors.ravel()], labels, setting.bandwidth)
            return setting.rows[positions].reshape(anchors.shape)
        partners = setting.rows[jax.random.randint(key, anchors.shape, 0, setting.size)]
        if self.method.partners == "uniform":
            return partners

        def pair(group: tuple[jax.Array, jax.Array]) -> jax.Array:
            return group[1][mixing.transport_partners(as_float(data.x[group[0]]), as_float(data.x[group[1]]))]

        size = max(k for k in range(1, TRANSPORT_GROUP + 1) if self.other_rows % k == 0)
        return jax.lax.map(pair, (anchors.reshape(-1, size), partners.reshape(-1, size))).reshape(anchors.shape)
