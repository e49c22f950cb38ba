"""Regression metric loss (RML): feature distances should equal label distances."""

import jax
import jax.numpy as jnp

from scr_jax.losses.shapes import check_labelled
from shift_core.numerics import feature_distances, label_distances
from shift_core.types import Array, Scalar


def rml_loss(features: Array, labels: Array, threshold: Scalar = -1.0) -> tuple[jax.Array, jax.Array]:
    """The weighted error of the pairs above a running threshold, and the next threshold.

    A negative `threshold` starts it at this batch's mean error.
    """
    check_labelled(features, labels)
    gaps = label_distances(labels)
    weights = jnp.exp(-(gaps**2) / 2) + 0.2
    errors = weights * jnp.abs(feature_distances(features) - gaps)
    mean = jax.lax.stop_gradient(errors.mean())
    updated = jnp.where(threshold < 0, mean, 0.9 * threshold + 0.1 * mean)
    hard = errors > updated
    return jnp.sum(errors, where=hard) / (jnp.sum(weights, where=hard) + 1e-9), updated
