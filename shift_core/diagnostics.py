"""The questions that can be put to any fitted model: is this row ordinary, does the model still hold, and why?"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from shift_core.data.domains import Domains
from shift_core.data.groups import declared_groups, dependent_groups
from shift_core.data.inputs import InputEncoder, check_inputs
from shift_core.data.labels import check_labels, check_same_order
from shift_core.data.rows import Rows, sample_rows
from shift_core.names import unknown_name
from shift_core.validation.drift import MAX_ROWS_PER_SIDE, Difference, measure_difference
from shift_core.validation.evaluation import Outcomes, conclude, find_failures, find_suspects, score_outputs
from shift_core.validation.explanation import explain_rows
from shift_core.validation.features import as_features
from shift_core.validation.reference import Reference
from shift_core.validation.row_checks import find_reasons

ALL_DOMAINS = "all"


class Diagnostics(ABC):
    """`check`, `evaluate` and `explain`, which use a model only through its predictions."""

    encoder_: InputEncoder
    domains_: Domains
    reference_: Reference | None
    independent_labels_: int

    @abstractmethod
    def _encode(self, X: Any, sample_domain: Any) -> tuple[np.ndarray, np.ndarray]: ...

    @abstractmethod
    def _mean(self, x: np.ndarray, domain: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def predict(self, X: Any, sample_domain: Any = None) -> Any: ...

    @abstractmethod
    def predict_interval(self, X: Any, coverage: float = 0.9, sample_domain: Any = None) -> Any: ...

    def check(self, X: Any) -> pd.DataFrame:
        """Mark the rows that are unlike those in training. At most about 5% of ordinary rows are marked.

        Returns:
            A row per row of `X`, with its index: `unusual`, and the `reason`, which names the columns or bands.
        """
        x, _ = self._encode(X, None)
        reasons = find_reasons(self._reference("check"), self.encoder_, check_inputs(X), x)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({"unusual": list(map(bool, reasons)), "reason": reasons}, index)

    def evaluate(
        self, X: Any, y: Any = None, sample_domain: Any = None, *, groups: Any = None, coverage: float = 0.9
    ) -> pd.DataFrame:
        """Score a batch that the model has not seen, and say whether it has drifted and whether to recalibrate.

        Args:
            X: The batch's inputs.
            y: Its labels, with NaN where there are none. Without any, only drift is judged.
            sample_domain: One label per row, to score each domain as well as all together.
            groups: The subject or sample of each row. Only one row of each counts in the verdict. Copies and
                replicates are found without it.
            coverage: The level of the intervals that are scored.

        Returns:
            A row per output: `rmse`, `mae`, `bias` (predicted minus true), `sep`, `slope` (of true on predicted),
            `r2`, `rpd`, `coverage` and the number of labels `n`. With `sample_domain` the index is (domain, output),
            starting with "all". `attrs` holds the `verdict` in words, `recalibrate`, `drift`, `drifted_columns`, and
            `suspect_labels`, which count in the figures but not in the verdict.
        """
        return self._evaluate(X, y, sample_domain, groups, coverage)[0]

    def explain(self, X: Any, output: Any = None) -> pd.DataFrame:
        """Which inputs the predictions for these rows rest on, and which act differently in the target and the source.

        Args:
            X: Rows of the target. A table with fewer than 32 is filled up with training rows.
            output: The name or position of one output. By default all count equally.

        Returns:
            A row per column, range of bands, series or image region, in the inputs' order. `importance` is how much the
            prediction varies with it, as a fraction of the predictions' standard deviation. `shift` is the same for
            the target's prediction minus the source's, and NaN unless both had labels.
        """
        x, domain = self._encode(X, None)
        reference, outputs = self._reference("explain"), slice(None)
        if output is not None:
            names = self._output_names(None, self._mean(x[:1], domain[:1]).shape[1])
            if output not in [*names, *range(len(names))]:
                raise unknown_name("output", output, names)
            position = names.index(output) if output in names else output
            outputs = slice(position, position + 1)
        return explain_rows(
            lambda *rows: self._mean(*rows)[:, outputs],
            reference,
            self.encoder_,
            x,
            domain[0],
            np.random.default_rng(0),
        )

    def _evaluate(
        self, X: Any, y: Any, sample_domain: Any, groups: Any, coverage: float
    ) -> tuple[pd.DataFrame, Outcomes, Difference | None]:
        """The table, and what a report draws."""
        x, domain = self._encode(X, sample_domain)
        check_same_order(X, y=y, groups=groups)
        predictions = self.predict(X, sample_domain), *self.predict_interval(X, coverage, sample_domain)
        predicted, lower, upper = (part.reshape(len(x), -1) for part in predictions)
        names = self._output_names(y, predicted.shape[1])
        outcomes = Outcomes(_labels(y, names, len(x)), predicted, lower, upper)
        table = score_outputs(outcomes, names)
        if sample_domain is not None:
            codes, labels = pd.factorize(np.asarray(sample_domain, object))
            tables = [table, *(score_outputs(outcomes.take(codes == code), names) for code in range(len(labels)))]
            table = pd.concat(tables, keys=[ALL_DOMAINS, *labels], names=["domain"])

        # The verdict is about the domain that the model is for, if the batch has any of it.
        of_target = domain == self.domains_.encode(None, 1)[0]
        suspects, believed = find_suspects(outcomes), outcomes.y.copy()
        believed[[own.row for own in suspects], [own.output for own in suspects]] = np.nan
        rows = Rows.of(x, believed, domain)._replace(group=declared_groups(groups, len(x)))
        judged = _one_per_group(rows, of_target if of_target.any() else ~of_target)
        scores = score_outputs(outcomes._replace(y=believed).take(judged), names)
        failures = find_failures(scores, coverage, self.independent_labels_)
        difference = unusual = None
        if (reference := self.reference_) is not None:
            rng = np.random.default_rng(0)
            batch = as_features(x[sample_rows(rng, judged, MAX_ROWS_PER_SIDE)])
            difference = measure_difference(reference.baseline(of_target.any()), batch, reference.layout, rng)
            unusual = self.check(X).unusual.to_numpy()[judged]
        table.attrs = conclude(difference, unusual, failures, int(scores.n.min()), suspects)
        return table, outcomes, difference

    def _output_names(self, y: Any, outputs: int) -> list[Any]:
        """The names in training, or else those of `y`, or else positions."""
        given = list(y) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
        for names in (getattr(self, "label_names_", None), given):
            if names is not None and len(names) == outputs and None not in names:
                return list(names)
        return list(range(outputs))

    def _reference(self, method: str) -> Reference:
        if self.reference_ is None:
            raise ValueError(
                f"{method} needs a record of the training rows, which this model's file is too old to hold. "
                "Fit the model again."
            )
        return self.reference_


def _labels(y: Any, names: list[Any], rows: int) -> np.ndarray:
    """`(rows, outputs)`, with the columns of a frame matched by name."""
    if y is None or (len(y) == rows and np.all(np.asarray(pd.isna(y)))):
        return np.full((rows, len(names)), np.nan)
    if isinstance(y, pd.DataFrame) and set(names) <= set(y):
        y = y[names]
    labels = check_labels(y, rows).reshape(rows, -1)
    if labels.shape[1] != len(names):
        raise ValueError(f"y has {labels.shape[1]} outputs, but the model predicts {len(names)}: {names}.")
    return labels


def _one_per_group(rows: Rows, eligible: np.ndarray) -> np.ndarray:
    """A mask with the best-labelled eligible row of each group. Copies and replicates are found as in a fit."""
    group = dependent_groups(rows._replace(y=np.nan_to_num(rows.y)))
    order = np.flatnonzero(eligible)[np.argsort(np.isnan(rows.y[eligible]).sum(axis=1), kind="stable")]
    return np.isin(np.arange(len(group)), order[np.unique(group[order], return_index=True)[1]])
