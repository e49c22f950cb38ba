"""The loss terms that a method can name, each as a function of one training batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from scr_jax import losses
from shift_core.types import PyTree

WARM_UP_STEPS = 500
PENALTY_AFTER_WARM_UP = 100.0


class Outputs(NamedTuple):
    features: jax.Array
    predictions: jax.Array
    labels: jax.Array


class Batch(NamedTuple):
    """`other` holds the mixed rows, or the unlabelled target rows; `real` has as many."""

    real: Outputs
    other: Outputs
    domains: int
    step: jax.Array
    scale_free: bool

    @property
    def by_domain(self) -> Outputs:
        return Outputs(*(array.reshape(self.domains, -1, array.shape[-1]) for array in self.real))


Loss = Callable[[Batch, PyTree], tuple[jax.Array, PyTree]]


@dataclass(frozen=True)
class Term:
    """`loss` maps a batch and its memory to a value and the next memory.

    `weight` is a number, or the name of the recipe's field that holds it.
    """

    loss: Loss
    weight: float | str = 1.0
    needs: Literal["mixed", "domains", "target"] = "mixed"
    memory: Callable[[int], PyTree] = lambda domains: ()
    warms_up: bool = False
    replaces_mse: bool = False


def stateless(loss: Callable[[Batch], jax.Array]) -> Loss:
    return lambda batch, memory: (loss(batch), memory)


def on_each(loss: Callable[[jax.Array, jax.Array], jax.Array]) -> Loss:
    """A loss of `(features, labels)`, summed over the real and the mixed batch."""
    return stateless(
        lambda batch: loss(batch.real.features, batch.real.labels) + loss(batch.other.features, batch.other.labels)
    )


def between(loss: Callable[[jax.Array, jax.Array], jax.Array]) -> Loss:
    """A loss of the real features and the mixed or target features."""
    return stateless(lambda batch: loss(batch.real.features, batch.other.features))


def _l_std(batch: Batch) -> jax.Array:
    real, mixed = (losses.relational_std_loss(half.features, half.labels, batch.scale_free) for half in batch[:2])
    return real + mixed


def _l_svd(batch: Batch) -> jax.Array:
    return losses.spectral_alignment_loss(batch.real.features, batch.other.features, batch.scale_free)


def _rml(batch: Batch, threshold: jax.Array) -> tuple[jax.Array, jax.Array]:
    real, threshold = losses.rml_loss(batch.real.features, batch.real.labels, threshold)
    mixed, threshold = losses.rml_loss(batch.other.features, batch.other.labels, threshold)
    return real + mixed, threshold


def _rank_n_contrast(features: jax.Array, labels: jax.Array) -> jax.Array:
    """With two identical views of each row, as in the SCR authors' comparison."""
    return losses.rank_n_contrast_loss(jnp.tile(features, (2, 1)), jnp.tile(labels, (2, 1)))


def _irm(batch: Batch) -> jax.Array:
    weight = jnp.where(batch.step < WARM_UP_STEPS, 1.0, PENALTY_AFTER_WARM_UP)
    return weight * losses.irm_penalty(batch.by_domain.predictions, batch.by_domain.labels)


def _bottleneck(batch: Batch) -> jax.Array:
    weight = jnp.where(batch.step < WARM_UP_STEPS, 0.0, PENALTY_AFTER_WARM_UP)
    return weight * losses.feature_variance_loss(batch.by_domain.features)


def _group_dro(batch: Batch, log_weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    risks = jnp.mean((batch.by_domain.predictions - batch.by_domain.labels) ** 2, axis=(1, 2))
    return losses.group_dro_loss(risks, log_weights)


TERMS: dict[str, Term] = {
    "l_std": Term(stateless(_l_std), weight="alpha"),
    "l_svd": Term(stateless(_l_svd), weight="beta"),
    "nuclear": Term(between(losses.nuclear_alignment_loss), weight="beta"),
    "frobenius": Term(between(losses.frobenius_alignment_loss), weight="beta"),
    "rml": Term(_rml, memory=lambda domains: -jnp.ones(())),
    "ranksim": Term(on_each(losses.ranksim_loss)),
    "rank_n_contrast": Term(on_each(_rank_n_contrast)),
    "irm": Term(stateless(_irm), needs="domains", warms_up=True),
    "bottleneck": Term(stateless(_bottleneck), needs="domains", warms_up=True),
    "coral": Term(stateless(lambda batch: losses.coral_loss(batch.by_domain.features)), needs="domains"),
    "group_dro": Term(_group_dro, needs="domains", memory=jnp.zeros, replaces_mse=True),
    "target_svd": Term(stateless(_l_svd), weight="beta", needs="target"),
    "rsd": Term(between(losses.rsd_loss), weight=1e-3, needs="target"),
    "dare_gram": Term(between(losses.dare_gram_loss), needs="target"),
}
