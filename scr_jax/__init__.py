"""Spectral Contrastive Regression and the methods that its paper compares with."""

from scr_jax.estimator import SCRRegressor
from scr_jax.optimisers import OPTIMISERS
from scr_jax.terms import TERMS
from shift_core.training.compiled import watch

watch(TERMS)
watch(OPTIMISERS)

__all__ = ["SCRRegressor"]
