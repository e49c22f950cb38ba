"""Learning a covariance's hyperparameters by marginal likelihood, on the shared training loop."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from dino.covariances.base import Covariance
from dino.linalg import gaussian_cost
from dino.warp import box_cox
from shift_core.data.domains import TARGET
from shift_core.data.rows import Rows, target_first_sample
from shift_core.training.loop import History, Members, Plan, Terms, stack_members, train
from shift_core.training.padding import bucket, pad_rows
from shift_core.types import Array, Params, PyTree

BATCH_ROWS = 256
STEPS = 40
PRIOR_FREEDOM = 4
RELATIVE_JITTER = 1e-9


class Start(NamedTuple):
    """One run: the prior of each learned number, which starts at its centre, and the run's own constants.

    `labels` are those of the training rows, with NaN for a row that this run leaves out.
    """

    centre: Params
    width: Params
    constants: Params
    labels: np.ndarray


class _Data(NamedTuple):
    x: Array
    domain: Array
    batches: Array
    real: Array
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

    def optimiser(self, start: Start) -> optax.GradientTransformation:
        if self.published:
            return optax.adam(0.1)
        # A narrow prior takes short steps.
        pace = optax.stateless(
            lambda updates, _: jax.tree.map(lambda u, w: u * jnp.minimum(2 * w, 1), updates, start.width)
        )
        return optax.chain(optax.adam(optax.cosine_decay_schedule(0.15, STEPS, 0.05), b1=0.8, b2=0.95), pace)

    @staticmethod
    def draw(data: _Data, start: Start, key: jax.Array, steps: int) -> Array:
        return data.batches

    def terms(self, learned: Params, state: PyTree, data: _Data, start: Start, batch: Array) -> tuple[Terms, PyTree]:
        params = data.constants | start.constants | learned
        domain, y = data.domain[batch], start.labels[batch]
        present = data.real & ~jnp.isnan(y[:, 0])
        y, log_slope = jnp.nan_to_num(y), jnp.zeros_like(y)
        if "power" in params:
            y, log_slope = box_cox(params, y, params["lowest"])
        points = self.covariance.embed(params, data.x[batch], domain)
        matrix = self.covariance.between(params, points, points)
        diagonal = self.covariance.noise(params, domain) + RELATIVE_JITTER * matrix.diagonal()

        def cost(counted: Array) -> jax.Array:
            masked = matrix * (counted[:, None] & counted) + jnp.diag(jnp.where(counted, diagonal, 1))
            weight = 0.25 if self.published else y.shape[1] / 2
            return gaussian_cost(masked, y * counted[:, None], weight) - jnp.sum(log_slope * counted[:, None])

        terms: Terms = {"likelihood": cost(present) - (cost(present & (domain != TARGET)) if self.conditional else 0)}
        if not self.published:
            terms["prior"] = sum(prior_cost(learned, start.centre, start.width).values(), jnp.zeros(()))
        return terms, state


@jax.jit
def prior_cost(learned: Params, centre: Params, width: Params) -> Params:
    """Student's t, whose heavy tails give way when the data disagree strongly."""
    squared = {name: ((value - centre[name]) / width[name]) ** 2 for name, value in learned.items()}
    return {name: (PRIOR_FREEDOM + 1) / 2 * jnp.log1p(own / PRIOR_FREEDOM).sum() for name, own in squared.items()}


def draw_batches(rows: Rows, rng: np.random.Generator, steps: int = STEPS, size: int = BATCH_ROWS) -> np.ndarray:
    """Positions `(steps, rows)`: as many target rows as fit in half a batch, and fresh source rows."""
    pool = target_first_sample(rng, rows.in_target, 2 * steps * size)
    return np.stack([pool[target_first_sample(rng, rows.in_target[pool], size)] for _ in range(steps)])


def learn(
    objective: Evidence, rows: Rows, batches: np.ndarray, constants: Params, starts: list[Start], progress: bool
) -> tuple[list[Params], History]:
    """Each start's hyperparameters after one step per batch."""
    data, stacked = _prepare(rows, batches, constants, starts)
    plan = Plan(1, len(batches), description="GP", progress=progress)
    trained = train(objective, Members(stacked.centre, ()), data, stacked, 0, plan)
    learned = trained.members.params
    return [
        {name: values[number, ...] for name, values in learned.items()} for number in range(len(starts))
    ], trained.history


def target_costs(
    covariance: Covariance, rows: Rows, batch: np.ndarray, constants: Params, starts: list[Start]
) -> np.ndarray:
    """Minus the log-likelihood of the target's labels given the source's, at each start's centre."""
    return np.array([_target_cost(covariance, *_prepare(rows, batch[None], constants, [start])) for start in starts])


@partial(jax.jit, static_argnums=0)
def _target_cost(covariance: Covariance, data: _Data, stacked: Start) -> Array:
    start = jax.tree.map(lambda array: array[0], stacked)
    return Evidence(covariance, conditional=True).terms(start.centre, (), data, start, data.batches[0])[0]["likelihood"]


def _prepare(rows: Rows, batches: np.ndarray, constants: Params, starts: list[Start]) -> tuple[_Data, Start]:
    """Only the rows that some batch uses go to the device, padded to one of a few sizes."""
    used, positions = np.unique(batches, return_inverse=True)
    width = batches.shape[1]
    padded_width = -(-width // 64) * 64
    used = pad_rows(used, bucket(len(used), 2048 if len(used) > padded_width else padded_width))
    padded = pad_rows(positions.reshape(batches.shape).T, padded_width).T
    data = _Data(rows.x[used], rows.domain[used], padded, np.arange(padded_width) < width, constants)
    return data, stack_members([start._replace(labels=start.labels[used]) for start in starts])


def start_from(
    prior: dict[str, tuple[float, float]], shapes: dict[str, int], constants: Params, labels: np.ndarray
) -> Start:
    """`shapes` gives the length of the entries that are vectors."""
    centre, width = (
        {name: np.full(shapes.get(name, ()), pair[k], float) for name, pair in prior.items()} for k in (0, 1)
    )
    return Start(centre, width, constants, labels)
