"""From the arguments of `fit` and `update` to rows, and the part of those that a model keeps."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shift_core.data.domains import TARGET, Domains
from shift_core.data.groups import declared_groups, dependent_groups, without_copies
from shift_core.data.inputs import InputEncoder
from shift_core.data.labels import LabelScaler, check_labels, check_same_order, check_weights
from shift_core.data.rows import Rows, nested_sample
from shift_core.data.suspect_labels import CODE, WILD, SuspectLabel, find_codes, find_wild
from shift_core.data.time_order import Order, domain_times, window_times
from shift_core.storage.schema import storable

MAX_KEPT_VALUES, MIN_KEPT_SOURCE_ROWS = 1_000_000, 32


@storable("training_data")
@dataclass(frozen=True)
class TrainingData:
    """Rows with what a split plan needs to know of them.

    `unknown` marks each row's gaps and unused words, `names` holds its declared group, and `mean_weight` is what the
    weights were divided by. The data `is_complete` unless source rows were left out to keep a model small.
    """

    rows: Rows
    order: Order
    unknown: np.ndarray
    names: np.ndarray | None
    mean_weight: float
    is_complete: bool = True

    @classmethod
    def of(
        cls, X: Any, rows: Rows, unknown: np.ndarray, encoder: InputEncoder, domains: Domains, groups: Any
    ) -> "TrainingData":
        """Work out which rows depend on each other and how they lie in time, unless the user holds rows out."""
        order: Order = None
        if not rows.validation.any():
            order, times = _find_order(X, rows, encoder, domains)
            rows = without_copies(rows._replace(time=times, group=dependent_groups(rows)))
        mean_weight = float(rows.weight[~np.isnan(rows.y).all(axis=1)].mean())
        return cls(rows._replace(weight=rows.weight / mean_weight), order, unknown, _names(groups), mean_weight)

    def followed_by(self, X: Any, new: Rows, encoder: InputEncoder, groups: Any) -> "TrainingData":
        """With further rows, which join the group of any earlier row that they name or repeat."""
        times = encoder.times(X) if self.order == "dates" else None
        new = new._replace(weight=new.weight / self.mean_weight, time=new.time if times is None else times)
        rows = self.rows._replace(validation=np.zeros_like(self.rows.validation)).followed_by(new)
        parts = (self.names, self.rows), (_names(groups), new)
        names = np.concatenate([np.full(len(own.y), None) if given is None else given for given, own in parts])
        rows = without_copies(
            rows._replace(group=dependent_groups(rows, declared_groups(names, len(names)), first_new=len(self.rows.y)))
        )
        order = None if self.order == "windows" else self.order
        return replace(self, rows=rows, order=order, unknown=np.r_[self.unknown, encoder.unknown(X)], names=names)

    def kept(self) -> "TrainingData":
        """Everything, or if that is large, the labels that are not settled and a sample of the other rows."""
        rows = self.rows
        if rows.x.size <= MAX_KEPT_VALUES:
            return self
        room = max(MAX_KEPT_VALUES // rows.x[0].size // 2, MIN_KEPT_SOURCE_ROWS)
        labelled = ~np.isnan(rows.y).all(axis=1)
        needed = labelled & ~rows.settled
        samples = [nested_sample(~needed & side, room) for side in (rows.in_target, ~rows.in_target)]
        chosen = np.sort(np.r_[np.flatnonzero(needed), *samples])
        names = None if self.names is None else self.names[chosen]
        is_complete = self.is_complete and bool(labelled[chosen].sum() == labelled.sum())
        return TrainingData(rows.take(chosen), self.order, self.unknown[chosen], names, self.mean_weight, is_complete)


def raw_rows(X: Any, y: Any, domain: np.ndarray, validation: Any, groups: Any, sample_weight: Any) -> Rows:
    """The checked arguments, with positions for inputs and labels in the user's units. A weight of 0 hides a label."""
    check_same_order(X, y=y, validation=validation, groups=groups, sample_weight=sample_weight)
    weight, labels = check_weights(sample_weight, len(X)), check_labels(y, len(X)).reshape(len(X), -1)
    held = np.zeros(len(X), bool) if validation is None else np.asarray(validation)
    if held.dtype != bool or held.shape != (len(X),):
        raise ValueError(f"validation must be a boolean mask of shape {(len(X),)}; got {held.dtype} {held.shape}.")
    rows = Rows.of(np.arange(len(X)), labels, domain, held & ~np.isnan(labels).all(axis=1))
    return rows._replace(group=declared_groups(groups, len(X)), weight=np.where(weight, weight, 1)).with_labels(
        weight > 0
    )


def screen_labels(
    rows: Rows, x: np.ndarray, unknown: np.ndarray, first_new: int = 0
) -> tuple[Rows, list[SuspectLabel]]:
    """Hide codes and wild values among the labels, in the user's units, from row `first_new` on."""
    y, suspects = rows.y.copy(), []
    is_judged = (np.arange(len(y)) >= first_new) & ~rows.validation
    for output, column in enumerate(y.T):
        for reason, find in ((CODE, find_codes), (WILD, partial(find_wild, x, unknown=unknown))):
            found = find(np.where(rows.validation, np.nan, column), rows.domain) & is_judged
            suspects += [
                SuspectLabel(int(row) - first_new, output, float(column[row]), reason) for row in np.flatnonzero(found)
            ]
            column[found] = np.nan
    return rows._replace(y=y), suspects


def new_target_rows(X: Any, y: Any, scaler: LabelScaler, groups: Any, sample_weight: Any) -> Rows:
    rows = raw_rows(X, y, np.full(len(X), TARGET), None, groups, sample_weight)
    if rows.y.shape[1] != len(scaler.scale):
        raise ValueError(f"y has {rows.y.shape[1]} outputs, but the model predicts {len(scaler.scale)}.")
    return rows


def _find_order(X: Any, rows: Rows, encoder: InputEncoder, domains: Domains) -> tuple[Order, np.ndarray]:
    if (times := encoder.times(X)) is not None:
        return "dates", times
    if (times := window_times(X)) is not None:
        return "windows", times
    if (times := domain_times(domains.sources, rows)) is not None:
        return "domains", times
    return None, rows.time


def _names(groups: Any) -> np.ndarray | None:
    if groups is None:
        return None
    codes, names = pd.factorize(np.asarray(groups, object))
    return np.array([*(str(name).removesuffix(".0") for name in names), None], object)[codes]
