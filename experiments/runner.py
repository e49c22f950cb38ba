"""Running methods on a data set's tasks, skipping what is already recorded."""

import shutil
import sys
import time
import zlib
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from experiments import pictures, records
from experiments.datasets import find_dataset
from experiments.datasets.tasks import Request, Split
from experiments.methods import MethodSpec
from experiments.records import Record
from shift_core.metrics import METRICS, worst_group
from shift_core.names import look_up
from shift_core.training import DivergenceError


@dataclass(frozen=True)
class Experiment:
    """No `tasks` means all of them. `tsne` also keeps a picture of each SCR method's features."""

    dataset: str
    request: Request
    methods: list[MethodSpec]
    seeds: list[int]
    tasks: list[str]
    output_dir: Path
    tsne: bool = False


def run(experiment: Experiment) -> list[Record]:
    """The records of exactly these settings, whether new or found. A diverged run has an `error` and no metrics."""
    available = find_dataset(experiment.dataset)(experiment.request)
    tasks = {name: look_up("task", name, available) for name in experiment.tasks or available}
    path = records.records_path(experiment.output_dir, experiment.dataset)
    results = []
    for (task, make_split), seed in product(tasks.items(), experiment.seeds):
        split = make_split(np.random.default_rng([seed, zlib.crc32(task.encode())]))
        data_id, panels = records.data_id(split), {}
        for method in experiment.methods:
            settings = {"arguments": method.arguments, "split": asdict(experiment.request) | {"data_dir": None}}
            key = {"dataset": experiment.dataset, "task": task, "method": method.label, "seed": seed}
            key |= {"settings_id": records.settings_id(settings), "data_id": data_id}
            run_name = records.file_name("-".join(map(str, key.values())))
            picture = None
            if experiment.tsne and seed == experiment.seeds[0] and "method" in method.arguments:
                picture = panels[method.label] = experiment.output_dir / "tsne" / f"{run_name}.npy"
            record = next((found for found in records.read([path]) if key.items() <= found.items()), None)
            if record is None or (picture and not picture.exists()):
                checkpoints = experiment.output_dir / "checkpoints" / run_name
                outcome = _trial(method, split, seed, checkpoints, picture)
                if record is None:
                    record = key | outcome | {"settings": settings, "versions": records.versions()}
                    records.append(path, record)
                shutil.rmtree(checkpoints, ignore_errors=True)
                ending = outcome.get("error") or f"{outcome['seconds']:.1f} s"
                print(f"{task}, {method.label}, seed {seed}: {ending}", file=sys.stderr)
            results.append(record)
        if panels:
            pictures.draw_embeddings(
                panels, experiment.output_dir / f"{records.file_name(f'{experiment.dataset}-{task}')}-tsne.png"
            )
    return results


def _trial(method: MethodSpec, split: Split, seed: int, checkpoints: Path, picture: Path | None) -> dict[str, Any]:
    model = method.build(random_state=seed, checkpoint_dir=checkpoints, progress=sys.stderr.isatty())
    start = time.perf_counter()
    try:
        predicted = model.fit(split.x, split.y, split.sample_domain, split.validation).predict(split.x_test)
    except DivergenceError as error:
        return {"error": str(error), "metrics": {}}
    seconds = time.perf_counter() - start
    if picture:
        pictures.save_embedding(model, split, picture)
    return {
        "metrics": _metrics(split.y_test / split.unit, predicted / split.unit, split.test_group),
        "seconds": round(seconds, 2),
    }


def _metrics(y: np.ndarray, predicted: np.ndarray, group: np.ndarray | None) -> dict[str, float]:
    pooled = {name: metric(y, predicted) for name, metric in METRICS.items()}
    return (
        pooled
        if group is None
        else pooled | {f"worst_{name}": worst_group(name, y, predicted, group) for name in METRICS}
    )
