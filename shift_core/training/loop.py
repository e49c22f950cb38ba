"""The one training loop. It trains several members (seeds or settings) of any objective at once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from tqdm.auto import tqdm

from shift_core.storage.schema import storable
from shift_core.training import devices
from shift_core.training.checkpoints import Checkpoints
from shift_core.training.compiled import compiled
from shift_core.training.padding import count_rows
from shift_core.types import Array, PyTree

if TYPE_CHECKING:
    import optax

Terms = dict[str, Array]
History = dict[str, np.ndarray]
# From data, a setting, a key and a number of steps to every random choice of those steps, which is far quicker
# than one draw a step. It is slow to compile, so objectives whose draws are equal share the compiled code.
Draw = Callable[[PyTree, PyTree, jax.Array, int], PyTree]
VALIDATION = "validation"
DRAWN_TOGETHER = 64


class DivergenceError(FloatingPointError):
    """A loss term stopped being finite."""


class Objective(Protocol):
    """What to minimise. It must be hashable: equal objectives share compiled code.

    `data` is common to all members and `setting` is one member's own. Both are traced, so new values
    do not recompile. `state` is whatever changes without a gradient, such as batch statistics.
    """

    def optimiser(self, setting: PyTree) -> "optax.GradientTransformation": ...

    @property
    def draw(self) -> Draw: ...

    def terms(self, params: PyTree, state: PyTree, data: PyTree, setting: PyTree, draw: PyTree) -> tuple[Terms, PyTree]:
        """The weighted loss terms of one step, and the next state."""


@storable("members")
class Members(NamedTuple):
    """Every array has a leading axis over the members."""

    params: PyTree
    state: PyTree


@dataclass(frozen=True)
class Plan:
    """Validation, progress, checkpoints and the check for divergence happen between rounds.

    Members are shared out over `mesh`. For data too large for the device, `stream` maps the data and one
    member's draws to each step's own data.
    """

    rounds: int
    steps_per_round: int
    convolutional: bool = False
    description: str = "training"
    progress: bool = False
    mesh: Mesh | None = None
    checkpoints: Checkpoints | None = None
    stream: Callable[[PyTree, PyTree], Iterable[PyTree]] | None = None

    @classmethod
    def for_steps(cls, steps: int, steps_per_round: int, *options: Any) -> "Plan":
        """Whole rounds of a fixed length, so the steps are rounded up."""
        return cls(-(-steps // steps_per_round), min(steps, steps_per_round), *options)

    @property
    def steps(self) -> int:
        return self.rounds * self.steps_per_round

    @property
    def drawn_steps(self) -> int:
        """Rounded up, because an epoch's length follows the number of rows. The spare draws are not used."""
        return -(-self.steps_per_round // DRAWN_TOGETHER) * DRAWN_TOGETHER


class Trained(NamedTuple):
    """Each member at its best round, and `(members, rounds)` values of each loss term."""

    members: Members
    history: History


class _Carry(NamedTuple):
    params: PyTree
    state: PyTree
    # Leaves only: optax's own types would have to be imported to load a stored program.
    moments: list[Array]


def train(
    objective: Objective,
    members: Members,
    data: PyTree,
    settings: PyTree,
    seed: int,
    plan: Plan,
    validate: Callable[[Members], np.ndarray] | None = None,
) -> Trained:
    """Minimise the sum of the objective's terms.

    `validate` gives each member's error; without it the last round is kept.
    """
    count = count_rows(members.params)
    data, settings, members = devices.place((data, settings, members), plan.mesh)
    carry = _Carry(members.params, members.state, _initial_moments(objective, members.params, settings))
    best = members
    history: History = {}
    if plan.checkpoints:
        restored, history = plan.checkpoints.restore((carry, best))
        carry, best = devices.place(restored, plan.mesh)
    done = next(iter(history.values())).shape[1] if history else 0

    # XLA's CPU backend runs convolution gradients about 50 times slower inside a loop or a vmap.
    is_stepwise = plan.stream or (plan.convolutional and jax.default_backend() == "cpu")
    hidden = not plan.progress
    for number in tqdm(
        range(done, plan.rounds), plan.description, plan.rounds, leave=False, disable=hidden, initial=done
    ):
        seeds = np.random.SeedSequence([seed, number]).generate_state(count)
        draws = _draw(objective.draw, plan.drawn_steps, data, settings, seeds)
        if is_stepwise:
            carry, terms = _stepwise_round(objective, plan, carry, data, settings, draws)
        else:
            run = _only_round if plan.rounds == 1 else _scanned_round
            carry, terms = run(objective, plan.mesh, carry, data, settings, draws, plan.steps_per_round)
        terms = {name: np.asarray(values)[:, : plan.steps_per_round] for name, values in terms.items()}
        _check_finite(terms, number * plan.steps_per_round)
        record = {name: values.mean(axis=1) for name, values in terms.items()}
        latest = Members(carry.params, carry.state)
        if validate:
            record[VALIDATION] = validate(jax.device_get(latest) if plan.mesh else latest)
            _check_finite({VALIDATION: record[VALIDATION][:, None]}, (number + 1) * plan.steps_per_round)
            lowest = history[VALIDATION].min(axis=1) if history else np.inf
            improved = record[VALIDATION] <= lowest
            best = latest if improved.all() else _select(improved, latest, best) if improved.any() else best
        else:
            best = latest
        history = {name: np.c_[history.get(name, np.empty((count, 0))), values] for name, values in record.items()}
        if plan.checkpoints:
            plan.checkpoints.save((carry, best), history, is_last=number + 1 == plan.rounds)
    return Trained(jax.device_get(best), history)


def over_members(function: Callable[..., PyTree], *trees: PyTree) -> PyTree:
    """`vmap`, except for a lone member, whose unbatched program is quicker."""
    if count_rows(trees) > 1:
        return jax.vmap(function)(*trees)
    return jax.tree.map(lambda array: array[None], function(*jax.tree.map(lambda array: array[0], trees)))


def stack_members(trees: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *arrays: np.stack(arrays), *trees)


@compiled(static_argnums=0, brief=True)
def _initial_moments(objective: Objective, params: PyTree, settings: PyTree) -> list[Array]:
    return jax.tree.leaves(jax.vmap(lambda own, setting: objective.optimiser(setting).init(own))(params, settings))


def _step(objective: Objective, data: PyTree, setting: PyTree, carry: _Carry, draw: PyTree) -> tuple[_Carry, Terms]:
    import optax

    def loss(params: PyTree) -> tuple[Any, tuple[Terms, PyTree]]:
        terms, state = objective.terms(params, carry.state, data, setting, draw)
        return sum(terms.values()), (terms, state)

    gradient, (terms, state) = jax.grad(loss, has_aux=True)(carry.params)
    optimiser = objective.optimiser(setting)
    moments = jax.tree.unflatten(jax.tree.structure(jax.eval_shape(optimiser.init, carry.params)), carry.moments)
    updates, moments = optimiser.update(gradient, moments, carry.params)
    return _Carry(optax.apply_updates(carry.params, updates), state, jax.tree.leaves(moments)), terms


@compiled(static_argnums=(0, 1))
def _draw(draw: Draw, steps: int, data: PyTree, settings: PyTree, seeds: np.ndarray) -> PyTree:
    return over_members(lambda setting, seed: draw(data, setting, jax.random.key(seed), steps), settings, seeds)


def _round(
    objective: Objective, mesh: Mesh | None, carry: _Carry, data: PyTree, settings: PyTree, draws: PyTree, steps: int
) -> tuple[_Carry, Terms]:
    """Take the first `steps` of the draws. The terms of the others are zero."""

    def run(carry: _Carry, setting: PyTree, draws: PyTree) -> tuple[_Carry, Terms]:
        # Under `jit` the step is traced once, for its shapes and for the loop.
        step = jax.jit(lambda carry, number: _step(objective, data, setting, carry, _pick(draws, number)), inline=True)

        def advance(number: jax.Array, state: tuple[_Carry, PyTree]) -> tuple[_Carry, Terms]:
            carry, terms = step(state[0], number)
            return carry, {name: state[1][name].at[number].set(value) for name, value in terms.items()}

        first = jnp.zeros_like(steps)
        record = {
            name: jnp.zeros(count_rows(draws), term.dtype) for name, term in step.eval_shape(carry, first)[1].items()
        }
        return jax.lax.fori_loop(first, steps, advance, (carry, record))

    each = carry, settings, draws
    return devices.gather(over_members(run, *(devices.split(each, mesh) if count_rows(draws) > 1 else each)), mesh)


_scanned_round = compiled(_round, static_argnums=(0, 1))
_only_round = compiled(_round, static_argnums=(0, 1), brief=True)


@compiled(static_argnums=(0, 1))
def _numbered_step(
    objective: Objective, mesh: Mesh | None, carry: _Carry, data: PyTree, setting: PyTree, draws: PyTree, number: int
) -> tuple[_Carry, Terms]:
    return devices.gather(_step(objective, data, setting, carry, _pick(draws, number)), mesh)


def _stepwise_round(
    objective: Objective, plan: Plan, carry: _Carry, data: PyTree, settings: PyTree, every_draw: PyTree
) -> tuple[_Carry, Terms]:
    results = []
    for member in range(count_rows(every_draw)):
        own, setting, draws = _pick((carry, settings, every_draw), member)
        records = []
        batches = plan.stream(data, draws) if plan.stream else repeat(data)
        for number, step_data in zip(range(plan.steps_per_round), batches, strict=False):
            own, terms = _numbered_step(objective, plan.mesh, own, step_data, setting, draws, number)
            records.append(terms)
        results.append((own, stack_members(records)))
    return stack_members(results)


@compiled
def _pick(tree: PyTree, number: int) -> PyTree:
    return jax.tree.map(lambda array: array[number], tree)


@compiled(brief=True)
def _select(take_new: np.ndarray, new: Members, old: Members) -> Members:
    return jax.vmap(lambda take, *pair: jax.tree.map(partial(jnp.where, take), *pair))(take_new, new, old)


def _check_finite(terms: dict[str, Any], first_step: int) -> None:
    values = np.stack(list(terms.values()), axis=-1)
    broken = ~np.isfinite(values)
    if not broken.any():
        return
    step, member, _ = np.argwhere(broken.transpose(1, 0, 2))[0]
    names = [name for name, is_broken in zip(terms, broken[member, step], strict=True) if is_broken]
    message = f"Training diverged at step {first_step + step}: {' and '.join(map(repr, names))} stopped being finite."
    if step:
        message += (
            f" One step earlier the largest term was {list(terms)[np.argmax(np.abs(values[member, step - 1]))]!r}."
        )
    raise DivergenceError(f"{message} Lower the learning rate or that term's weight.")
