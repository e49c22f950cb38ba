"""Which rows are unlike anything in training, and why."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from shift_core.data.inputs import InputEncoder
from shift_core.data.tables import Table
from shift_core.validation.features import FeatureLayout, as_features
from shift_core.validation.reference import Reference, Scores

MAX_COLUMNS_NAMED = 3
# A constant may differ by this fraction of itself, as it does in single precision.
ROUNDING = 1e-6


def find_reasons(reference: Reference, encoder: InputEncoder, X: Table, x: np.ndarray) -> list[str]:
    """For each row of `X`, which is `x` once encoded, why it is unusual, or "" if it is not."""
    gaps, unseen = encoder.table.unknown(X) if encoder.table else np.zeros((2, len(x), 0), bool)
    features = _with_constants(reference.layout, encoder, X, as_features(x))
    over = np.column_stack(reference.envelope.scores(features, gaps | unseen)) > reference.limits
    reasons = [""] * len(x)
    for row in np.flatnonzero(over.any(axis=1)):
        failed = Scores(*over[row])
        found = _unknown_cells(reference, gaps[row], unseen[row]) if failed.rarest_gap or failed.gap_count else []
        reasons[row] = "; ".join(found + _unusual_values(reference, encoder, features[[row]], failed))
    return reasons


def _with_constants(layout: FeatureLayout, encoder: InputEncoder, X: Table, features: np.ndarray) -> np.ndarray:
    """Encoding hides a change in a column that was constant in training. This puts it back, in the column's units."""
    if encoder.table is None:
        return features
    had_values = ~np.isin(layout.origin[layout.single], encoder.table.schema.positions("empty"))
    constant = np.setdiff1d(layout.single[had_values & (encoder.gain[layout.single] == 0)], layout.dates)
    if len(constant):
        change = encoder.table.transform(X)[:, constant] - encoder.centre[constant]
        features = features.copy()
        features[:, constant] = change * (np.abs(change) > ROUNDING * np.abs(encoder.centre[constant]))
    return features


def _unknown_cells(reference: Reference, gaps: np.ndarray, unseen: np.ndarray) -> list[str]:
    """The columns in which this was rarest in training come first."""
    columns, names = np.flatnonzero(gaps | unseen), reference.layout.names
    return _first_few(
        columns[np.argsort(-reference.envelope.surprise[columns], kind="stable")],
        lambda column: f"{names[column]!r} {'is empty' if gaps[column] else 'has a rare or unseen category'}",
        "empty or unseen",
    )


def _unusual_values(reference: Reference, encoder: InputEncoder, row: np.ndarray, failed: Scores) -> list[str]:
    envelope, layout = reference.envelope, reference.layout
    coordinates, residual = envelope.coordinates(row)
    excess = envelope.outside(coordinates)[0] - Scores(*reference.limits).outside
    single, joint = np.split(excess, [len(layout.single)])
    marked = np.flatnonzero((single > 0) | (failed.changed_constants & envelope.changed_constants(coordinates)[0]))
    found = _first_few(
        marked[np.argsort(-single[marked], kind="stable")],
        lambda k: _out_of_range(
            layout, encoder, layout.single[k], coordinates[0, k], envelope.low[k], envelope.high[k]
        ),
        "out of range",
    )
    if not (failed.residual or (joint > 0).any()):
        return found
    if not layout.has_spectrum:
        subject = (
            "its pattern is unlike those" if encoder.table is None else f"{layout.span(0, -1)!r} is unlike the pictures"
        )
        return [*found, f"{subject} in training"]
    if (joint > 0).any():
        return [*found, f"bands {layout.span(0, -1)} are beyond the range of the training spectra"]
    return [*found, f"bands {layout.span(*_worst_run(residual[0]))} are not explained by the training spectra"]


def _out_of_range(
    layout: FeatureLayout, encoder: InputEncoder, feature: int, value: float, low: float, high: float
) -> str:
    name = layout.names[layout.origin[feature]]
    if encoder.table is None:
        return f"the {name} is far {'above' if value > high else 'below'} the usual range"
    spread = encoder.spread[feature] or 1.0
    values = np.array([value, low, high]) * spread + encoder.centre[feature]
    if feature in layout.dates:
        shown = np.floor(values + ROUNDING).astype(int).astype("datetime64[D]").astype(str).tolist()
    else:
        # Undoing the scaling leaves a rounding error where there was a zero.
        shown = [f"{own:.5g}" for own in np.where(np.abs(values) < 1e-12 * spread, 0, values)]
    usual = (
        f"but was always {shown[1]} in training"
        if low == high
        else f"outside the usual range of {shown[1]} to {shown[2]}"
    )
    return f"{name!r} is {shown[0]}, {usual}"


def _first_few(columns: np.ndarray, describe: Callable[[int], str], state: str) -> list[str]:
    rest = len(columns) - MAX_COLUMNS_NAMED
    return [*map(describe, columns[:MAX_COLUMNS_NAMED]), *[f"{rest} more {state}"] * (rest > 0)]


def _worst_run(residual: np.ndarray) -> np.ndarray:
    """The first and last of the bands around the largest residual."""
    size = ndimage.uniform_filter1d(np.abs(residual), 5)
    runs, _ = ndimage.label(size >= size.max() / 2)
    return np.flatnonzero(runs == runs[size.argmax()])[[0, -1]]
