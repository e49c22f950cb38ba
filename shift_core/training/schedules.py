"""The optimiser behind the default recipes."""

import jax
import jax.numpy as jnp
import optax

from shift_core.types import PyTree, Scalar

WARM_UP_SHARE = 0.05


def adamw_cosine(rate: Scalar, weight_decay: Scalar, steps: Scalar) -> optax.GradientTransformation:
    """AdamW with a warm-up and a cosine decay, which unlike optax's takes a traced number of steps."""

    def schedule(step: jax.Array) -> jax.Array:
        progress = jnp.minimum((step + 1) / (steps + 1), 1)
        return rate * jnp.minimum(progress / WARM_UP_SHARE, 1) * (1 + jnp.cos(jnp.pi * progress)) / 2

    def decayed(params: PyTree) -> PyTree:
        return {name: name.endswith("kernel") for name in params}

    return optax.adamw(schedule, b2=0.95, weight_decay=weight_decay, mask=decayed)
