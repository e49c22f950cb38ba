"""Tables of mean ± s.d. over seeds, beside the published figures."""

import json
from importlib import resources

import numpy as np
import pandas as pd

from experiments.records import Record
from shift_core.names import unknown_name
from shift_core.validation.metrics import METRICS

AVERAGE = "average"
_LATEX = str.maketrans({"±": r"$\pm$", ">": r"$\to$", **{symbol: f"\\{symbol}" for symbol in "_%&#${}"}})


def check_metrics(metrics: list[str]) -> None:
    for metric in metrics:
        if metric.removeprefix("worst_") not in METRICS:
            raise unknown_name("metric", metric, [*METRICS, *(f"worst_{name}" for name in METRICS)])


def published(dataset: str) -> dict[str, dict[str, float]]:
    """Each metric's published figure per method, averaged over tasks as in the papers."""
    return json.loads(resources.files("experiments").joinpath("published.json").read_text()).get(dataset, {})


def summarise(records: list[Record], metrics: list[str]) -> pd.DataFrame:
    """One data set's records as a row per method and settings. Several tasks get a column each and an average."""
    frame = pd.DataFrame(records).drop_duplicates(["method", "settings_id", "task", "seed"], keep="last")
    tasks, references = list(frame["task"].unique()), published(records[0]["dataset"])
    variants = frame.groupby("method")["settings_id"].nunique()
    rows = []
    for (method, settings_id), own in frame.groupby(["method", "settings_id"], sort=False):
        row = {
            "method": f"{method} [{settings_id}]" if variants[method] > 1 else method,
            "seeds": str(own["seed"].nunique()),
        }
        for metric in metrics:
            scores = own.assign(score=[values.get(metric) for values in own["metrics"]]).astype({"score": float})
            by_task = scores.pivot(index="seed", columns="task", values="score").reindex(columns=tasks)
            prefix = f"{metric} " if len(metrics) > 1 else ""
            if len(tasks) > 1:
                row |= {prefix + task: _cell(by_task[task]) for task in tasks}
            row[f"{metric} {AVERAGE}" if len(tasks) > 1 else metric] = _cell(by_task.mean(axis=1, skipna=False))
            if metric in references:
                row[f"published {metric}"] = str(references[metric].get(_published_name(method), ""))
        diverged = sum(not values for values in own["metrics"])
        rows.append(row | ({"diverged": str(diverged)} if diverged else {}))
    return pd.DataFrame(rows).fillna("")


def as_markdown(table: pd.DataFrame) -> str:
    from tabulate import tabulate

    return tabulate(table, "keys", "github", showindex=False, disable_numparse=True)


def as_latex(table: pd.DataFrame) -> str:
    return table.map(_latex).rename(columns=_latex).to_latex(index=False)


def _latex(text: str) -> str:
    return text.translate(_LATEX)


def _published_name(label: str) -> str:
    """The default recipe has no published counterpart."""
    return label.partition(":")[0] if ":default" not in label else label


def _cell(scores: pd.Series) -> str:
    known = scores.dropna()
    if known.empty:
        return "–"
    spread = f" ± {_digits(known.std(), 2)}" if np.ptp(known) > 1e-9 * known.abs().max() else ""
    partial = f" ({len(known)} of {len(scores)})" if len(known) < len(scores) else ""
    return f"{_digits(known.mean(), 4)}{spread}{partial}"


def _digits(value: float, count: int) -> str:
    return f"{value:#.{count}g}".removesuffix(".")
