"""The `scr-dino` command's arguments and exit codes. It imports nothing heavy, so that help is instant."""

import argparse
import atexit
import gc
import os
import sys
import warnings
from importlib import import_module, metadata

from scr_dino.commands import COMMANDS

_EXAMPLES = """examples:
  scr-dino fit sales.csv --label=price --domain=region --target_domain=south --model=price.model
  scr-dino fit old.csv new.csv --label=quality --model=m.model
  scr-dino fit photos.csv --label=angle --images=path --model=m.model
  scr-dino predict m.model rows.csv --output=predictions.csv
  scr-dino compare old.csv new.csv --label=quality --report=report.html
  scr-dino suggest m.model unlabelled.csv --n=10
  scr-dino update m.model new_labels.csv --model=m2.model
  scr-dino evaluate m.model batch.csv

exit status: 0 done, 1 a problem with the files or data, 2 wrong arguments, 130 interrupted"""


def main(arguments: list[str] | None = None) -> int:
    if arguments is None:
        # Imports make a million lasting objects. Searching them for cycles, then and at exit, is a fifth of a run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    options = _parser().parse_args(arguments)
    if options.image_weights:
        os.environ["SCR_DINO_IMAGE_WEIGHTS"] = options.image_weights
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError:
        print("scr-dino: error: out of memory. Use fewer rows or columns, or allow it more memory.", file=sys.stderr)
        return 1
    except (ValueError, TypeError, OSError, FloatingPointError) as error:
        print(f"scr-dino: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _show_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    # The commands list suspect labels themselves, by file and line.
    if category.__name__ != "SuspectLabelWarning":
        print(f"scr-dino: warning: {message}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "scr-dino",
        description="Regression across instruments, sites or years. Reads CSV, TSV, Excel and Parquet.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=metadata.version("scr-dino"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name in COMMANDS:
        module = import_module(f"scr_dino.commands.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
