"""The split plan: which rows are held out, chosen once and the way that the model will be used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from shift_core.data.domains import TARGET
from shift_core.data.rows import Prediction, Rows, group_sizes, nested_sample
from shift_core.data.time_order import Order

Scheme = Literal["target labels", "domains", "later rows", "rows"]

MIN_TARGET_LABELS = 3
FOLDS, SHIFT_FOLDS = 5, 3
MAX_CHECKED_ROWS = 1200
# Forward folds test on what follows these fractions of the rows.
FORWARD_CUTS, MIN_FORWARD_ROWS = (0.4, 0.6, 0.8), 20
# A handful of rows outside one big domain can neither train nor validate.
MAX_DOMAIN_FRACTION = 0.95
# However large a held-out domain or period is, it says no more about the next one than this many rows.
ROWS_PER_DOMAIN = 20


class Fold(NamedTuple):
    """The positions that are predicted, and a mask of the labels that are hidden meanwhile, which includes theirs."""

    test: np.ndarray
    hidden: np.ndarray


@dataclass(frozen=True)
class SplitPlan:
    """No fold tests a row while it trains on one that depends on it. `rows` has no inputs."""

    scheme: Scheme
    folds: list[Fold]
    rows: Rows
    order: Order = None

    @classmethod
    def make(cls, rows: Rows, order: Order, rng: np.random.Generator) -> "SplitPlan":
        """Hold out target labels if there are a few, or else what lies ahead, or whole domains, or rows."""
        rows = rows._replace(x=rows.domain)
        if rows.validation.any():
            return cls("rows", [Fold(np.flatnonzero(rows.validation), rows.validation)], rows)
        target, source = rows.trainable & rows.in_target, rows.trainable & ~rows.in_target
        adapts = target.sum() >= MIN_TARGET_LABELS and len(np.unique(rows.group[target])) > 1
        pool = target if adapts or not source.any() else source
        scheme: Scheme = "target labels" if adapts else "rows"
        if order != "windows" and _lies_ahead(rows, pool, order):
            scheme, masks = "target labels" if adapts else "later rows", _forward_masks(rows, pool)
        elif not adapts and _has_several_domains(rows, pool):
            scheme, masks = "domains", _domain_masks(rows, pool)
        else:
            masks = _random_masks(rows, pool, FOLDS, order, rng)
        return cls(scheme, _folds(rows, pool, masks, scheme, order, rng), rows, order)

    @cached_property
    def checked(self) -> np.ndarray:
        """The tested positions, in ascending order. Held-out predictions come in this order."""
        return np.sort(np.concatenate([np.empty(0, int), *(fold.test for fold in self.folds)]))

    @property
    def is_given(self) -> bool:
        """The user chose the held-out rows, which the final model does not train on either."""
        return bool(self.rows.validation.any())

    @property
    def crosses_domains(self) -> bool:
        return self.scheme in ("domains", "later rows")

    @cached_property
    def fold_number(self) -> np.ndarray:
        """The fold of each checked row."""
        number = np.zeros(len(self.checked), int)
        for own, fold in enumerate(self.folds):
            number[np.searchsorted(self.checked, fold.test)] = own
        return number

    @cached_property
    def cluster(self) -> np.ndarray:
        """Checked rows whose errors go together have the same code: those of one group, domain or period."""
        if self.scheme == "later rows":
            return self.fold_number
        return self.rows.domain[self.checked] if self.scheme == "domains" else self._group

    @cached_property
    def _group(self) -> np.ndarray:
        """Windows that overlap count as one label."""
        return self.rows.time[self.checked].astype(int) if self.order == "windows" else self.rows.group[self.checked]

    @cached_property
    def evidence(self) -> np.ndarray:
        """How much each checked row counts, in independent labels."""
        own = 1 / group_sizes(self._group)
        if self.crosses_domains:
            _, code = np.unique(self.cluster, return_inverse=True)
            own *= np.minimum(1, ROWS_PER_DOMAIN / np.bincount(code, own))[code]
        weighted = own * self.rows.weight[self.checked]
        return weighted * own.sum() / max(weighted.sum(), 1e-300)

    @property
    def evidence_on_target(self) -> np.ndarray:
        """`evidence`, for choosing among models. Random source rows say as little about a target as any one domain."""
        stands_in = self.scheme == "rows" and self.rows.in_target.any() and not self.rows.in_target[self.checked].any()
        return self.evidence * (min(1, ROWS_PER_DOMAIN / max(self.evidence.sum(), 1)) if stands_in else 1)

    @property
    def independent_labels(self) -> int:
        return len(np.unique(self._group))

    def describe(self) -> str:
        """What was held out, and how many independent labels that makes."""
        if not self.folds:
            return "Nothing could be held out, so errors and intervals are the model's own guess."
        what = {
            "target labels": "target labels",
            "domains": f"labels of {len(np.unique(self.cluster))} whole domains",
            "later rows": "labels that come later in time than those trained on",
            "rows": "validation labels" if self.is_given else "random labels",
        }[self.scheme]
        together = "" if self.independent_labels == len(self.checked) else ", keeping dependent rows together"
        folds = "" if self.is_given else f" in {len(self.folds)} folds"
        return (
            f"Held out {len(self.checked):,} {what}{folds}{together}: {self.independent_labels:,} independent labels."
        )

    def rmse(self, mean: np.ndarray) -> np.ndarray:
        """Each output's weighted error, given held-out predictions."""
        weight = self.rows.weight[self.checked]
        squared = weight @ (mean - self.rows.y[self.checked]) ** 2
        return np.sqrt(squared / weight.sum()) if len(weight) else np.nan * squared

    def restricted(self, kept: np.ndarray) -> "SplitPlan":
        """Testing only those of the checked rows that are in this mask."""
        folds = [Fold(np.intersect1d(fold.test, self.checked[kept]), fold.hidden) for fold in self.folds]
        return replace(self, folds=[fold for fold in folds if len(fold.test)])

    def settle(self, rows: Rows) -> Rows:
        """Mark the source rows that no fold hides, if they are most of the labels."""
        spared = rows.trainable & ~rows.in_target & ~np.any([fold.hidden for fold in self.folds], axis=0)
        adapts = (rows.trainable & rows.in_target).any() and (self.scheme == "target labels" or self.is_given)
        return rows._replace(settled=spared & (adapts and 2 * spared.sum() >= rows.trainable.sum()))

    def refolded(self, count: int, rng: np.random.Generator) -> "SplitPlan":
        """The same labels in another number of random folds, for an ensemble whose members each take one."""
        if self.is_given or self.crosses_domains or not self.folds:
            return self
        pool = self.rows.trainable & (self.rows.in_target == self.rows.in_target[self.checked[0]])
        if self.order != "windows" and _lies_ahead(self.rows, pool, self.order):
            return self
        masks = _random_masks(self.rows, pool, count, self.order, rng)
        tested = np.isin(np.arange(len(pool)), self.checked)
        folds = [Fold(np.flatnonzero(mask & tested), _dependents(self.rows, mask, self.order)) for mask, _ in masks]
        return replace(self, folds=[fold for fold in folds if len(fold.test)])

    def for_selection(self, count: int, rng: np.random.Generator) -> "SplitPlan":
        """At most `count` folds for choosing a network's settings, which a few target labels could not do.

        Validation rows from the training domains say nothing about a shift, so whole domains take their place.
        """
        rows = self.rows
        if self.is_given and not np.isin(rows.domain[rows.validation], rows.domain[rows.trainable]).all():
            return self
        pooled = rows.with_labels(~rows.validation)._replace(validation=np.zeros_like(rows.validation))
        if self.is_given:
            shifted = SplitPlan.make(pooled, None, rng)
            return shifted if shifted.crosses_domains else self
        masks = _random_masks(pooled, pooled.trainable, SHIFT_FOLDS, self.order, rng)
        return SplitPlan(
            "rows", _folds(pooled, pooled.trainable, masks, "rows", self.order, rng)[:count], pooled, self.order
        )

    def predicted_domain(self, fold: Fold) -> np.ndarray:
        """A test row whose domain has no label left stands for an unseen one."""
        domain = self.rows.domain[fold.test]
        return np.where(np.isin(domain, self.rows.domain[self.rows.trainable & ~fold.hidden]), domain, TARGET)

    def collect(self, predict: Callable[[Fold], Prediction]) -> Prediction:
        """Each fold's predictions of its test rows, in the order of `checked`."""
        predictions = [predict(fold) for fold in self.folds]
        return Prediction(*(self.gather(self.folds, [own[part] for own in predictions]) for part in range(2)))

    def gather(self, folds: list[Fold], values: list[np.ndarray]) -> np.ndarray:
        """Values for the folds' test rows, in the order of `checked`, with NaN for any row that they leave out."""
        joined = np.full((len(self.checked), *(values[0] if values else self.rows.y).shape[1:]), np.nan)
        for fold, own in zip(folds, values, strict=True):
            joined[np.searchsorted(self.checked, fold.test)] = own
        return joined


