"""The folder of compiled programs. It only ever saves time, so whatever goes wrong with it counts as a miss."""

import hashlib
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from shift_core.data.files import replacing
from shift_core.training.cache import cache_dir

SIZE_VARIABLE = "SCR_DINO_PROGRAMS_MB"
DEFAULT_MEGABYTES = 512
_CHECKSUM_BYTES = 32


def size_limit() -> int:
    """In bytes. 0 switches the store off."""
    megabytes = os.environ.get(SIZE_VARIABLE) or str(DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise ValueError(f"{SIZE_VARIABLE} must be a whole number of megabytes, or 0 for no cache; got {megabytes!r}.")
    return int(megabytes) * 2**20


def read(key: str) -> Any:
    """The entry, or None if it is missing or damaged."""
    with suppress(OSError):
        path = _folder() / key
        content = path.read_bytes()
        if content[:_CHECKSUM_BYTES] == _checksum(key, content[_CHECKSUM_BYTES:]):
            with suppress(OSError):
                path.touch()
            return pickle.loads(content[_CHECKSUM_BYTES:])
    return None


def write(key: str, entry: Any) -> None:
    """Store an entry, and drop the least recently used ones to stay within the limit."""
    content = pickle.dumps(entry)
    if len(content) > size_limit() // 4:
        return
    with suppress(OSError):
        folder = _folder()
        with replacing(folder / key) as temporary:
            temporary.write_bytes(_checksum(key, content) + content)
        _trim(folder)


def _folder() -> Path:
    """Entries are machine code, so a folder that anyone else can get into is not used."""
    folder = cache_dir() / "programs"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o077):
        raise PermissionError(f"{folder} is not private.")
    return folder


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _trim(folder: Path) -> None:
    room = size_limit()
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime_ns):
        room -= entry.stat().st_size
        if room < 0:
            Path(entry).unlink(missing_ok=True)
