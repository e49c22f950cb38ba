"""Spectral Contrastive Regression and the methods that its paper compares with."""

from scr_jax.estimator import SCRRegressor

__all__ = ["SCRRegressor"]