# For each fold, the rows that it may test and those that it must hide.
_Masks = list[tuple[np.ndarray, np.ndarray]]


def random_folds(group: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold number for each row, the same within a group. There are fewer folds if there are few groups."""
    names, code = np.unique(group, return_inverse=True)
    return (rng.permutation(len(names)) % count)[code]


def stopping_masks(
    plan: SplitPlan, folds: list[Fold], members: int, parts: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """For each member of an ensemble, the labels that tell it when to stop, in place of training it.

    They are those that its fold hides. A member with no fold, or only a few target labels in it, also gets one of
    `parts` random parts of the source.
    """
    rows, masks = plan.rows, []
    source = rows.trainable & ~rows.in_target
    random = _random_masks(rows, source if source.any() else rows.trainable, parts, plan.order, rng)
    for member in range(members):
        mask = folds[member % len(folds)].hidden if folds else rows.validation
        if not folds or (plan.scheme == "target labels" and source.any()):
            wider = mask | _dependents(rows, random[member % len(random)][0], plan.order)
            mask = wider if (rows.trainable & ~wider).any() else mask
        masks.append(mask)
    return masks


def _random_masks(rows: Rows, pool: np.ndarray, count: int, order: Order, rng: np.random.Generator) -> _Masks:
    fold = np.full(len(pool), -1)
    if order == "windows":
        # Long runs lose the fewest rows to the overlap at their ends.
        fold[pool] = np.argsort(np.argsort(rows.time[pool], kind="stable")) * count // pool.sum()
    else:
        fold[pool] = random_folds(rows.group[pool], count, rng)
    return [(fold == number, fold == number) for number in range(fold.max() + 1)]


def _has_several_domains(rows: Rows, pool: np.ndarray) -> bool:
    return bool(group_sizes(rows.domain[pool]).max() <= MAX_DOMAIN_FRACTION * pool.sum())


def _domain_masks(rows: Rows, pool: np.ndarray) -> _Masks:
    from sklearn.model_selection import GroupKFold

    positions, domain = np.flatnonzero(pool), rows.domain[pool]
    splits = GroupKFold(min(SHIFT_FOLDS, len(np.unique(domain)))).split(positions, groups=domain)
    masks = [np.isin(np.arange(len(pool)), positions[test]) for _, test in splits]
    return [(mask, mask) for mask in masks]


def _lies_ahead(rows: Rows, pool: np.ndarray, order: Order) -> bool:
    """Unlabelled target rows tell where the target is in time. Without any, it comes after the sources."""
    times = rows.time[pool & ~np.isnan(rows.time)]
    if len(times) < MIN_FORWARD_ROWS or len(np.unique(times)) < len(FORWARD_CUTS):
        return False
    waiting = rows.time[rows.in_target & ~rows.labelled & ~np.isnan(rows.time)]
    if len(waiting):
        return bool(np.median(waiting) > np.quantile(times, 0.95))
    if rows.in_target[pool].any():
        return False
    # Domains that run side by side, like sites, make the unseen domain the harder step.
    within = sum(np.sum(own) * np.var(rows.time[own]) for own in _by_domain(rows, pool & ~np.isnan(rows.time)))
    return order == "domains" or not _has_several_domains(rows, pool) or within < 0.5 * len(times) * np.var(times)


def _by_domain(rows: Rows, mask: np.ndarray) -> list[np.ndarray]:
    return [mask & (rows.domain == code) for code in np.unique(rows.domain[mask])]


def _forward_masks(rows: Rows, pool: np.ndarray) -> _Masks:
    times = rows.time[pool & ~np.isnan(rows.time)]
    cuts = np.quantile(times, FORWARD_CUTS, method="higher")
    cuts = np.unique(np.maximum(cuts, np.unique(times)[1]))
    later = [pool & (rows.time >= cut) for cut in (*cuts, np.inf)]
    return [(hidden & ~following, hidden) for hidden, following in pairwise(later)]


def _folds(
    rows: Rows, pool: np.ndarray, masks: _Masks, scheme: Scheme, order: Order, rng: np.random.Generator
) -> list[Fold]:
    testable = np.any([test for test, _ in masks], axis=0)
    is_random = all(test is hidden for test, hidden in masks) and scheme != "domains"
    if is_random:
        # Whole folds, so that large data needs fewer refits.
        masks = masks[: max(2, -(-MAX_CHECKED_ROWS * len(masks) // max(testable.sum(), 1)))]
        testable = np.any([test for test, _ in masks], axis=0)
    sampled = np.isin(np.arange(len(pool)), nested_sample(testable, MAX_CHECKED_ROWS))
    # One or two target labels cannot be judged, and must not correct a source that stands in for the target.
    unjudged = rows.in_target & ~pool & (scheme != "target labels")
    turn, folds = random_folds(rows.group, len(masks), rng), []
    for number, (test, hidden) in enumerate(masks):
        if not is_random:
            # Groups that run through all domains or periods take turns, or hiding them would leave nothing.
            test = test & ((turn == number) | ~np.isin(rows.group, rows.group[pool & ~hidden]))
        hidden = hidden | unjudged | _dependents(rows, test, order)
        if (test & sampled).any() and (rows.trainable & ~hidden).any():
            folds.append(Fold(np.flatnonzero(test & sampled), hidden))
    return folds


def _dependents(rows: Rows, test: np.ndarray, order: Order) -> np.ndarray:
    """The rows in `test`, and all that share a group or part of a window with one."""
    dependent = np.isin(rows.group, rows.group[test])
    if order == "windows" and test.any():
        starts = np.sort(rows.time[test])
        dependent |= np.searchsorted(starts, rows.time - 1, "right") < np.searchsorted(starts, rows.time + 1, "left")
    return dependent
