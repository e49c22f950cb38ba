"""Finding labels that cannot be measurements: codes for a missing value, and mistakes that nothing explains."""

from typing import NamedTuple

import numpy as np

from shift_core.data.domains import TARGET
from shift_core.storage.schema import storable

CODE, WILD = "a code for a missing value", "far from what the other rows predict"
# A label is wild if its residual is this many times the one that nine tenths of the residuals stay under.
WILD_RATIO, BULK = 8.0, 0.9
MIN_LABELS, MIN_DISTINCT_LABELS = 5, 10
MAX_FITTED_ROWS, MAX_COLUMNS, ROWS_PER_TERM = 4000, 96, 6
NEIGHBOURS, MAX_SUSPECTS = 3, 2000
REWEIGHTINGS = 6
RARE_ROWS = 20
MAX_LISTED = 3


@storable("suspect_label")
class SuspectLabel(NamedTuple):
    """A label that was set aside: its row's position, its output's, its value and why."""

    row: int
    output: int
    value: float
    reason: str


class SuspectLabelWarning(UserWarning):
    """Some labels were set aside; `suspect_labels_` lists them."""


def describe(suspects: list[SuspectLabel]) -> str:
    listed = "; ".join(f"{own.value:g} at row {own.row} is {own.reason}" for own in suspects[:MAX_LISTED])
    more = f"; suspect_labels_ lists all {len(suspects):,}" if len(suspects) > MAX_LISTED else ""
    return f"Labels were set aside, as if missing: {listed}{more}."


