"""Optimisers by name. Their arguments may be traced, so members can differ in them."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import optax

from shift_core.training.schedules import adamw_cosine
from shift_core.types import Params, PyTree, Scalar

BACKBONE_RATE_SHARE = 0.1


def _adam(rate: Scalar, weight_decay: Scalar, steps: Scalar) -> optax.GradientTransformation:
    return optax.adamw(rate, weight_decay=weight_decay)


def _sgd(rate: Scalar, weight_decay: Scalar, steps: Scalar) -> optax.GradientTransformation:
    """The paper's MPI3D optimiser: Nesterov momentum, a slow decay, and a tenth of the rate for the backbone."""

    def in_backbone(params: Params) -> dict[str, bool]:
        return {name: name.startswith("backbone.") for name in params}

    return optax.chain(
        optax.add_decayed_weights(weight_decay),
        optax.sgd(lambda step: rate * (1 + 1e-4 * step) ** -0.75, momentum=0.9, nesterov=True),
        optax.masked(optax.scale(BACKBONE_RATE_SHARE), in_backbone),
    )


OPTIMISERS: dict[str, Callable[[Scalar, Scalar, Scalar], optax.GradientTransformation]] = {
    "adam": _adam,
    "adamw_cosine": adamw_cosine,
    "sgd": _sgd,
}


def restarting(inner: optax.GradientTransformation, at_step: int) -> optax.GradientTransformation:
    """Forget the moments once, when a penalty's weight jumps."""

    def update(gradient: PyTree, state: PyTree, params: PyTree = None) -> tuple[PyTree, PyTree]:
        step, moments = state
        moments = jax.tree.map(partial(jnp.where, step == at_step), inner.init(params), moments)
        updates, moments = inner.update(gradient, moments, params)
        return updates, (step + 1, moments)

    return optax.GradientTransformation(lambda params: (jnp.zeros((), int), inner.init(params)), update)
