"""Generated problems with a known answer, for checking, evaluating and explaining."""

import numpy as np
import pandas as pd

from shift_core.data.inputs import InputEncoder
from shift_core.data.rows import Rows
from shift_core.validation.reference import Reference
from tests.problems import Problem

RIDGE = {"candidates": ["ridge_pooled"], "random_state": 0}


def draw(rng, rows, in_target=True, change=0.0):
    """Only `a` and `c` matter in the source. The target adds an offset, and `change` times `b`."""
    x = pd.DataFrame(rng.normal(0.3 * in_target, 1, (rows, 5)), columns=list("abcde"))
    return x, (50 + 4 * x.a + 2 * x.c + in_target * (1 + change * x.b) + rng.normal(size=rows)).rename("y")


def linear(seed=0, change=0.0, labels=60):
    rng = np.random.default_rng(seed)
    x, y = (
        pd.concat(own, ignore_index=True)
        for own in zip(draw(rng, 300, False), draw(rng, labels, True, change), strict=True)
    )
    return Problem(x, y, np.repeat([1, -1], [300, labels]), *draw(rng, 300, True, change))


def spectra(rows, seed=0):
    """Peaks at 1200, 1500 and 1850 nm on a baseline, and their heights."""
    rng = np.random.default_rng(seed)
    wavelengths, heights = np.arange(1000, 2000, 10), rng.uniform(0.2, 1, (rows, 3))
    peaks = np.exp(-(((wavelengths - np.c_[[1200, 1500, 1850]]) / 60) ** 2))
    values = heights @ peaks + rng.normal(0.5, 0.05, (rows, 1)) + rng.normal(0, 0.001, (rows, len(wavelengths)))
    return pd.DataFrame(values, columns=wavelengths.astype(str)), heights


def reference_of(X, targets):
    """The reference and the encoder of rows of which the last `targets` are the target's."""
    encoder = InputEncoder.fit(X, "standard")
    domain = np.repeat([0, -1], [len(X) - targets, targets])
    rows = Rows.of(encoder.transform(X), np.zeros((len(X), 1)), domain)
    return Reference.fit(rows, encoder, encoder.unknown(X), np.random.default_rng(0)), encoder
