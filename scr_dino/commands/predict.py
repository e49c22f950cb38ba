"""add a prediction, its interval and any reason for doubt to every row"""

import sys
from argparse import ArgumentParser, Namespace
from itertools import count

from scr_dino.commands.options import add_model_and_file, add_output


def add_arguments(parser: ArgumentParser) -> None:
    add_model_and_file(parser)
    add_output(parser)
    parser.add_argument(
        "--coverage", type=float, default=0.9, help="the fraction of rows that intervals should cover (0.9)"
    )


def run(options: Namespace) -> None:
    import pandas as pd

    from scr_dino.commands.batch import read_batch

    batch = read_batch(options, options.output)
    model, x = batch.model, batch.x
    lower, upper = model.predict_interval(x, options.coverage, batch.domain)
    parts = {"prediction": model.predict(x, sample_domain=batch.domain), "lower": lower, "upper": upper}
    outputs = lower[0].size
    prefixes = [""] if outputs == 1 else [f"{name}_" for name in getattr(model, "label_names_", range(outputs))]
    added = {
        prefix + part: values.reshape(len(x), -1)[:, k]
        for k, prefix in enumerate(prefixes)
        for part, values in parts.items()
    }
    if model.reference_ is None:
        batch.write(pd.DataFrame(added, x.index), options.output)
        return
    checked = model.check(x)
    names = ("reason" if number == 1 else f"reason_{number}" for number in count(1))
    name = next(name for name in names if not batch.sheet.find(name))
    batch.write(pd.DataFrame(added | {name: checked.reason}, x.index), options.output)
    summary = f"{checked.unusual.sum():,} of {len(x):,} rows are unlike those in training"
    if checked.unusual.any():
        line = checked.unusual.idxmax()
        summary += f"; the last column says why. The first is {x.index.name} {line}: {checked.reason[line]}"
    print(summary.rstrip(".") + ".", file=sys.stderr)
