"""Distribution-informed neural networks, and the kernel methods that their paper compares with."""

from typing import TYPE_CHECKING

from shift_core.lazy import lazy_attributes

if TYPE_CHECKING:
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

_HOMES = {
    "stax": "dino._neural_tangents",
    "ATGPRegressor": "dino.estimators.baselines",
    "NNGPRegressor": "dino.estimators.baselines",
    "NTKGPRegressor": "dino.estimators.baselines",
    "DINORegressor": "dino.estimators.dino_init",
    "DINOTrainRegressor": "dino.estimators.dino_train",
    "DINOLimitRegressor": "dino.estimators.limit",
    "TLNTKRegressor": "dino.estimators.tl_ntk",
    "bound_terms": "dino.mmd",
    "empirical_mmd_ntk": "dino.mmd",
    "infinite_mmd_ntk": "dino.mmd",
}
__getattr__ = lazy_attributes(__name__, _HOMES)
