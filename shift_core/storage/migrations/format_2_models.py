"""From format 2 to 3: estimators, their parts and their calibration."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shift_core.storage.schema import Record

_RENAMED = {
    "Calibration": "calibration",
    "Spread": "noise_model",
    "LabelScaler": "label_scaler",
    "Prediction": "prediction",
    "HeldOut": "held_out",
    "Spectrum": "spectrum",
    "Weights": "blend_weight",
    "Members": "members",
    "Linear": "blend.linear",
    "Trees": "blend.trees",
    "PlainRegressor": "blend.baseline",
    "ShiftRegressor": "blend.model",
    "SCRRegressor": "scr.model",
    "Network": "scr.network",
    "Persistence": "scr.persistence",
    "AdaptiveCovariance": "gp.adaptive_covariance",
    "PlainCovariance": "gp.plain_covariance",
    "PublishedCovariance": "gp.published_covariance",
    "TangentCovariance": "gp.tangent_covariance",
    "NNGPRegressor": "gp.nngp",
    "NTKGPRegressor": "gp.ntkgp",
    "ATGPRegressor": "gp.atgp",
    "DINORegressor": "gp.dino",
    "DINOTrainRegressor": "dino_train.model",
    "DINOLimitRegressor": "gp.dino_limit",
    "TLNTKRegressor": "gp.tl_ntk",
    "Expert": "gp.component",
    "SpectrumComponents": "gp.spectrum_components",
    "Pooled": "gp.pooled_pixels",
    "ImageViews": "gp.image_features",
    "Views": "gp.features",
    "NetworkKernel": "gp.kernel",
    "FiniteNetwork": "dino_train.network",
    "Support": "gp.support",
    "Posterior": "gp.posterior",
    "LabelMap": "gp.label_map",
}


def _support(fields: dict[str, Any]) -> Record:
    fields["noise_scale"] = np.ones(len(fields["x"])) if fields.pop("noisy") else None
    return Record("gp.support", fields)


REWRITES: dict[str, Callable[[dict[str, Any]], Record]] = {old: partial(Record, new) for old, new in _RENAMED.items()}
REWRITES["Support"] = _support
