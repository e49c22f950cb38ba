"""Training a set of members, each with its own settings and held-out rows, through a method's stages."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from scr_jax import trend
from scr_jax.methods import Method
from scr_jax.mixing import proportion_quantiles
from scr_jax.network import Network
from scr_jax.objectives import SCRObjective, State
from scr_jax.optimisers import OPTIMISERS
from scr_jax.recipes import NETWORK_SETTINGS, Recipe
from scr_jax.sampling import Data, Draw, Sampler, Setting
from scr_jax.terms import TERMS
from shift_core.data.rows import Rows, nested_sample
from shift_core.names import look_up, unknown_name
from shift_core.training import devices
from shift_core.training.checkpoints import Checkpoints
from shift_core.training.compiled import compiled
from shift_core.training.loop import History, Members, Plan, stack_members, train
from shift_core.training.padding import bucket, device_rows, pad_rows
from shift_core.training.streaming import prefetch
from shift_core.types import Params
from shift_core.validation.metrics import pearson

MAX_VALIDATION_ROWS = 2048
MAX_DOMAINS, MIN_ROWS_PER_DOMAIN = 32, 4
RELATIVE_BANDWIDTH = 0.25


class Member(NamedTuple):
    """`held` masks the rows that validate this member instead of training it."""

    recipe: Recipe
    held: np.ndarray


class Fitted(NamedTuple):
    """Trained values, members first, and each stage's history."""

    values: Params
    history: list[History]


