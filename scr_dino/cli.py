"""The `scr-dino` command's arguments and exit codes. It imports nothing heavy, so that help is instant."""

import argparse
import os
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

METHODS = ("auto", "dino", "dino_train", "scr", "ridge", "trees")
_EXAMPLES = """examples:
  scr-dino fit sales.csv --label=price --domain=region --target_domain=south --model=price.model
  scr-dino fit old.csv new.csv --label=quality --model=m.model
  scr-dino predict m.model rows.csv --output=predictions.csv
  scr-dino compare old.csv new.csv --label=quality --report=report.html
  scr-dino suggest m.model unlabelled.csv --n=10

exit status: 0 done, 1 a problem with the files or data, 2 wrong arguments, 130 interrupted"""


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        from scr_dino import commands

        commands.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, TypeError, OSError, MemoryError, FloatingPointError) as error:
        print(f"scr-dino: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "scr-dino",
        description="Regression across instruments, sites or years. Reads CSV, TSV, Excel and Parquet.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=metadata.version("scr-dino"))
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, parents=[*parents, _reading_options()])

    fit = command("fit", "learn from labelled rows and save a model", _training_options())
    fit.add_argument("--model", type=Path, required=True, help="the model file to write")
    fit.add_argument(
        "--method", choices=METHODS, default="auto", help="auto, the default, validates several and blends them"
    )
    fit.add_argument(
        "--time_budget", type=float, metavar="SECONDS", help="for auto: start no further candidate after this"
    )

    predict = command("predict", "add prediction, lower and upper to every row", _model_options())
    predict.add_argument(
        "--coverage", type=float, default=0.9, help="the share of rows that intervals should cover (0.9)"
    )

    compare = command("compare", "find out whether the old data helps", _training_options())
    compare.add_argument("--report", type=Path, help="the HTML report to write")

    suggest = command("suggest", "pick the target rows that are most worth labelling next", _model_options())
    suggest.add_argument("-n", "--n", type=int, default=10, help="how many rows (10)")
    return parser


def _training_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    several: dict[str, Any] = {"action": "append", "metavar": "COLUMN,..."}
    options.add_argument("files", type=Path, nargs="+", help="one table, or one per domain with the target last")
    options.add_argument(
        "--label", required=True, help="what to predict; an empty cell is an unlabelled row", **several
    )
    options.add_argument("--domain", metavar="COLUMN", help="the column that names each row's domain")
    options.add_argument("--target_domain", metavar="NAME", help="the domain to predict for; by default an unseen one")
    options.add_argument("--drop", default=[], help="columns to leave out", **several)
    options.add_argument("--categories", default=[], help="columns of codes, to be read as text", **several)
    options.add_argument("--seed", type=int, default=0, help="the random seed (0)")
    return options


def _model_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("model", type=Path, help="a file written by fit")
    options.add_argument("file", type=Path, help="a table with the model's columns, in any order")
    options.add_argument("--output", type=Path, help="a .csv, .tsv, .xlsx or .parquet file; by default standard output")
    return options


def _reading_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    group = options.add_argument_group("needed only when a file is ambiguous")
    group.add_argument("--sheet", help="the sheet of a workbook")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument(
        "--date_order", choices=("dmy", "mdy"), help="whether 01/02/2024 starts with the day or the month"
    )
    return options
