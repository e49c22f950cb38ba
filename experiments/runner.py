"""Running methods on a data set's tasks, skipping what is already recorded."""

import shutil
import sys
import time
import zlib
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from experiments import pictures, records
from experiments.datasets import find_dataset
from experiments.datasets.tasks import Request, Split
from experiments.duration import cpu_warning
from experiments.methods import MethodSpec
from experiments.records import Record
from shift_core.names import look_up
from shift_core.training.loop import DivergenceError
from shift_core.validation.metrics import METRICS, worst_group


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
    if warning := cpu_warning(experiment.dataset, experiment.methods, len(tasks) * len(experiment.seeds)):
        logging.warning(warning)
    results = []
    for (task, make_split), seed in product(tasks.items(), experiment.seeds):
        split = make_split(split_generator(task, seed))
        common = {"dataset": experiment.dataset, "task": task, "seed": seed, "data_id": records.data_id(split)}
        runs = [_Run(experiment, method, common) for method in experiment.methods]
        results += [own.complete(split) for own in runs]
        if panels := {own.method.label: own.picture for own in runs if own.picture}:
            name = records.file_name(f"{experiment.dataset}-{task}-tsne.png")
            pictures.draw_embeddings(panels, experiment.output_dir / name)
    return results


def split_generator(task: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(task.encode())])


@dataclass(frozen=True)
class _Run:
    """One method on one split. `common` holds the fields that all records of that split share."""

    experiment: Experiment
    method: MethodSpec
    common: Record

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {"arguments": self.method.arguments, "split": asdict(self.experiment.request) | {"data_dir": None}}

    @cached_property
    def key(self) -> Record:
        return self.common | {"method": self.method.label, "settings_id": records.settings_id(self.settings)}

    @cached_property
    def name(self) -> str:
        return records.file_name("-".join(map(str, self.key.values())))

    @cached_property
    def picture(self) -> Path | None:
        is_drawn = self.experiment.tsne and self.common["seed"] == self.experiment.seeds[0]
        is_scr = "method" in self.method.arguments
        return self.experiment.output_dir / "tsne" / f"{self.name}.npy" if is_drawn and is_scr else None

    def complete(self, split: Split) -> Record:
        """The file is read anew each time, since another run may be writing to it."""
        path, key = records.records_path(self.experiment.output_dir, self.experiment.dataset), self.key
        record = next((found for found in records.read([path]) if key.items() <= found.items()), None)
        if record and (self.picture is None or self.picture.exists()):
            return record
        checkpoints = self.experiment.output_dir / "checkpoints" / self.name
        outcome = _trial(self.method, split, key["seed"], checkpoints, self.picture)
        if record is None:
            record = key | outcome | {"settings": self.settings, "versions": records.versions()}
            records.append(path, record)
        shutil.rmtree(checkpoints, ignore_errors=True)
        ending = outcome.get("error") or f"{outcome['seconds']:.1f} s"
        print(f"{key['task']}, {self.method.label}, seed {key['seed']}: {ending}", file=sys.stderr)
        return record


def _trial(method: MethodSpec, split: Split, seed: int, checkpoints: Path, picture: Path | None) -> dict[str, Any]:
    # No pretrained features: the papers' methods had none.
    model = method.build(
        random_state=seed, checkpoint_dir=checkpoints, progress=sys.stderr.isatty(), image_weights=None
    )
    start = time.perf_counter()
    try:
        model.fit(split.x, split.y, split.sample_domain, split.validation, groups=split.groups)
        predicted = model.predict(split.x_test)
    except DivergenceError as error:
        return {"error": str(error), "metrics": {}}
    seconds = time.perf_counter() - start
    if picture:
        pictures.save_embedding(model, split, picture)
    return {
        "metrics": _metrics(split.y_test / split.error_scale, predicted / split.error_scale, split.test_group),
        "seconds": round(seconds, 2),
    }


def _metrics(y: np.ndarray, predicted: np.ndarray, group: np.ndarray | None) -> dict[str, float]:
    pooled = {name: metric(y, predicted) for name, metric in METRICS.items()}
    return (
        pooled
        if group is None
        else pooled | {f"worst_{name}": worst_group(name, y, predicted, group) for name in METRICS}
    )
