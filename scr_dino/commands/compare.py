"""find out whether the old data helps"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from scr_dino.commands.options import add_training_options


def add_arguments(parser: ArgumentParser) -> None:
    add_training_options(parser)
    parser.add_argument("--report", type=Path, help="the HTML report to write")


def run(options: Namespace) -> None:
    from scr_dino.commands.outcome import print_suspects
    from scr_dino.commands.training_files import read_training_files
    from scr_dino.comparison import compare
    from scr_dino.wording import figure
    from scr_dino.writing import check_output

    if options.report:
        check_output(options.report, options.files)
    problem = read_training_files(options)
    table = compare(
        problem.x.set_axis(problem.places),
        problem.y.set_axis(problem.places),
        problem.sample_domain,
        groups=problem.groups,
        sample_weight=problem.weights,
        candidates=options.candidates,
        time_budget=options.time_budget,
        target_domain=problem.target_domain,
        report=options.report,
        progress=sys.stderr.isatty(),
        random_state=options.seed,
    )
    print_suspects(table.attrs["suspect_labels"], list(problem.y), problem.places)
    print(table.attrs["held_out"])
    print(f"{table.to_string(float_format=figure, na_rep='')}\n\n{table.attrs['verdict']}")
    if options.report:
        print(f"Report: {options.report}")
