"""Times each method and interface at a usual size and at ten times it: python -m benchmarks.scaling

A cell is the first run's seconds, with whatever no earlier job compiled, and then the second's.
The data is generated.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.works import data
from experiments import runner
from experiments.datasets import DATASETS
from experiments.datasets.tasks import Request, Split
from experiments.methods import MethodSpec
from scr_dino import ShiftRegressor

SIZES = ((2000, 10), (20_000, 10), (2000, 100))
METHODS = (
    "dino_init:default",
    "dino_init:paper",
    "dino_train:default",
    "dino_limit",
    "nngp",
    "atgp",
    "tl_ntk",
    "scr:default",
    "scr:paper",
)
Job = Callable[[data.Table, Path], None]


def _in_python(label: str, table: data.Table, folder: Path) -> None:
    model = ShiftRegressor(random_state=0) if label == "blend" else MethodSpec.parse(label, {}).build(random_state=0)
    model.fit(table.x, table.y, table.domain).predict(table.x_test)


def _command(line: str, table: data.Table, folder: Path) -> None:
    command = [sys.executable, "-m", "scr_dino", *line.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def _in_runner(table: data.Table, folder: Path) -> None:
    """The methods are timed above, so this runs the baselines that only the runner has."""
    split = Split(table.x, table.y, table.domain, None, table.x_test, table.y_test)
    DATASETS["generated"] = lambda request: {"generated": lambda rng: split}
    methods = [MethodSpec.parse(label, {}) for label in ("constant", "ridge", "trees")]
    runner.run(runner.Experiment("generated", Request(), methods, [0], [], Path(tempfile.mkdtemp(dir=folder))))


JOBS: dict[str, Job] = {
    **{label: partial(_in_python, label) for label in (*METHODS, "blend")},
    "scr-dino fit": partial(_command, "fit rows.csv --label=y --domain=site --target_domain=new --model=m.model"),
    "scr-dino predict": partial(_command, "predict m.model rows.csv --output=predictions.csv"),
    "scr-dino compare": partial(_command, "compare rows.csv --label=y --domain=site --target_domain=new"),
    "runner": _in_runner,
}


def _seconds(job: Job, table: data.Table, folder: Path) -> str:
    start = time.perf_counter()
    job(table, folder)
    return f"{time.perf_counter() - start:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    options = parser.parse_args()
    print(f"| Job | {' | '.join(f'{rows:,} x {columns}' for rows, columns in SIZES)} |\n|---|{'---|' * len(SIZES)}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SCR_DINO_CACHE"] = scratch
        tables = {Path(tempfile.mkdtemp(dir=scratch)): data.generated(*size) for size in SIZES}
        for folder, table in tables.items():
            frame = pd.DataFrame(table.x).add_prefix("c").assign(y=table.y, site=np.where(table.marked, "new", "old"))
            frame.to_csv(folder / "rows.csv", index=False)
        for name in options.jobs:
            cells = (" / ".join(_seconds(JOBS[name], tables[folder], folder) for _ in range(2)) for folder in tables)
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