def find_codes(y: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """A mask of the labels `(n,)` that repeat one whole number far outside all the others, like -999."""
    codes = np.zeros(len(y), bool)
    # skada hides whole-number labels of the target as -1.
    hidden, others = y == -1, y[(y != -1) & ~np.isnan(y)]
    if hidden.any() and np.all(domain[hidden] == TARGET) and np.all(others % 1 == 0) and others.min(initial=0) >= 0:
        codes = hidden & (len(others) >= MIN_DISTINCT_LABELS)
    while len(values := np.unique(y[~np.isnan(y) & ~codes])) > MIN_DISTINCT_LABELS:
        ends = (values[0], values[1], values[1:]), (values[-1], values[-2], values[:-1])
        found = [end for end, nearest, rest in ends if _is_code(end, np.sum(y == end), abs(end - nearest), rest)]
        if not found:
            break
        codes |= np.isin(y, found)
    return codes


def _is_code(value: float, count: int, gap: float, others: np.ndarray) -> bool:
    """Zero is a value like any other. A lone negative value needs less of a gap to stand out."""
    spread = np.subtract(*np.quantile(others, [0.9, 0.1]))
    if value == 0 or value % 1 or (count < 2 and set(f"{abs(value):.0f}") != {"9"}):
        return False
    return bool(gap > (spread / 4 if value < 0 <= others[0] else max(2 * spread, np.ptp(others))))


def little_known(x: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """The rows that a model has an excuse to miss: those of a rare category, or with an unusual gap."""
    if x.ndim > 2:
        return np.zeros(len(x), bool)
    departs = x != np.median(x[:: 1 + len(x) // MAX_FITTED_ROWS], axis=0)
    is_rare = departs.sum(axis=0) <= min(RARE_ROWS, len(x) // 10)
    return departs[:, is_rare].any(axis=1) | unknown[:, unknown.mean(axis=0) < 0.5].any(axis=1)


def find_wild(x: np.ndarray, y: np.ndarray, domain: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """A mask of the labels `(n,)` that are mistakes. For a little-known row, a label must be extreme in itself too."""
    wild = _unexplained(x, y, domain)
    if wild.any() and (excused := little_known(x, unknown)).any():
        wild &= ~excused | _unexplained(np.empty((len(y), 0)), y, domain)
    return wild


def _unexplained(x: np.ndarray, y: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """A mask of the labels `(n,)` that neither a robust fit, nor a skewed scale, nor their neighbours explain."""
    wild, known = np.zeros(len(y), bool), np.flatnonzero(~np.isnan(y))
    if len(known) < MIN_LABELS:
        return wild
    x = x[known, :: 1 + x.shape[1] // MAX_COLUMNS] if x.ndim == 2 else np.empty((len(known), 0))
    y, in_target = y[known], domain[known] == TARGET
    design = _design(x)
    residuals = _robust_residuals(design, y, domain[known])
    # A fit this simple misses sharp bends, so its errors count only if they are large for the labels as a whole.
    suspects = stand_out(residuals, y, in_target) & (np.abs(residuals) > np.ptp(np.quantile(y, [1 - BULK, BULK])) / 2)
    if suspects.any() and np.any(y):
        # On a logarithmic scale, the largest values of a heavy tail are ordinary.
        knee = np.quantile(np.abs(y[y != 0]), BULK if y.min() < 0 < y.max() else 1 - BULK)
        compressed = np.arcsinh(y / knee)
        suspects &= stand_out(_robust_residuals(design, compressed, domain[known]), y, in_target, WILD_RATIO / 2)
    examined = np.flatnonzero(suspects)[: MAX_SUSPECTS * (x.shape[1] > 0)]
    for row in examined:
        distance = np.sum((x - x[row]) ** 2, axis=1)
        distance[((distance == 0) & (y == y[row])) | (in_target != in_target[row])] = np.inf
        nearby = np.median(y[np.argsort(distance, kind="stable")[:NEIGHBOURS]])
        suspects[row] = abs(y[row] - nearby) > abs(residuals[row]) / 2
    # Where neighbours vouch for most such labels, they are a regime, and the rest lie on its edge.
    alike = np.abs(y[examined, None] - y[examined]) < np.abs(residuals[examined, None]) / 2
    suspects[examined] &= 2 * (alike & suspects[examined]).sum(axis=1) > alike.sum(axis=1)
    wild[known[suspects]] = True
    return wild


def stand_out(residuals: np.ndarray, y: np.ndarray, in_target: np.ndarray, ratio: float = WILD_RATIO) -> np.ndarray:
    """Which residuals dwarf the bulk of all residuals, and that of their own side if it has a few."""
    size = np.abs(residuals)
    # Where most labels are one value, such as zero, the others are the ones that show the spread.
    telling = y != np.median(y) if np.mean(y == np.median(y)) > 0.5 else np.ones(len(y), bool)
    if telling.sum() < MIN_LABELS:
        return np.zeros(len(y), bool)
    limit = np.full(len(y), max(np.quantile(size[telling], BULK, method="lower"), 1e-3 * np.ptp(size), 1e-9))
    for side in (in_target, ~in_target):
        if np.sum(side & telling) > 1:
            limit[side] = np.maximum(limit[side], np.quantile(size[side & telling], BULK, method="lower"))
    return size > ratio * limit


def _design(x: np.ndarray) -> np.ndarray:
    """The columns with a bend in each, or as many of their principal components as the rows can support."""
    most = min(len(x), MAX_FITTED_ROWS) // ROWS_PER_TERM
    centred = x - x.mean(axis=0)
    if x.shape[1] > most:
        return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :most]
    return np.c_[centred, np.abs(centred)] if 2 * x.shape[1] <= min(most, MAX_COLUMNS) else centred


def _robust_residuals(design: np.ndarray, y: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """Reweighted least squares under a Cauchy loss, about each domain's median."""
    design, fitted = np.c_[design, np.ones(len(y))], np.s_[:: 1 + len(y) // MAX_FITTED_ROWS]
    sides = [side for side in (domain == TARGET, domain != TARGET) if side.sum() >= 3]
    trend = np.zeros(len(y))
    for _ in range(REWEIGHTINGS):
        level = np.full(len(y), np.median(y - trend))
        for side in sides:
            level[side] = np.median((y - trend)[side])
        residuals = y - trend - level
        scale = max(np.quantile(np.abs(residuals), 0.75), 1e-300)
        weighted = design[fitted].T / np.hypot(1, np.minimum(np.abs(residuals[fitted]), 1e9 * scale) / scale) ** 2
        normal = weighted @ design[fitted] + 1e-3 * np.eye(design.shape[1])
        trend = design @ np.linalg.solve(normal, weighted @ (y - level)[fitted])
    return residuals
