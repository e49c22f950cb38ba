"""Learning a covariance's hyperparameters by marginal likelihood, on the shared training loop."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.flatten_util import ravel_pytree

from dino.covariances.base import Covariance
from dino.linalg import gaussian_cost
from dino.warp import box_cox, power_and_reach
from shift_core.data.domains import TARGET
from shift_core.data.rows import Rows, target_first_sample
from shift_core.training.loop import History, Members, Plan, Terms, stack_members, train
from shift_core.training.padding import bucket, pad_rows
from shift_core.types import Array, Params, PyTree

if TYPE_CHECKING:
    import optax

PRIOR_FREEDOM = 4
RELATIVE_JITTER = 1e-9
# Batches are padded to one of these sizes, or a multiple of the second, and drawn from a pool of a fixed size.
SMALL_BATCH, BATCH, POOL_ROWS, MAX_STEPS = 32, 128, 4096, 128


class Hyperprior(NamedTuple):
    """The centre and width of each learned number's prior."""

    centre: Params
    width: Params

    @classmethod
    def of(cls, table: dict[str, tuple[float, float]], lengths: dict[str, int] | None = None) -> "Hyperprior":
        """`lengths` names the entries that are vectors."""
        shapes = lengths or {}
        return cls(
            *({name: np.full(shapes.get(name, ()), own[k], float) for name, own in table.items()} for k in (0, 1))
        )


class _Setting(NamedTuple):
    start: Params
    prior: Hyperprior
    rate: Array
    steps: Array


class _Data(NamedTuple):
    x: Array
    y: Array
    domain: Array
    noise_scale: Array
    batches: Array
    real: Array
    likelihood_weight: Array
    constants: Params


@dataclass(frozen=True)
class Evidence:
    """Minus the log posterior of the hyperparameters, on a fresh batch of rows each step.

    `conditional` scores the target's labels given the source's, as AT-GP does. `published` takes the
    DINO authors' weight on the determinant, their optimiser, and no prior.
    """

    covariance: Covariance
    conditional: bool = False
    published: bool = False

    def optimiser(self, setting: _Setting) -> "optax.GradientTransformation":
        import optax

        if self.published:
            return optax.adam(setting.rate)

        def schedule(step: jax.Array) -> Array:
            return setting.rate * (0.525 + 0.475 * jnp.cos(jnp.pi * step / setting.steps))

        # A narrow prior takes short steps.
        pace = optax.scale(jnp.minimum(2 * ravel_pytree(setting.prior.width)[0], 1))
        return optax.chain(optax.adam(schedule, b1=0.8, b2=0.95), pace)

    @staticmethod
    def draw(data: _Data, setting: _Setting, key: jax.Array, steps: int) -> Array:
        return data.batches

    def terms(
        self, learned: jax.Array, state: PyTree, data: _Data, setting: _Setting, batch: Array
    ) -> tuple[Terms, PyTree]:
        """`learned` is one vector, because an optimiser of many small arrays is slow to compile."""
        params = data.constants | ravel_pytree(setting.start)[1](learned)
        domain, y, log_slope = data.domain[batch], data.y[batch], jnp.zeros(())
        if "power" in params:
            y, log_slope = box_cox(y, *power_and_reach(params, params["lowest"]))
        points = self.covariance.embed(params, data.x[batch], domain)
        matrix = self.covariance.between(params, *_one_sided(points))
        diagonal = self.covariance.noise(params, domain) * data.noise_scale[batch] + RELATIVE_JITTER * matrix.diagonal()

        def cost(counted: Array) -> jax.Array:
            masked = matrix * (counted[:, None] & counted) + jnp.diag(jnp.where(counted, diagonal, 1))
            weight = 0.25 if self.published else y.shape[1] / 2
            return gaussian_cost(masked, y * counted[:, None], weight) - jnp.sum(log_slope * counted[:, None])

        likelihood = cost(data.real) - (cost(data.real & (domain != TARGET)) if self.conditional else 0)
        terms: Terms = {"likelihood": data.likelihood_weight * likelihood}
        if not self.published:
            centre, width = (ravel_pytree(own)[0] for own in setting.prior)
            terms["prior"] = _prior_cost((learned - centre) / width)
        return terms, state


