"""pick the target rows that are most worth labelling next"""

from argparse import ArgumentParser, Namespace

from scr_dino.commands.options import add_model_and_file, add_output


def add_arguments(parser: ArgumentParser) -> None:
    add_model_and_file(parser)
    add_output(parser)
    parser.add_argument("-n", "--n", type=int, default=10, help="how many rows (10)")


def run(options: Namespace) -> None:
    import pandas as pd

    from scr_dino.commands.batch import read_batch

    batch = read_batch(options, options.output)
    model, x = batch.model, batch.x
    if not hasattr(model, "suggest"):
        raise ValueError("suggest needs a model fitted with --method=auto or --method=dino.")
    open_rows = batch.labels().isna().all(axis=1).to_numpy()
    if batch.domain is not None:
        open_rows = open_rows & (model.domains_.encode(batch.domain, len(x)) < 0)
    if not open_rows.any():
        raise ValueError(f"{options.file} has no unlabelled row of the target domain.")
    chosen = x.index[open_rows][model.suggest(x[open_rows], options.n)]
    batch.write(pd.DataFrame({"priority": range(1, len(chosen) + 1), x.index.name: chosen}, chosen), options.output)
