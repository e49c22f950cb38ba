"""From format 2 to 3: estimators, their parts and their calibration."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from shift_core.storage.schema import Record

Fields = dict[str, Any]

_RENAMED = {
    "Spread": "noise_model",
    "Weights": "blend_weight",
    "Members": "members",
    "Linear": "blend.linear",
    "Network": "scr.network",
    "Persistence": "scr.persistence",
    "AdaptiveCovariance": "gp.adaptive_covariance",
    "PlainCovariance": "gp.plain_covariance",
    "PublishedCovariance": "gp.published_covariance",
    "TangentCovariance": "gp.tangent_covariance",
    "SpectrumComponents": "gp.spectrum_components",
    "Pooled": "gp.pooled_pixels",
    "ImageViews": "gp.image_features",
    "NetworkKernel": "gp.kernel",
    "FiniteNetwork": "dino_train.network",
    "Posterior": "gp.posterior",
}


def _renamed(fields: Fields, **names: str) -> Fields:
    return {names.get(name, name): value for name, value in fields.items()}


def _label_scaler(fields: Fields) -> Record:
    return Record("label_scaler", fields | {"bounds": np.outer([-np.inf, np.inf], np.ones(len(fields["scale"])))})


def _calibration(fields: Fields) -> Record:
    """Tabulate the symmetric multiplier: a conformal quantile of 100 or more scores, or else Student's t."""
    scores = fields["scores"]
    count, freedom = len(scores), len(scores) + 2
    # The multiplier jumps just after each of these coverages.
    jumps = np.arange(1, count + 1) / (count + 1)
    upper = special.ndtri((1 + np.r_[jumps + 1e-12, jumps + 1e-11]) / 2)
    grid = np.unique(np.r_[upper, np.linspace(1e-9, 6, 1201)])
    coverage = 2 * special.ndtr(grid) - 1
    rank = np.ceil((count + 1) * (coverage - 5e-12)).astype(int)
    errors = special.stdtrit(freedom, (1 + coverage) / 2)[:, None] * np.sqrt((np.sum(scores**2, axis=0) + 2) / freedom)
    if count:
        errors[rank > count] = np.maximum(errors[rank > count], scores[-1])
    if count >= 100:
        errors[rank <= count] = scores[rank[rank <= count] - 1]
    table = {"grid": np.r_[-grid[::-1], grid], "errors": np.r_[-errors[::-1], errors]}
    return Record("calibration", table | {"scale": np.ones(scores.shape[1]), "skew": 0.0, "max_skew": 0.0})


def _trees(fields: Fields) -> Record:
    return Record("blend.trees", _renamed(fields, share="to_output"))


def _label_map(fields: Fields) -> Record:
    if warp := fields["warp"]:
        fields["warp"] = np.clip(warp["power"], 0.05, 1), 0.05 + np.exp(warp["gap"]) - fields["lowest"]
    return Record("gp.label_map", fields)


def _features(fields: Fields) -> Record:
    return Record("gp.features", _renamed(fields, group="column") | {"corrected": len(fields["knots"]), "clip": 3.0})


def _support(fields: Fields) -> Record:
    fields["noise_scale"] = np.ones(len(fields["x"])) if fields.pop("noisy") else None
    if fields["covariance"].kind == "gp.adaptive_covariance":
        params = _renamed(fields["params"], group="column", group_scale="column_scale", unit="label_scale")
        # The additive part and the groups' common noise are switched off.
        off = dict.fromkeys(("slopes", "curves", "correlation", "target_correlation"), np.asarray(-1e3))
        empty = dict.fromkeys(("curved", "column_curve", "knots"), np.zeros(0))
        empty |= {"column_slope": params["column_scale"], "gaussian_slope": params["gaussian"]}
        others = {"bump_width": np.ones(()), "noise_floor": np.asarray(1e-6)}
        fields["params"] = params | off | empty | others | {"basis": _with_groups(params["basis"])}
        fields["x"] = _with_groups(fields["x"])
    return Record("gp.support", fields)


def _with_groups(x: np.ndarray) -> np.ndarray:
    return np.c_[x, np.arange(len(x)), np.ones(len(x))]


def _component(fields: Fields) -> Record:
    return Record("gp.component", _renamed(fields, weights="weight"))


def _estimator(kind: str, fields: Fields, **added: Any) -> Record:
    """The training rows were not kept, so such a model cannot check rows or be updated."""
    fields = _renamed(fields, experts_="components_", spread_="noise_") | added | {"by_output_": []}
    if "held_out_" in fields:
        count, scheme = len(fields.pop("held_out_").fields["rows"]), fields.get("validation_")
        fields = {"label_names_": None, "validation_": scheme} | fields
        fields |= {
            "reference_": None,
            "alignment_": None,
            "training_": None,
            "suspect_labels_": [],
            "independent_labels_": count,
        }
        fields["validation_note_"] = f"Held out {count:,} labels, without regard to rows that depend on each other."
    return Record(kind, fields)


def _baseline(fields: Fields) -> Record:
    pixels = Record("gp.pooled_pixels", {"side": 16 if fields["learner"] == "ridge" else 8})
    return _estimator("blend.baseline", fields, pixels_=pixels, clip_=5.0, timeline_=None)


def _blend(fields: Fields) -> Record:
    del fields["weights_"]
    return _estimator(
        "blend.model", fields, blend_weights_=dict(zip(fields["parts_"], fields.pop("shares_"), strict=True))
    )


REWRITES: dict[str, Callable[[Fields], Record]] = {old: partial(Record, new) for old, new in _RENAMED.items()} | {
    "LabelScaler": _label_scaler,
    "Calibration": _calibration,
    "Trees": _trees,
    "LabelMap": _label_map,
    "Views": _features,
    "Support": _support,
    "Expert": _component,
    "PlainRegressor": _baseline,
    "ShiftRegressor": _blend,
    "DINORegressor": partial(_estimator, "gp.dino", timeline_=None, spectral_=[]),
    "SCRRegressor": partial(_estimator, "scr.model", scores_=None, timeline_=None),
    "NNGPRegressor": partial(_estimator, "gp.nngp"),
    "NTKGPRegressor": partial(_estimator, "gp.ntkgp"),
    "ATGPRegressor": partial(_estimator, "gp.atgp"),
    "TLNTKRegressor": partial(_estimator, "gp.tl_ntk"),
    "DINOLimitRegressor": partial(_estimator, "gp.dino_limit"),
    "DINOTrainRegressor": partial(_estimator, "dino_train.model"),
}
