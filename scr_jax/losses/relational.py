"""L_std: feature distances should be proportional to label distances."""

import jax
import jax.numpy as jnp

from scr_jax.losses.shapes import check_labelled
from shift_core.numerics import feature_distances, label_distances, safe_sqrt
from shift_core.types import Array

TIE = 1e-12
NEAR_TIE_SHARE = 0.1


def relational_std_loss(features: Array, labels: Array, scale_free: bool = False) -> jax.Array:
    """The standard deviation of ‖F_i − F_j‖ / ‖y_i − y_j‖ over the pairs whose labels differ.

    Args:
        features: `(rows, features)`.
        labels: `(rows,)` or `(rows, outputs)`.
        scale_free: Divide by the mean ratio and leave out near-ties. The published form falls when
            the features merely shrink, and near-ties dominate it.
    """
    check_labelled(features, labels)
    gaps = label_distances(labels)
    counted = gaps > (jnp.maximum(NEAR_TIE_SHARE * gaps.mean(), TIE) if scale_free else TIE)
    pairs = counted.sum()
    ratios = feature_distances(features) / jnp.where(counted, gaps, 1)
    mean = jnp.sum(ratios, where=counted) / jnp.maximum(pairs, 1)
    if scale_free:
        ratios, mean = ratios / jnp.where(pairs > 0, mean, 1), jnp.ones_like(mean)
    return safe_sqrt(jnp.sum((ratios - mean) ** 2, where=counted) / jnp.maximum(pairs - 1, 1))
