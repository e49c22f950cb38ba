"""Domain-generalisation penalties. Arrays have shape `(domains, rows, ...)`."""

import chex
import jax
import jax.numpy as jnp

from shift_core.numerics import exact_dot
from shift_core.types import Array


def irm_penalty(predictions: Array, labels: Array) -> jax.Array:
    """IRM (Arjovsky et al. 2019): the product of the loss's scale gradients on the even and odd rows."""
    chex.assert_rank(labels, {2, 3})
    chex.assert_equal_shape([predictions, labels])
    slopes = 2 * jnp.reshape(predictions * (predictions - labels), (*labels.shape[:2], -1))
    return jnp.mean(slopes[:, 0::2].mean(axis=(1, 2)) * slopes[:, 1::2].mean(axis=(1, 2)))


def feature_variance_loss(features: Array) -> jax.Array:
    """The information bottleneck of IB-IRM (Ahuja et al. 2021)."""
    chex.assert_rank(features, 3)
    return jnp.var(features, axis=1, ddof=1).mean()


def coral_loss(features: Array) -> jax.Array:
    """CORAL (Sun and Saenko 2016): gaps in feature means and covariances, averaged over domain pairs."""
    chex.assert_rank(features, 3)
    means = jnp.mean(features, axis=1)
    centred = features - means[:, None]
    covariances = exact_dot(centred.swapaxes(1, 2), centred) / (features.shape[1] - 1)
    # The mean squared gap over pairs is twice the sample variance, which needs no pairs.
    return 2 * (jnp.var(means, axis=0, ddof=1).mean() + jnp.var(covariances, axis=0, ddof=1).mean())


def group_dro_loss(risks: Array, log_weights: Array, rate: float = 0.01) -> tuple[jax.Array, jax.Array]:
    """GroupDRO (Sagawa et al. 2020): the reweighted sum of the domains' risks, and the next log weights."""
    chex.assert_rank(risks, 1)
    chex.assert_equal_shape([risks, log_weights])
    updated = jax.nn.log_softmax(log_weights + rate * jax.lax.stop_gradient(risks))
    return jnp.sum(jnp.exp(updated) * risks), updated
