"""Writes the current format version's schema and sample files: python -m tests.saved_models.make

Run it once, when the version goes up. Files of a released version are never rewritten.
"""

import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
import shutil
from pathlib import Path

import numpy as np

import dino
from scr_dino import ShiftRegressor
from scr_jax import SCRRegressor
from shift_core.storage.model_file import FORMAT_VERSION
from shift_core.storage.schema import CLASSES
from tests.problems import blobs, sales

_frame = sales(40)
_domain = np.repeat([1, -1], [30, 10])
_table = _frame.drop(columns=["price"]), _frame.price, _domain
_walk = np.cumsum(np.random.default_rng(0).normal(size=(40, 60)), axis=1) + np.arange(40)[:, None] * 5
_images = *blobs(40, side=8), _domain
_narrow = {"n_members": 1, "steps": 20}
CASES = {
    "blend": (ShiftRegressor(candidates=["dino", "ridge_residual", "trees_target"]), _table),
    "dino_paper": (dino.DINORegressor("paper", basis_size=4), _table),
    "dino_spectra": (dino.DINORegressor(basis_size=2, max_exact_rows=12), (_walk, _walk[:, 5], _domain)),
    "dino_images": (dino.DINORegressor(basis_size=2, image_side=2), _images),
    "dino_limit": (dino.DINOLimitRegressor(basis_size=4), _table),
    "dino_train": (dino.DINOTrainRegressor(**_narrow), _images),
    "atgp": (dino.ATGPRegressor(), _table),
    "tl_ntk": (dino.TLNTKRegressor(steps=20), _table),
    "scr": (SCRRegressor(**_narrow, settings={"candidates": ()}), _table),
    "scr_images": (SCRRegressor(**_narrow, settings={"candidates": (), "model_options": {"width": 8}}), _images),
    "scr_windows": (SCRRegressor(**_narrow), (_walk[:, :-1, None], _walk[:, -1], None)),
    "blend_years": (ShiftRegressor(), (_table[0], _table[1], 2001 + np.arange(40) % 4)),
    "blend_gaps": (ShiftRegressor(candidates=["ridge_residual"]), (_table[0], _frame[["price", "area"]], _domain)),
    "blend_images": (ShiftRegressor(candidates=["output_kernel"], image_weights=None), _images),
    "spectral": (dino.DINORegressor(), (_walk, _walk[:, 5], _domain)),
    "scr_spectra": (
        SCRRegressor(**_narrow, settings={"candidates": ()}),
        (_walk, np.where(_domain > 0, _walk[:, 5], np.nan), _domain),
    ),
}
SCHEMA = Path(__file__).parents[2] / "shift_core" / "storage" / "schema.json"
# The commands add these to whichever model they fit.
_FROM_COMMANDS = {"label_schema_", "domain_column_", "group_column_", "weight_column_"}


def current_schema():
    """Each kind of record, with the fields that its class would write."""
    for package in ("shift_core", "dino", "scr_jax", "scr_dino"):
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    return {kind: sorted(_fields(cls)) for kind, cls in sorted(CLASSES.items())}


def _fields(cls):
    if not hasattr(cls, "get_params"):
        return cls._fields if hasattr(cls, "_fields") else [field.name for field in dataclasses.fields(cls)]
    source = "".join(
        inspect.getsource(base)
        for base in cls.__mro__
        if not base.__module__.startswith(("sklearn", "abc", "builtins", "typing"))
    )
    fitted = {name for name in re.findall(r"\bself\.([a-z]\w*_)\b", source) if not hasattr(cls, name)}
    return {*inspect.signature(cls).parameters, *fitted, *_FROM_COMMANDS}


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    lines = (f"  {json.dumps(kind)}: {json.dumps(fields)}" for kind, fields in current_schema().items())
    SCHEMA.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    intervals = {}
    for name, (model, data) in CASES.items():
        model.set_params(random_state=0).fit(*data).save(folder / f"{name}.model")
        intervals[name] = np.array(model.predict_interval(data[0][:3])).tolist()
    (folder / "intervals.json").write_text(json.dumps(intervals) + "\n")
