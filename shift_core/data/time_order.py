"""Whether rows follow one another in time: by their dates, as overlapping windows, or through their domains."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from shift_core.data.domains import TARGET
from shift_core.data.rows import Rows, nested_sample
from shift_core.storage.schema import storable

Order = Literal["dates", "windows", "domains", None]

MIN_OVERLAP, MAX_PROBED_WINDOWS = 3, 256
MIN_ORDERED_DOMAINS = 3
YEARS = (1800, 2200)
PERMUTATIONS, SIGNIFICANCE = 999, 0.05
MAX_INSPECTED_ROWS, MAX_INSPECTED_COLUMNS = 5000, 64
# An unseen domain is taken to lie in the coming stretch of this length, relative to the sources' span.
HORIZON = 0.25


def window_times(X: Any) -> np.ndarray | None:
    """If the rows are overlapping windows or lags of series, their starts, such that rows under 1 apart overlap."""
    is_numeric = all(dtype.kind in "iuf" for dtype in (X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype]))
    if X.ndim > 3 or X.shape[1] <= MIN_OVERLAP or not is_numeric:
        return None
    steps = np.asarray(X) if X.ndim == 2 else X[:, :, 0]
    probed = np.arange(0, len(steps), 1 + len(steps) // MAX_PROBED_WINDOWS)
    later = np.lib.stride_tricks.sliding_window_view(steps[probed, 1:], MIN_OVERLAP, axis=1).swapaxes(1, 2)
    reappears = pd.Index(_opening(later).ravel()).isin(_opening(steps)).reshape(len(probed), -1).any(axis=1)
    if reappears.mean() < 0.5 or np.mean(_successors(steps, probed)[1] > 0) < 0.5:
        return None
    following, lead = _successors(steps, np.arange(len(steps)))
    start, free = np.full(len(steps), np.nan), 0.0
    for first in np.r_[np.setdiff1d(np.arange(len(steps)), following), np.arange(len(steps))].tolist():
        row, position = first, free
        while row >= 0 and np.isnan(start[row]):
            start[row], free = position, position + steps.shape[1]
            row, position = following[row], position + lead[row]
    return start / steps.shape[1]


def _successors(steps: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, the window that continues it soonest, or -1, and by how many steps it leads."""
    following, lead = np.full(len(rows), -1), np.zeros(len(rows), int)
    heads = pd.Series(np.arange(len(steps)), _opening(steps))
    heads = heads[~heads.index.duplicated(keep=False)]
    for offset in range(1, steps.shape[1] - MIN_OVERLAP + 1 if len(heads) else 0):
        waiting = np.flatnonzero(following < 0)
        found = heads.index.get_indexer(_opening(steps[rows[waiting], offset : offset + MIN_OVERLAP]))
        waiting, found = waiting[found >= 0], heads.to_numpy()[found[found >= 0]]
        overlaps = np.all(steps[rows[waiting], offset:] == steps[found, :-offset], axis=1) & (found != rows[waiting])
        following[waiting[overlaps]], lead[waiting[overlaps]] = found[overlaps], offset
    return following, lead


def _opening(steps: np.ndarray) -> np.ndarray:
    return steps[:, 0] + np.pi * steps[:, 1].astype(float) + np.e * steps[:, 2].astype(float)


def domain_times(sources: list[Any], rows: Rows) -> np.ndarray | None:
    """Each row's domain as a point in time, if the domains are years, dates, or numbers along which the data drift."""
    if len(sources) < MIN_ORDERED_DOMAINS:
        return None
    if all(isinstance(label, int | float) for label in sources):
        times = np.array(sources, float)
        if not (YEARS[0] <= times.min() <= times.max() <= YEARS[1] or _drifts(times, rows)):
            return None
    else:
        dates = pd.to_datetime(pd.Series(sources, dtype="string"), format="ISO8601", errors="coerce", utc=True)
        if dates.isna().any():
            return None
        times = (dates - dates.min()).dt.total_seconds().to_numpy()
    return np.where(rows.in_target, np.nan, times[rows.domain])


def _drifts(times: np.ndarray, rows: Rows) -> bool:
    """Von Neumann's test: neighbours in this order are more alike, in labels, residuals and inputs, than by chance."""
    seen = rows.take(nested_sample(rows.trainable & ~rows.in_target, MAX_INSPECTED_ROWS))
    seen = seen._replace(y=seen.y[:, :1])
    x = seen.x.reshape(len(seen.x), -1)
    x = np.c_[x[:, :: 1 + x.shape[1] // MAX_INSPECTED_COLUMNS], np.ones(len(x))].astype(float)
    residuals = seen.y - x @ np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ seen.y)
    blocks = [pd.DataFrame(part).groupby(times[seen.domain]).mean().to_numpy() for part in (seen.y, residuals, x)]
    means = np.hstack([block / max(np.sqrt(block.var(axis=0).sum()), 1e-12) for block in blocks])
    order = np.arange(len(means))
    orders = np.vstack([order, np.random.default_rng(0).permuted(np.tile(order, (PERMUTATIONS, 1)), axis=1)])
    roughness = np.array([np.sum(np.diff(means[own], axis=0) ** 2) for own in orders])
    return bool(np.mean(roughness <= roughness[0] * (1 + 1e-9)) <= SIGNIFICANCE)


@storable("timeline")
@dataclass(frozen=True)
class Timeline:
    """Ordered domains as one more standardised input, so that a model can follow their trend into the target."""

    sources: np.ndarray
    target: float

    @classmethod
    def find(cls, rows: Rows) -> "Timeline | None":
        """None unless each source is one point in time."""
        source = ~rows.in_target
        if not source.any() or np.isnan(rows.time[source]).any():
            return None
        times = np.zeros(rows.domain.max() + 1)
        times[rows.domain[source]] = rows.time[source]
        if len(np.unique(times)) < MIN_ORDERED_DOMAINS or np.any(times[rows.domain[source]] != rows.time[source]):
            return None
        return cls((times - times.mean()) / times.std(), 0.0).after(rows)

    def after(self, rows: Rows) -> "Timeline":
        """With the target in the middle of the stretch that follows the last labelled source."""
        last = self.sources[rows.domain[rows.trainable & ~rows.in_target]].max(initial=self.sources.min())
        step = np.median(np.diff(np.unique(self.sources)))
        return Timeline(self.sources, float(last + (step + max(step, HORIZON * np.ptp(self.sources))) / 2))

    def __call__(self, domain: np.ndarray) -> np.ndarray:
        return np.where(domain == TARGET, self.target, self.sources[domain])[:, None]
