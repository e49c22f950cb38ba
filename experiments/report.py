"""Tabulates recorded results: python -m experiments.report --output_dir=results"""

from pathlib import Path

from absl import flags

from experiments import records, tables
from experiments.entry import run_command
from shift_core.names import unknown_name

FLAGS = flags.FLAGS
flags.DEFINE_string("output_dir", "results", "The folder that the runner wrote to.")
flags.DEFINE_list("datasets", [], "By default, all that have records.")
flags.DEFINE_list("metrics", [], "By default, those that the data set's paper reports, or else RMSE.")
flags.DEFINE_list("methods", [], "By default, all that have records.")
flags.DEFINE_boolean("superseded", False, "Also show results that a rerun after a change of the code has replaced.")
flags.DEFINE_enum("format", "markdown", ["markdown", "latex"], "The tables' format.")


def main() -> None:
    tables.check_metrics(FLAGS.metrics)
    found = records.read(sorted(Path(FLAGS.output_dir).glob("*.jsonl")))
    found = found if FLAGS.superseded else records.newest(found)
    if FLAGS.methods:
        recorded = dict.fromkeys(record["method"] for record in found)
        for method in set(FLAGS.methods) - set(recorded):
            raise unknown_name("recorded method", method, recorded)
        found = [record for method in FLAGS.methods for record in found if record["method"] == method]
    for dataset in FLAGS.datasets or dict.fromkeys(record["dataset"] for record in found) or ["any data set"]:
        own = [record for record in found if record["dataset"] == dataset]
        if not own:
            raise ValueError(f"{FLAGS.output_dir} holds no records of {dataset}.")
        table = tables.summarise(own, FLAGS.metrics or list(tables.published(dataset)) or ["rmse"])
        print(
            f"% {dataset}\n{tables.as_latex(table)}"
            if FLAGS.format == "latex"
            else f"### {dataset}\n\n{tables.as_markdown(table)}\n"
        )


if __name__ == "__main__":
    run_command(main)
