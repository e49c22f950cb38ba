"""Scores an estimator on the tables suite, beside other tools: python -m benchmarks.accuracy adapt

Each figure is a test RMSE over that of the table's best peer, picked in hindsight. The peers' errors are the recorded
ones unless you pass --remeasure. The interval score is the 90% interval's width plus 20 times its miss, in that unit.
"""

import argparse
import pkgutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers import automl
from benchmarks.peers.encoding import on_numbers
from benchmarks.suite import tables
from benchmarks.suite.splits import Split
from experiments.tables import as_markdown

CONSTANT = {"adapt": "target_mean", "generalise": "mean"}
GP = {"adapt": "gp_pooled", "generalise": "gp"}
SHOWN = {kind: ["autogluon", "catboost", GP[kind], CONSTANT[kind]] for kind in GP}


def score(build: Callable[..., Any], split: Split, seed: int) -> dict[str, float]:
    model = build(random_state=seed).fit(split.x, split.y, sample_domain=split.sample_domain)
    lower, upper = model.predict_interval(split.x_test, coverage=0.9)
    miss = np.maximum(lower - split.y_test, 0) + np.maximum(split.y_test - upper, 0)
    return {
        "ours": split.error(model.predict(split.x_test)),
        "interval score": float(np.mean(upper - lower + 20 * miss)),
        "coverage": float(np.mean(miss == 0)),
    }


def find_peer(name: str, autogluon: Path | None) -> Callable[[Split], np.ndarray]:
    from benchmarks.peers import plain

    if name in plain.ON_NUMBERS:
        return partial(on_numbers, plain.ON_NUMBERS[name])
    if name in GP.values():
        return partial(on_numbers, pkgutil.resolve_name("benchmarks.peers.gp:predict"))
    if name == "catboost":
        return plain.catboost
    if name == "autogluon" and autogluon:
        return partial(automl.predict, autogluon)
    raise SystemExit(
        f"Cannot run {name!r}. AutoGluon needs --autogluon, and the ADAPT library's errors stay as recorded."
    )


def summarise(ours: pd.DataFrame, peers: pd.DataFrame, kind: str) -> pd.DataFrame:
    rivals = peers.drop(columns=CONSTANT[kind])
    errors = [ours["ours"], peers.filter(SHOWN[kind]), ours["interval score"]]
    ratios = pd.concat(errors, axis=1).div(rivals.min(axis=1), axis=0)
    table = ratios.assign(coverage=ours["coverage"])
    table.loc["geometric mean"] = {**np.exp(np.log(ratios).mean()), "coverage": ours["coverage"].mean()}
    table.loc["worst"] = {**ratios.max(), "coverage": ours["coverage"].min()}
    shown = table.map("{:.3f}".format).assign(**{"best peer": rivals.idxmin(axis=1)})
    return shown.fillna("").rename_axis(kind).reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=tables.SEEDS)
    parser.add_argument("--estimator", default="scr_dino:ShiftRegressor", help="module:name")
    parser.add_argument("--set", choices=tables.SETS, default="first")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="by default all of the set")
    parser.add_argument("--remeasure", nargs="+", default=[], metavar="PEER", help="columns of suite/KIND_errors.csv")
    parser.add_argument("--autogluon", type=Path, metavar="PYTHON", help="the Python of AutoGluon's environment")
    options = parser.parse_args()
    peers, build = tables.recorded_errors(options.kind, options.set), pkgutil.resolve_name(options.estimator)
    if unknown := {*(options.tables or ()), *options.remeasure} - {*peers.index, *peers.columns}:
        parser.error(f"{options.kind}_errors.csv has no table or peer {sorted(unknown)} in the {options.set} set")
    remeasured = {name: find_peer(name, options.autogluon) for name in options.remeasure}
    ours = {}
    for table in options.tables or peers.index:
        splits = {seed: tables.split(options.kind, table, seed) for seed in tables.SEEDS[options.kind]}
        ours[table] = pd.DataFrame([score(build, split, seed) for seed, split in splits.items()]).mean()
        for name, predict in remeasured.items():
            error = np.mean([split.error(predict(split)) for split in splits.values()])
            print(f"{table}, {name}: {error:.5g} (recorded {peers.loc[table, name]:.5g})", flush=True)
            peers.loc[table, name] = error
    print(as_markdown(summarise(pd.DataFrame(ours).T, peers.loc[list(ours)], options.kind)))


if __name__ == "__main__":
    main()
