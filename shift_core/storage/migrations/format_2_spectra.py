"""From format 2 to 3: a spectrum holds its pretreatments."""

import math
from typing import Any

import numpy as np

from shift_core.storage.schema import Record


def _spectrum(fields: dict[str, Any]) -> Record:
    bands = fields["stop"] - fields["start"]
    reach = max(2, round(0.01 * bands))
    chosen = {
        "raw": (False, np.ones(1)),
        "snv raw": (True, np.ones(1)),
        "snv slope": (True, np.arange(-reach, reach + 1.0)),
    }
    pretreatments = {
        name: Record("spectrum.pretreatment", {"snv": snv, "taps": taps, "bin_width": math.ceil(bands / 384)})
        for name, (snv, taps) in chosen.items()
    }
    return Record("spectrum", fields | {"pretreatments": pretreatments})


REWRITES = {"Spectrum": _spectrum}
