"""Writing a file so that a reader sees either the old one or the whole new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move it into place if the block succeeds."""
    final = Path(path).resolve()
    if not final.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {final.parent} does not exist.")
    if final.exists() and not final.is_file():
        raise FileExistsError(f"Cannot write {path}: it is not a regular file.")
    temporary = final.with_name(f".{uuid.uuid4().hex[:12]}.partial{final.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        if final.exists():
            temporary.chmod(final.stat().st_mode)
        temporary.replace(final)
    finally:
        temporary.unlink(missing_ok=True)
