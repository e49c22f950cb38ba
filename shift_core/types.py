"""Type aliases."""

from typing import Any, TypeAlias

import jax
import numpy as np

Array: TypeAlias = jax.Array | np.ndarray
Scalar: TypeAlias = Array | float
PyTree: TypeAlias = Any
Params: TypeAlias = dict[str, Any]
