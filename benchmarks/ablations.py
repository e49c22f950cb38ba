"""The default estimators with one part added or left out, for any scorer that takes `module:Class`."""

from functools import partial

from dino import DINORegressor
from scr_jax import SCRRegressor

erm = partial(SCRRegressor, method="erm")
c_mixup = partial(SCRRegressor, method="ft")
c_mixup_and_l_std = partial(SCRRegressor, method="ft+l_std")
c_mixup_and_l_svd = partial(SCRRegressor, method="ft+l_svd")
without_k_p = partial(DINORegressor, distribution_kernel=False)
