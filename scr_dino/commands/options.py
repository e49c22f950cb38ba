"""Arguments that several commands take."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shift_core.data.schema import Spelling


def add_training_options(parser: ArgumentParser) -> None:
    several: dict[str, Any] = {"action": "append", "metavar": "COLUMN,..."}
    parser.add_argument("files", type=Path, nargs="+", help="one table, or one per domain with the target last")
    parser.add_argument("--label", required=True, help="what to predict; an empty cell is an unlabelled row", **several)
    parser.add_argument("--domain", metavar="COLUMN", help="the column that names each row's domain")
    parser.add_argument("--target_domain", metavar="NAME", help="the domain to predict for; by default an unseen one")
    parser.add_argument(
        "--group", metavar="COLUMN", help="the column that names each row's subject or sample; often found by its name"
    )
    parser.add_argument("--weight", metavar="COLUMN", help="the column that says how much each label counts")
    parser.add_argument("--drop", default=[], help="columns to leave out", **several)
    parser.add_argument("--categories", default=[], help="columns of codes, to be read as text", **several)
    parser.add_argument("--images", default=[], help="columns of image files, named relative to the table", **several)
    parser.add_argument(
        "--candidates",
        type=lambda names: names.replace(",", " ").split(),
        metavar="NAME,...",
        help="the methods to blend, like dino,ridge_pooled",
    )
    parser.add_argument("--time_budget", type=float, metavar="SECONDS", help="start no further candidate after this")
    parser.add_argument("--seed", type=int, default=0, help="the random seed (0)")
    _add_reading_options(parser)


def add_model_and_file(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a file written by fit")
    parser.add_argument("file", type=Path, help="a table with the model's columns, in any order; - is standard input")
    _add_reading_options(parser)


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, help="a .csv, .tsv, .xlsx or .parquet file; by default standard output")


def spelling_of(options: Namespace) -> "Spelling":
    from shift_core.data.schema import Spelling

    missing = tuple(code for codes in options.missing for code in codes.split(","))
    return Spelling(options.decimal, options.date_order, missing)


def _add_reading_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--missing", default=[], action="append", metavar="CODE,...", help="numbers or words that stand for a gap"
    )
    parser.add_argument(
        "--image_weights", metavar="FOLDER", help="for photographs: a copy of the pretrained weights, or none"
    )
    group = parser.add_argument_group("needed only when a file is ambiguous")
    group.add_argument("--sheet", help="the sheet of a workbook")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument(
        "--date_order", choices=("dmy", "mdy"), help="whether 01/02/2024 starts with the day or the month"
    )