@dataclass(frozen=True)
class Trainer:
    network: Network
    method: Method
    rows: Rows
    label_scale: float
    progress: bool
    checkpoint_dir: str | Path | None

    def fit(self, members: list[Member], rng: np.random.Generator) -> Fitted:
        """Members may differ only in the `TUNABLE` settings."""
        recipe = members[0].recipe
        held = np.column_stack([member.held & self.rows.labelled for member in members])
        checked = self._checked_rows(held.sum(axis=1) > 0)
        x_checked, y_checked, held = self.rows.x[checked], self.rows.y[checked], held[checked]

        def validate(current: Members) -> np.ndarray:
            predictions = self.network.predict(current.params | current.state.statistics, x_checked)
            pairs = [(y_checked[own], predictions[own, number]) for number, own in enumerate(held.T)]
            if recipe.select_by == "correlation":
                return np.array([-(pearson(*pair) ** 2) for pair in pairs])
            return np.array([np.mean((y - predicted) ** 2) if len(y) else 0.0 for y, predicted in pairs])

        seeds = rng.integers(2**31, size=len(members))
        params, statistics = self.network.initialise(seeds, recipe.weights, self.rows.x.shape[1:])
        for path in statistics:
            if (name := path.rpartition(".")[2]) in NETWORK_SETTINGS:
                statistics[path] = np.array([getattr(member.recipe, name) for member in members], np.float32)
        if self.network.has_trend:
            self._start_trends(members, statistics)
        data, history = self._data(), []
        for number, objective in enumerate(self._stages(recipe, len(members))):
            plan = replace(self._plan(recipe, objective), stream=self._stream if self._streams else None)
            settings = stack_members(
                [self._setting(member, objective, plan, number, len(data.y)) for member in members]
            )
            start = Members(params, _initial_states(objective, len(members), statistics))
            seed = int(rng.integers(2**31))
            if self.checkpoint_dir:
                identity = repr((objective, plan.rounds, plan.steps_per_round, recipe.select_by, seed))
                plan = replace(
                    plan, checkpoints=Checkpoints(self.checkpoint_dir, identity, (start, self.rows, settings, checked))
                )
            trained = train(objective, start, data, settings, seed, plan, validate if len(checked) else None)
            params, statistics = trained.members.params, trained.members.state.statistics
            history.append(trained.history)
        return Fitted(params | statistics, history)

    def _start_trends(self, members: list[Member], statistics: Params) -> None:
        """Each trend is blind to its member's held-out labels."""
        found: dict[bytes, Params] = {}
        for number, (recipe, held) in enumerate(members):
            if not recipe.trend:
                continue
            if held.tobytes() not in found:
                seen = self.rows.trainable & ~held
                found[held.tobytes()] = trend.fitted_values(self.rows, seen, *self.network.input_shape)
            for name, value in found[held.tobytes()].items():
                statistics[name][number] = value

    def _checked_rows(self, held: np.ndarray) -> np.ndarray:
        if self.rows.validation.any():
            return np.flatnonzero(held)
        return np.union1d(
            *(nested_sample(held & part, MAX_VALIDATION_ROWS) for part in (self.rows.in_target, ~self.rows.in_target))
        )

    @property
    def _streams(self) -> bool:
        return self.rows.x.ndim > 2 and not devices.fits_on_device(self.rows.x.nbytes)

    def _stream(self, data: Data, draws: Draw) -> Iterator[Data]:
        return (data._replace(x=batch) for batch in prefetch(self.rows.x, np.asarray(draws.rows)))

    def _data(self) -> Data:
        target = (
            np.flatnonzero(self.rows.in_target & ~self.rows.validation)
            if self.method.needs("target")
            else np.zeros(1, int)
        )
        if not len(target):
            raise ValueError(f"{' and '.join(self.method.terms)} needs target rows; mark some in sample_domain.")
        x, labels = device_rows(self.network.pad(self.rows.x), np.c_[self.rows.y, self.rows.weight])
        targets = pad_rows(target, bucket(len(target))), np.asarray(len(target))
        return Data(x[:0] if self._streams else x, labels[:, :-1], labels[:, -1:], *targets)

    def _stages(self, recipe: Recipe, members: int) -> list[SCRObjective]:
        look_up("optimiser", recipe.optimiser, OPTIMISERS)
        method, batch_size, domains = self.method, recipe.batch_size, 0
        if method.needs("domains"):
            domains = min(len(np.unique(self.rows.domain[self.rows.trainable])), MAX_DOMAINS)
            if domains < 2:
                raise ValueError(f"{' and '.join(method.terms)} needs labelled rows from two or more domains.")
            batch_size = domains * max(MIN_ROWS_PER_DOMAIN, batch_size // domains)
        if self._streams and method.partners == "transport":
            raise ValueError("k-Mixup compares inputs on the device, and these do not fit there.")
        uses_real = not method.partners or method.fine_tunes or bool(method.terms) or not recipe.two_stages
        has_others = bool(method.partners) or method.needs("target")
        other_rows = math.ceil(min(recipe.mixed_share, 1) * batch_size) * has_others
        last = SCRObjective(
            network=self.network,
            method=method,
            optimiser_name=recipe.optimiser,
            draw=Sampler(method.partners, batch_size, other_rows, recipe.steps is None, domains),
            mix_at=method.mix_at or recipe.mix_at,
            uses_real=uses_real,
            scale_free=recipe.scale_free,
            frozen=(),
            streamed=self._streams,
            mesh=devices.all_devices() if members == 1 else None,
        )
        if not (method.fine_tunes and recipe.two_stages):
            return [last]
        frozen = self.network.frozen
        return [replace(last, method=Method(method.partners), uses_real=False), replace(last, frozen=frozen)]

    def _plan(self, recipe: Recipe, objective: SCRObjective) -> Plan:
        options = self.network.is_convolutional, "SCR", self.progress, devices.all_devices()
        if recipe.steps is None:
            return Plan(recipe.epochs, max(1, int(self.rows.trainable.sum()) // objective.draw.batch_size), *options)
        return Plan.for_steps(recipe.steps, recipe.steps_per_check, *options)

    def _setting(self, member: Member, objective: SCRObjective, plan: Plan, stage: int, size: int) -> Setting:
        recipe, y = member.recipe, self.rows.y
        own = np.flatnonzero(self.rows.trainable & ~member.held)
        group = np.searchsorted(np.unique(self.rows.domain[self.rows.trainable]), self.rows.domain[own]) % MAX_DOMAINS
        spread = float(np.sqrt(y[own].var(axis=0).sum()))
        bandwidth = RELATIVE_BANDWIDTH * spread if recipe.bandwidth is None else recipe.bandwidth / self.label_scale
        return Setting(
            rows=pad_rows(own[np.argsort(y[own, 0], kind="stable")], size),
            size=np.asarray(len(own)),
            domain_rows=pad_rows(own[np.argsort(group, kind="stable")], size) if objective.draw.domains else own[:1],
            domain_edges=np.searchsorted(np.sort(group), np.arange(objective.draw.domains + 1)),
            learning_rate=_number((recipe.fine_tuning_rate if stage else None) or recipe.learning_rate),
            weight_decay=_number(recipe.weight_decay),
            steps=_number(plan.steps),
            bandwidth=_number(max(bandwidth, 1e-12)),
            proportions=proportion_quantiles(recipe.mixup_concentration),
            weights=self._weights(recipe),
        )

    def _weights(self, recipe: Recipe) -> dict[str, np.ndarray]:
        weights = {"mse": 1.0, "mixed_mse": recipe.mixed_weight}
        for name in self.method.terms:
            weight = TERMS[name].weight
            weights[name] = getattr(recipe, weight) if isinstance(weight, str) else weight
        for name in recipe.term_weights.keys() - {*weights, *TERMS}:
            raise unknown_name("term", name, [*weights, *TERMS])
        return {name: _number(recipe.term_weights.get(name, weight)) for name, weight in weights.items()}


@compiled(static_argnums=(0, 1))
def _initial_states(objective: SCRObjective, members: int, statistics: Params) -> State:
    return jax.vmap(objective.initial_state, axis_size=members)(statistics)


def _number(value: float) -> np.ndarray:
    return np.asarray(value, np.float32)
