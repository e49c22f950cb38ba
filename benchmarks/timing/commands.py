"""Works that are whole `scr-dino` commands."""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.peers import automl
from benchmarks.suite.splits import Split
from benchmarks.timing import clock
from benchmarks.timing.bench import Bench
from benchmarks.timing.clock import Row, Seconds, mean

PREDICTED_ROWS = 1000
IMPORTS_ONLY = (sys.executable, "-c", "import jax, pandas, sklearn.base")


def _splits(bench: Bench, kind: str) -> list[Split]:
    return [pickle.loads(path.read_bytes()) for path in bench.timed(kind)]


def _scr_dino(cache: Path, *arguments: str | Path) -> Seconds:
    return clock.run([sys.executable, "-m", "scr_dino", *arguments], cache)[0]


def _training_arguments(split: Split, folder: Path) -> list[str | Path]:
    domain = np.where(split.sample_domain < 0, "new", np.char.add("old", split.sample_domain.astype(str)))
    split.x.assign(_domain=domain, _y=split.y).to_csv(folder / "rows.csv", index=False)
    return [folder / "rows.csv", "--label=_y", "--domain=_domain", *["--target_domain=new"] * ("new" in domain)]


def _fit(split: Split, cache: Path) -> Seconds:
    return _scr_dino(cache, "fit", *_training_arguments(split, cache), f"--model={cache / 'model'}")


def fit(kind: str, bench: Bench) -> Iterator[Row]:
    if not bench.autogluon:
        raise clock.UnavailableError("it needs --autogluon")
    splits = _splits(bench, kind)
    commands = [automl.fit_command(bench.autogluon, split, bench.new_folder()) for split in splits]
    peer = mean(clock.run(command, bench.new_folder())[0] for command in commands)
    yield Row("used before", mean(_fit(split, bench.used_cache("splits:blend", kind)) for split in splits), peer)
    yield Row("first use", mean(_fit(split, bench.new_folder()) for split in splits), peer)


def predict(bench: Bench) -> Iterator[Row]:
    ours, peer = [], []
    for split in _splits(bench, "adapt"):
        folder = bench.used_cache("splits:blend", "adapt")
        _fit(split, folder)
        split.x_test.sample(PREDICTED_ROWS, replace=True, random_state=0).to_csv(folder / "new.csv", index=False)
        ours.append(_scr_dino(folder, "predict", folder / "model", folder / "new.csv", f"--output={folder / 'y.csv'}"))
        peer.append(clock.run(IMPORTS_ONLY, folder)[0])
    yield Row("used before", mean(ours), mean(peer))


def compare(bench: Bench) -> Iterator[Row]:
    ours, peer = [], []
    for split in _splits(bench, "adapt"):
        folder = bench.used_cache("splits:blend", "adapt")
        ours.append(_scr_dino(folder, "compare", *_training_arguments(split, folder), f"--report={folder / 'r.html'}"))
        peer.append(_fit(split, bench.used_cache("splits:blend", "adapt")))
    yield Row("used before", mean(ours), mean(peer))
