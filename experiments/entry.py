"""What the runner's two commands share."""

import sys
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

from absl import app, flags, logging

from shift_core.names import unknown_name

# These are imported where they are used, so that a run needs only its own.
_EXTRA_MODULES = ("filelock", "pooch", "requests", "tabulate", "urllib3", "vega_datasets")


def packaged_flag_files() -> Path:
    return Path(str(resources.files("experiments"))) / "flags"


def resolve_flag_files(arguments: list[str]) -> list[str]:
    """A bare flag-file name that is not in the current folder means the packaged one."""
    resolved = []
    remaining = iter(arguments)
    for argument in remaining:
        flag, _, name = argument.partition("=")
        if flag in ("--flagfile", "-flagfile"):
            name = name or next(remaining, "")
            if not Path(name).exists() and Path(name).name == name:
                if not (packaged_flag_files() / name).is_file():
                    raise unknown_name("flag file", name, sorted(path.name for path in packaged_flag_files().iterdir()))
                name = str(packaged_flag_files() / name)
            argument = f"--flagfile={name}"
        resolved.append(argument)
    return resolved


def run_command(main: Callable[[], Any]) -> None:
    """Parse the flags and run, turning a user's mistake into one line and exit status 1."""

    def checked(arguments: list[str]) -> Any:
        if arguments[1:]:
            raise app.UsageError(f"Unexpected arguments: {' '.join(arguments[1:])}")
        logging.get_absl_handler().setFormatter(None)
        # JAX and orbax chatter at absl's default level.
        logging.set_verbosity(logging.WARNING)
        return main()

    try:
        app.run(checked, resolve_flag_files(sys.argv))
    except (ValueError, OSError, MemoryError, flags.Error) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA_MODULES:
            raise
        sys.exit(f'error: {error.name} is missing. It comes with the experiments extra: pip install ".[experiments]"')
