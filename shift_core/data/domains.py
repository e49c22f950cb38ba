"""Domain labels as integer codes: the sources count from 0, and the target is `TARGET`."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shift_core.names import plain_name, unknown_name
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
                warnings.warn(f"target_domain={target_domain!r} has no effect without sample_domain.", stacklevel=4)
            return cls([], [])
        spellings: dict[Any, Any] = {}
        for label in _factorise(sample_domain, rows)[1]:
            spellings.setdefault(_key(label), label.strip() if isinstance(label, str) else label)
        labels = list(spellings.values())
        if sum(isinstance(label, float) and not label.is_integer() for label in labels) > max(3, rows // 10):
            raise ValueError(
                f"sample_domain has {len(labels)} different values, most of them fractions. "
                "If these are weights, pass them by name: fit(X, y, sample_weight=...)."
            )
        if target_domain is None:
            targets = [label for label in labels if _is_negative(label)]
            if len(targets) > 1 or min(targets, default=0) < -len(labels):
                warnings.warn(
                    f"Negative labels mark the target, so domains {targets} are all taken as the target. "
                    "If they are measured values, name the target with target_domain, or pass them as text.",
                    stacklevel=4,
                )
        elif _key(_plain(target_domain)) in spellings:
            targets = [spellings[_key(_plain(target_domain))]]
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
        alike = {_key(label): code for label, code in codes.items()}
        for label in labels:
            if _key(label) not in alike and self.targets and not _is_negative(label):
                raise unknown_name("domain", label, codes)
        return np.array([codes.get(label, alike.get(_key(label), unnamed)) for label in labels])[positions]

    def with_target(self) -> "Domains":
        """Once rows of an unseen domain arrive, it is the target."""
        return self if self.targets else Domains(self.sources, [TARGET])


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


def _key(label: Any) -> Any:
    """Names that differ only in letter case or spacing mean one domain."""
    return plain_name(label) if isinstance(label, str) else label


def _is_negative(label: Any) -> bool:
    return isinstance(label, int | float) and label < 0 and label == int(label)
