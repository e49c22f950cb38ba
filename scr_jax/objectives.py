"""One step of any method: mix the drawn rows, and weigh the loss terms."""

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
from scr_jax.sampling import Data, Draw, Sampler, Setting
from scr_jax.terms import TERMS, WARM_UP_STEPS, Batch, Outputs
from shift_core.training import devices
from shift_core.training.loop import Terms
from shift_core.training.networks.functional import statistics
from shift_core.training.networks.layers import no_mix
from shift_core.types import Params, PyTree


class State(NamedTuple):
    statistics: Params
    memory: dict[str, PyTree]
    step: jax.Array


@dataclass(frozen=True)
class SCRObjective:
    """If `streamed`, the data's `x` is the step's own batch. A batch is shared out over `mesh`, and every
    term is still that of the whole batch.
    """

    network: Network
    method: Method
    optimiser_name: str
    draw: Sampler
    mix_at: str
    uses_real: bool
    scale_free: bool
    frozen: tuple[str, ...]
    streamed: bool
    mesh: Mesh | None

    def optimiser(self, setting: Setting) -> optax.GradientTransformation:
        inner = OPTIMISERS[self.optimiser_name](setting.learning_rate, setting.weight_decay, setting.steps)
        return restarting(inner, WARM_UP_STEPS) if any(TERMS[name].warms_up for name in self.method.terms) else inner

    def initial_state(self, network_statistics: Params) -> State:
        memory = {name: TERMS[name].memory(self.draw.domains) for name in self.method.terms}
        if self.method.smooths_features:
            memory["fds"] = smoothing.BinStatistics.empty(self.network.outline.head.in_features)
        return State(network_statistics, memory, jnp.zeros((), int))

    def terms(self, params: Params, state: State, data: Data, setting: Setting, draw: Draw) -> tuple[Terms, State]:
        params = {
            name: jax.lax.stop_gradient(value) if name.startswith(self.frozen) else value
            for name, value in params.items()
        }
        module = self.network.bind(params | state.statistics, draw.key)
        x = devices.split(data.x if self.streamed else data.x[draw.rows], self.mesh)
        mix = partial(self._mix, draw.proportion) if self.method.partners else no_mix
        labels, memory, adjust = mix(data.y[draw.rows]), dict(state.memory), no_mix
        if self.method.smooths_features:
            extremes = data.y[setting.rows[jnp.array([0, setting.size - 1])], 0]
            bins = smoothing.label_bins(labels, *extremes)
            adjust = partial(smoothing.smooth_features, bins=bins, statistics=memory["fds"])
        outputs = Outputs(*module(x, mix, self.mix_at, adjust), labels)
        if self.method.smooths_features:
            ends_epoch = (state.step + 1) % jnp.maximum(setting.size // self.draw.batch_size, 1) == 0
            memory["fds"] = smoothing.observe(memory["fds"], outputs.features, bins, ends_epoch)

        real_rows = self.draw.batch_size if self.uses_real else 0
        unit = 1 if module.trend is None else module.trend.residual[...]
        errors = mix(data.weight[draw.rows]) * ((outputs.predictions - labels) / unit) ** 2
        values = {}
        if self.uses_real and not any(TERMS[name].replaces_mse for name in self.method.terms):
            values["mse"] = errors[:real_rows].mean()
        if self.method.partners:
            values["mixed_mse"] = errors[real_rows:].mean()
        other = Outputs(*(array[real_rows:] for array in outputs))
        for name in self.method.terms:
            compared = real_rows if TERMS[name].needs == "domains" else self.draw.other_rows
            real = Outputs(*(array[:compared] for array in outputs))
            batch = Batch(real, other, self.draw.domains, state.step, self.scale_free)
            values[name], memory[name] = TERMS[name].loss(batch, memory[name])
        weighted: Terms = {name: setting.weights[name] * value for name, value in values.items()}
        return weighted, State(statistics(module), memory, state.step + 1)

    def _mix(self, proportion: jax.Array, stacked: jax.Array) -> jax.Array:
        """From anchors above partners to real rows above mixed ones."""
        mixed = mixing.mix(stacked[: self.draw.other_rows], stacked[self.draw.batch_size :], proportion)
        return jnp.concatenate([stacked[: self.draw.batch_size], mixed]) if self.uses_real else mixed
