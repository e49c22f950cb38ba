"""Transfer standards: samples that were measured in a source domain and in the target."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from shift_core.data.rows import Rows

# A group whose labels vary more than this, as a fraction of all labels' variance, is a subject and not a sample.
MAX_LABEL_VARIANCE = 0.1


def group_means(group: np.ndarray, weight: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """The matrix that averages each group's rows, and each row's position among the groups."""
    position = np.unique(group, return_inverse=True)[1]
    fractions = weight / np.bincount(position, weight)[position]
    return sparse.csr_array((fractions, (position, np.arange(len(group))))), position


class Standards(NamedTuple):
    """Positions of the standards' scans, and matrices `(standards, scans)` that average them on each side."""

    scans: np.ndarray
    in_source: sparse.csr_array
    in_target: sparse.csr_array

    @classmethod
    def find(cls, rows: Rows) -> "Standards | None":
        used = ~rows.validation
        shared = np.intersect1d(rows.group[used & rows.in_target], rows.group[used & ~rows.in_target])
        if not len(shared) or _labels_vary_within_groups(
            rows.take(np.flatnonzero(used & ~np.isnan(rows.y).any(axis=1) & ~rows.in_target))
        ):
            return None
        scans = np.flatnonzero(used & np.isin(rows.group, shared))
        sides = (~rows.in_target[scans], rows.in_target[scans])
        return cls(scans, *(group_means(rows.group[scans], rows.weight[scans] * side)[0] for side in sides))

    @property
    def size(self) -> int:
        return self.in_source.shape[0]

    def differences(self, scanned: np.ndarray) -> np.ndarray:
        """Target less source for each standard, from values for the rows at `scans`."""
        return (self.in_target - self.in_source) @ scanned


def _labels_vary_within_groups(rows: Rows) -> bool:
    if not len(rows.y):
        return False
    average, position = group_means(rows.group, rows.weight)
    within = np.sum((rows.y - (average @ rows.y)[position]) ** 2) / max(len(position) - average.shape[0], 1)
    return bool(within > MAX_LABEL_VARIANCE * rows.y.var(axis=0).sum())
