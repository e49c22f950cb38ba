"""add prediction, lower and upper to every row"""

from argparse import ArgumentParser, Namespace

from scr_dino.commands.options import add_model_and_file, add_output


def add_arguments(parser: ArgumentParser) -> None:
    add_model_and_file(parser)
    add_output(parser)
    parser.add_argument(
        "--coverage", type=float, default=0.9, help="the share of rows that intervals should cover (0.9)"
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
    batch.write(pd.DataFrame(added, x.index), options.output)
