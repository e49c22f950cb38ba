"""Runs a benchmark: python -m experiments.run --flagfile=quickstart.flags"""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd
from absl import flags

from experiments import pictures, records, runner, tables
from experiments.datasets.tasks import Request
from experiments.entry import run_command
from experiments.methods import MethodSpec, parse_settings

FLAGS = flags.FLAGS
flags.DEFINE_string("dataset", None, "A name in experiments.datasets.DATASETS, table:FILE or tfds:NAME.", required=True)
flags.DEFINE_list("methods", ["constant", "ridge"], "Labels NAME[:RECIPE][:KEY=VALUE]..., like scr:paper or nngp.")
flags.DEFINE_list("seeds", ["0", "1", "2"], "Each seed draws its own split and trains its own models.")
flags.DEFINE_list("tasks", [], "Some of the data set's tasks, like 'color>noisy'; by default all.")
flags.DEFINE_list("metrics", ["rmse"], "The metrics to print; all are recorded.")
flags.DEFINE_string("data_dir", None, "A folder of data files; what it lacks comes from the cache or is downloaded.")
flags.DEFINE_string("output_dir", "results", "Where records, checkpoints and pictures go.")
flags.DEFINE_multi_string("paper", [], "KEY=VALUE: a field of the paper recipe of SCR's methods.")
flags.DEFINE_multi_string("default", [], "KEY=VALUE: a field of the default recipe of SCR's methods.")
flags.DEFINE_string("sweep", None, "KEY=V1,V2,...: repeat for each value of a setting or a row count, and plot.")
flags.DEFINE_boolean("tsne", False, "Draw the test features of each of SCR's methods.")
flags.DEFINE_integer("source_rows", Request.source_rows, "Most training rows per source domain.", lower_bound=1)
flags.DEFINE_integer("target_labels", Request.target_labels, "Labelled target rows.", lower_bound=0)
flags.DEFINE_integer("unlabelled_rows", Request.unlabelled_rows, "Most unlabelled target rows.", lower_bound=0)
flags.DEFINE_integer("test_rows", Request.test_rows, "Most test rows.", lower_bound=1)
flags.DEFINE_string("input_key", Request.input_key, "For tfds: the input feature.")
flags.DEFINE_string("label_key", Request.label_key, "For a table or tfds: the labels, joined by commas.")
flags.DEFINE_string("domain_key", Request.domain_key, "For a table or tfds: what names the domain.")
flags.DEFINE_string("group", Request.group, "For a table: the column that names each row's subject or sample.")

_REQUEST_FLAGS = [field.name for field in fields(Request) if field.name != "data_dir"]


def main() -> int:
    tables.check_metrics(FLAGS.metrics)
    results = _sweep(*FLAGS.sweep.partition("=")[::2]) if FLAGS.sweep else runner.run(_experiment({}))
    print(tables.as_markdown(tables.summarise(results, FLAGS.metrics)))
    print(f"\nRecords: {records.records_path(Path(FLAGS.output_dir), FLAGS.dataset)}")
    return int(any("error" in record for record in results))


def _experiment(swept: dict[str, Any]) -> runner.Experiment:
    if FLAGS.data_dir and not Path(FLAGS.data_dir).is_dir():
        raise ValueError(f"--data_dir={FLAGS.data_dir} is not a folder.")
    if not (FLAGS.methods and FLAGS.seeds and all(seed.isdigit() for seed in FLAGS.seeds)):
        raise ValueError("--methods needs a method, and --seeds needs whole numbers like 0,1,2.")
    request = Request(
        FLAGS.data_dir and Path(FLAGS.data_dir), **{name: getattr(FLAGS, name) for name in _REQUEST_FLAGS}
    )
    request = replace(request, **{key: value for key, value in swept.items() if key in _REQUEST_FLAGS})
    suffix = "".join(f":{key}={value}" for key, value in swept.items() if key not in _REQUEST_FLAGS)
    scr_settings = {"paper": parse_settings(FLAGS.paper), "default": parse_settings(FLAGS.default)}
    methods = [MethodSpec.parse(label + suffix, scr_settings) for label in FLAGS.methods]
    seeds = list(dict.fromkeys(map(int, FLAGS.seeds)))
    return runner.Experiment(FLAGS.dataset, request, methods, seeds, FLAGS.tasks, Path(FLAGS.output_dir), FLAGS.tsne)


def _sweep(key: str, values: str) -> list[records.Record]:
    if not values:
        raise ValueError(f"--sweep needs KEY=V1,V2,...; got {key!r}.")
    settings = [parse_settings([f"{key}={value}"]) for value in values.split(",")]
    experiments = [(swept[key], _experiment(swept)) for swept in settings]
    results, points = [], []
    for value, experiment in experiments:
        for record in runner.run(experiment):
            method = record["method"].removesuffix(f":{key}={value}")
            results.append(record | {"method": f"{method}:{key}={value}"})
            points.append((method, value, record["seed"], record["metrics"].get(FLAGS.metrics[0], float("nan"))))
    picture = Path(FLAGS.output_dir, records.file_name(f"{FLAGS.dataset}-{key}.png"))
    pictures.draw_sweep(
        pd.DataFrame(points, columns=["method", "value", "seed", "score"]), key, FLAGS.metrics[0], picture
    )
    print(f"Plot: {picture}")
    return results


if __name__ == "__main__":
    run_command(main)
