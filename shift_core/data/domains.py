"""Domain labels as integer codes: the sources count from 0, and the target is `TARGET`."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shift_core.names import unknown_name
from shift_core.storage.schema import storable

TARGET = -1


@storable("domains")
@dataclass(frozen=True)
class Domains:
    """`targets` holds the target's name, or every negative label seen when no name was given."""

    sources: list[Any]
    targets: list[Any]

    @classmethod
    def fit(cls, sample_domain: Any, target_domain: Any, rows: int) -> "Domains":
        if sample_domain is None:
            if target_domain is not None:
                warnings.warn(f"target_domain={target_domain!r} has no effect without sample_domain.", stacklevel=3)
            return cls([], [])
        _, labels = _factorise(sample_domain, rows)
        if target_domain is None:
            targets = [label for label in labels if _is_negative(label)]
        elif _plain(target_domain) in labels:
            targets = [_plain(target_domain)]
        else:
            raise unknown_name("target domain", target_domain, labels)
        return cls([label for label in labels if label not in targets], targets)

    def encode(self, sample_domain: Any, rows: int) -> np.ndarray:
        """Without labels, rows belong to the target, or to the only domain there is."""
        unnamed = TARGET if self.targets or len(self.sources) > 1 else 0
        if sample_domain is None:
            return np.full(rows, unnamed)
        positions, labels = _factorise(sample_domain, rows)
        codes = {label: code for code, label in enumerate(self.sources)} | dict.fromkeys(self.targets, TARGET)
        for label in labels:
            if label not in codes and self.targets and not _is_negative(label):
                raise unknown_name("domain", label, codes)
        return np.array([codes.get(label, unnamed) for label in labels])[positions]


def _factorise(sample_domain: Any, rows: int) -> tuple[np.ndarray, list[Any]]:
    if isinstance(sample_domain, str):
        raise ValueError(f"sample_domain takes a label for each row, like table[{sample_domain!r}], not a name.")
    labels = np.asarray(sample_domain, dtype=None if hasattr(sample_domain, "dtype") else object)
    if labels.shape != (rows,):
        raise ValueError(f"sample_domain has shape {labels.shape}, but X has {rows} rows: expected ({rows},).")
    positions, distinct = pd.factorize(labels)
    if (positions < 0).any():
        raise ValueError(f"sample_domain has a gap at row {np.argmin(positions)}; every row needs a domain.")
    return positions, [_plain(label) for label in distinct]


def _plain(label: Any) -> Any:
    """The label as a value that JSON can hold."""
    if isinstance(label, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(label))
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, bool | int | float | str) else str(label)


def _is_negative(label: Any) -> bool:
    return isinstance(label, int | float) and label < 0 and label == int(label)
