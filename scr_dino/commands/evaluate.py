"""score a new batch, look for drift, and say whether to recalibrate"""

from argparse import ArgumentParser, Namespace

from scr_dino.commands.options import add_model_and_file
from scr_dino.commands.reporting import add_report, name_files


def add_arguments(parser: ArgumentParser) -> None:
    add_model_and_file(parser)
    add_report(parser)
    parser.add_argument("--group", metavar="COLUMN", help="the column that names each row's sample, if they repeat")
    parser.add_argument("--coverage", type=float, default=0.9, help="the level of the intervals that are scored (0.9)")


def run(options: Namespace) -> None:
    from scr_dino.commands.batch import read_batch
    from scr_dino.wording import figure
    from shift_core.names import unknown_name

    batch = read_batch(options, options.report)
    groups = None
    if options.group:
        if (column := batch.sheet.find(options.group)) is None:
            raise unknown_name("column", options.group, batch.sheet.cells)
        groups = batch.sheet.cells[column].replace("", None)
    rows, settings = (batch.x, batch.labels(), batch.domain), {"groups": groups, "coverage": options.coverage}
    if options.report:
        from scr_dino.report import write_evaluation

        table = write_evaluation(options.report, batch.model, *rows, **settings, about=name_files(options))
    else:
        table = batch.model.evaluate(*rows, **settings)
    if table.n.any():
        print(table.to_string(float_format=figure, na_rep=""), end="\n\n")
    else:
        wanted = " or ".join(map(repr, batch.labels())) or "any column that the model knows"
        print(f"{options.file} has no labels in {wanted}, so only drift is judged.")
    print(table.attrs["verdict"])
    if options.report:
        print(f"Report: {options.report}")
