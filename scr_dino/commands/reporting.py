"""What the commands that write a report on a saved model share."""

import hashlib
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, help="the HTML report to write")


def name_files(options: Namespace) -> dict[str, str]:
    """Names and checksums, so that a signed page says exactly which model and rows it is about."""
    return {"Model": _with_checksum(options.model), "Rows": _with_checksum(options.file)}


def _with_checksum(path: Path) -> str:
    if not path.is_file():
        return "standard input"
    with path.open("rb") as file:
        return f"{path.name} (SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()[:16]}…)"
