"""Distribution-informed neural networks, and the kernel methods that their paper compares with."""

from dino._neural_tangents import stax
from dino.estimators.dino_init import DINORegressor

__all__ = ["DINORegressor", "stax"]
