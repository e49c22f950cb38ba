"""Writing a file so that a reader sees either the old one or the whole new one."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, and move it into place if the block succeeds.

    It is never more open to others than the file that it replaces, even if the process is killed.
    """
    final = Path(path).resolve()
    if not final.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {final.parent} does not exist.")
    if final.exists() and not final.is_file():
        raise FileExistsError(f"Cannot write {path}: it is not a regular file.")
    temporary = final.with_name(f".{uuid.uuid4().hex[:12]}.partial{final.suffix}")
    try:
        temporary.touch(0o600 if final.exists() else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        if final.exists():
            _copy_permissions(final, temporary)
        temporary.replace(final)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(original: Path, copy: Path) -> None:
    status, written = original.stat(), copy.stat()
    if hasattr(os, "chown"):
        for owner in (-1, status.st_uid):
            with suppress(OSError):
                os.chown(copy, owner, status.st_gid)
    if copy.stat().st_gid != status.st_gid:
        # The group's rights were meant for another group.
        copy.chmod(status.st_mode & ~stat.S_IRWXG)
        return
    # This takes access control lists along, and the old times too.
    shutil.copystat(original, copy)
    os.utime(copy, ns=(written.st_atime_ns, written.st_mtime_ns))
