"""From format 1 to 2, which added the width of `wave_mlp`'s activation."""

from typing import Any

import numpy as np

from shift_core.storage.schema import Record


def _scr(fields: dict[str, Any]) -> Record:
    values = fields["values_"]
    if "backbone.wave_frequency" in values:
        values["backbone.mlp.activation.bend_width"] = np.zeros_like(values["backbone.wave_frequency"])
    return Record("SCRRegressor", fields)


REWRITES = {"SCRRegressor": _scr}
