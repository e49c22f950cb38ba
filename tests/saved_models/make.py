"""Writes the current format version's sample files: python -m tests.saved_models.make

Run it once, when the version goes up. Files of a released version are never rewritten.
"""

import json
from pathlib import Path

import numpy as np

import dino
from scr_dino import ShiftRegressor
from scr_jax import SCRRegressor
from shift_core.storage.model_file import FORMAT_VERSION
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
}

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    folder.mkdir()
    intervals = {}
    for name, (model, data) in CASES.items():
        model.set_params(random_state=0).fit(*data).save(folder / f"{name}.model")
        intervals[name] = np.array(model.predict_interval(data[0][:3])).tolist()
    (folder / "intervals.json").write_text(json.dumps(intervals) + "\n")