def _one_sided(points: PyTree) -> tuple[PyTree, PyTree]:
    """The points twice. A symmetric matrix's sides have equal gradients, so the first takes both, at half the cost."""

    def doubled(own: jax.Array) -> jax.Array:
        return 2 * own - jax.lax.stop_gradient(own) if jnp.issubdtype(own.dtype, jnp.floating) else own

    return jax.tree.map(doubled, points), jax.lax.stop_gradient(points)


def _prior_cost(distances: jax.Array) -> jax.Array:
    """Student's t, whose heavy tails give way when the data disagree strongly."""
    return (PRIOR_FREEDOM + 1) / 2 * jnp.log1p(distances**2 / PRIOR_FREEDOM).sum()


def random_batches(rows: Rows, rng: np.random.Generator, steps: int, size: int) -> np.ndarray:
    """Positions `(steps, rows)`: as many target rows as fit in half a batch, and fresh source rows."""
    pool = target_first_sample(rng, rows.in_target, POOL_ROWS)
    return np.stack([pool[target_first_sample(rng, rows.in_target[pool], size)] for _ in range(steps)])


def neighbour_batches(x: np.ndarray, rng: np.random.Generator, steps: int, neighbours: int = 16) -> np.ndarray:
    """Positions `(steps, rows)` in a few random neighbourhoods, which show both the noise and the broad trend."""
    if len(x) <= BATCH:
        return np.tile(np.arange(len(x)), (steps, 1))
    anchors = rng.integers(len(x), size=steps * (BATCH // neighbours))
    # The jitter picks at random among equal rows.
    squared = np.einsum("ij,ij->i", x, x) - 2 * x[anchors] @ x.T + 1e-9 * rng.random(len(x))
    nearest = np.argpartition(squared, neighbours, axis=1)[:, :neighbours].reshape(steps, -1)
    return np.stack([pd.unique(np.r_[own, rng.choice(len(x), BATCH, replace=False)])[:BATCH] for own in nearest])


def learn(
    objective: Evidence,
    rows: Rows,
    batches: np.ndarray,
    constants: Params,
    prior: Hyperprior,
    start: Params | None = None,
    rate: float = 0.15,
    likelihood_weight: float = 1.0,
    progress: bool = False,
) -> tuple[Params, History]:
    """The hyperparameters after one step per batch, from `start` or the prior's centre."""
    used, positions = np.unique(batches, return_inverse=True)
    steps, size = batches.shape
    padded_size = SMALL_BATCH if size <= SMALL_BATCH else -(-size // BATCH) * BATCH
    own = rows.take(pad_rows(used, bucket(len(used), SMALL_BATCH if size <= SMALL_BATCH else POOL_ROWS)))
    padded = pad_rows(pad_rows(positions.reshape(batches.shape).T, padded_size).T, max(steps, MAX_STEPS))
    is_real, weight = np.arange(padded_size) < size, np.asarray(likelihood_weight, float)
    data = _Data(own.x, own.y, own.domain, 1 / own.weight, padded, is_real, weight, constants)
    first = dict(sorted((prior.centre if start is None else start).items()))
    setting = _Setting(first, prior, np.asarray(rate), np.asarray(float(steps)))
    members = Members(np.concatenate([np.ravel(own) for own in first.values()])[None], ())
    trained = train(
        objective, members, data, stack_members([setting]), 0, Plan(1, steps, description="GP", progress=progress)
    )
    parts = np.split(trained.members.params[0], np.cumsum([np.size(own) for own in first.values()]))
    learned = {name: part.reshape(np.shape(first[name])) for name, part in zip(first, parts, strict=False)}
    return learned, trained.history
