"""Distribution-informed neural networks, and the kernel methods that their paper compares with."""

from dino._neural_tangents import stax
from dino.estimators.baselines import ATGPRegressor, NNGPRegressor, NTKGPRegressor
from dino.estimators.dino_init import DINORegressor
from dino.estimators.dino_train import DINOTrainRegressor
from dino.estimators.limit import DINOLimitRegressor
from dino.estimators.tl_ntk import TLNTKRegressor
from dino.mmd import bound_terms, empirical_mmd_ntk, infinite_mmd_ntk

__all__ = [
    "ATGPRegressor",
    "DINOLimitRegressor",
    "DINORegressor",
    "DINOTrainRegressor",
    "NNGPRegressor",
    "NTKGPRegressor",
    "TLNTKRegressor",
    "bound_terms",
    "empirical_mmd_ntk",
    "infinite_mmd_ntk",
    "stax",
]
