"""The encoded data that an estimator's own code works on."""

from typing import NamedTuple

import numpy as np

from shift_core.data.domains import TARGET
from shift_core.storage.schema import storable


def is_labelled(y: np.ndarray) -> np.ndarray:
    """A row is wholly known or wholly NaN, so its first output tells."""
    return ~np.isnan(y if y.ndim == 1 else y[:, 0])


@storable("rows")
class Rows(NamedTuple):
    """Every field has one entry per row.

    Attributes:
        x: Encoded inputs.
        y: Scaled labels `(n, outputs)`, NaN where unknown or hidden.
        domain: Domain codes.
        validation: The rows that select and calibrate, but never train.
        group: Rows that depend on each other have the same code.
        time: A row's place in time, or NaN.
        weight: Sample weights, 1 on average.
        settled: Source rows that no fold hides, so that what is learned from them serves every fold and update.
    """

    x: np.ndarray
    y: np.ndarray
    domain: np.ndarray
    validation: np.ndarray
    group: np.ndarray
    time: np.ndarray
    weight: np.ndarray
    settled: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, domain: np.ndarray, validation: np.ndarray | None = None) -> "Rows":
        """Independent rows of equal weight."""
        none, ones = np.zeros(len(y), bool), np.ones(len(y))
        return cls(
            x, y, domain, none if validation is None else validation, np.arange(len(y)), np.nan * ones, ones, none
        )

    @property
    def labelled(self) -> np.ndarray:
        return is_labelled(self.y)

    @property
    def in_target(self) -> np.ndarray:
        return self.domain == TARGET

    @property
    def trainable(self) -> np.ndarray:
        return self.labelled & ~self.validation

    def take(self, index: np.ndarray) -> "Rows":
        return Rows(*(field[index] for field in self))

    def with_labels(self, visible: np.ndarray) -> "Rows":
        """The same rows, with only the labels in this mask."""
        return self._replace(y=np.where(visible[:, None], self.y, np.nan))

    def followed_by(self, new: "Rows") -> "Rows":
        new = new._replace(group=new.group + self.group.max() + 1)
        return Rows(*map(np.concatenate, zip(self, new, strict=True)))


class Prediction(NamedTuple):
    """Mean and standard deviation of a new observation, each `(n, outputs)`."""

    mean: np.ndarray
    std: np.ndarray


def sample_rows(rng: np.random.Generator, mask: np.ndarray, most: int) -> np.ndarray:
    """Positions of up to `most` random rows among those in `mask`, in ascending order."""
    rows = np.flatnonzero(mask)
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def target_first_sample(rng: np.random.Generator, in_target: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` positions, sources before the target, which may take half of them or what is left over."""
    target = sample_rows(rng, in_target, max(most // 2, most - int(np.sum(~in_target))))
    return np.r_[sample_rows(rng, ~in_target, most - len(target)), target]


def nested_sample(mask: np.ndarray, most: int) -> np.ndarray:
    """A fixed choice of rows in which smaller samples lie within larger ones, so that methods check the same rows."""
    if mask.sum() <= most:
        return np.flatnonzero(mask)
    order = np.random.default_rng(0).permutation(len(mask))
    return np.sort(order[mask[order]][:most])


def positions_in(rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each of `wanted` stands in `rows`, which need not be sorted."""
    order = np.argsort(rows)
    return order[np.searchsorted(rows, wanted, sorter=order)]


def group_sizes(group: np.ndarray) -> np.ndarray:
    """For each row, the number of rows in its group."""
    _, code, sizes = np.unique(group, return_inverse=True, return_counts=True)
    return sizes[code]
