"""Losses as pure functions of arrays. They work under `jit`, `vmap` and `grad`."""

from scr_jax.losses.invariance import coral_loss, feature_variance_loss, group_dro_loss, irm_penalty
from scr_jax.losses.metric import rml_loss
from scr_jax.losses.ranking import rank_n_contrast_loss, ranksim_loss
from scr_jax.losses.relational import relational_std_loss
from scr_jax.losses.spectral import (
    frobenius_alignment_loss,
    nuclear_alignment_loss,
    spectral_alignment_loss,
    spectral_norm,
)
from scr_jax.losses.subspace import dare_gram_loss, rsd_loss

__all__ = [
    "coral_loss",
    "dare_gram_loss",
    "feature_variance_loss",
    "frobenius_alignment_loss",
    "group_dro_loss",
    "irm_penalty",
    "nuclear_alignment_loss",
    "rank_n_contrast_loss",
    "ranksim_loss",
    "relational_std_loss",
    "rml_loss",
    "rsd_loss",
    "spectral_alignment_loss",
    "spectral_norm",
]
