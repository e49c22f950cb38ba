"""show which inputs the predictions rest on, and which act differently in the target"""

from argparse import ArgumentParser, Namespace

from scr_dino.commands.options import add_model_and_file
from scr_dino.commands.reporting import add_report, name_files


def add_arguments(parser: ArgumentParser) -> None:
    add_model_and_file(parser)
    add_report(parser)
    parser.add_argument("--label", metavar="NAME", help="the one output to explain; by default all together")


def run(options: Namespace) -> None:
    from scr_dino.commands.batch import read_batch

    batch = read_batch(options, options.report)
    if options.report:
        from scr_dino.report import write_explanation

        table = write_explanation(options.report, batch.model, batch.x, options.label, about=name_files(options))
    else:
        table = batch.model.explain(batch.x, options.label)
    ranked = table.dropna(axis=1).sort_values("importance", ascending=False, kind="stable")
    print(f"{ranked.to_string(float_format='{:.2f}'.format)}\n\n{table.attrs['verdict']}")
    if options.report:
        print(f"Report: {options.report}")
