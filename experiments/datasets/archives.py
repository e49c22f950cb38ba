"""Reading chosen rows of a huge array inside an .npz file, in bounded memory."""

import hashlib
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from tqdm.auto import tqdm

from experiments.datasets.sources import DataError
from shift_core.data.files import replacing
from shift_core.training.cache import cache_dir

_ROWS_AT_ONCE = 4096


def array_shape(path: Path, key: str) -> tuple[int, ...]:
    with _open_array(path, key) as (_, shape):
        return shape


def read_rows(path: Path, key: str, rows: np.ndarray) -> np.ndarray:
    """Those rows of a uint8 array, from one pass over the file, or from the cache after the first time."""
    status = path.stat()
    identity = f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {key}".encode() + rows.tobytes()
    cached = cache_dir() / "rows" / f"{path.stem}-{hashlib.sha256(identity).hexdigest()[:16]}.npz"
    # A missing or damaged cache entry is simply made again.
    with suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile), cached.open("rb") as file:
        return np.load(file)["rows"]
    with _open_array(path, key) as (stream, shape):
        picked = np.empty((len(rows), *shape[1:]), np.uint8)
        for start in tqdm(range(0, rows.max() + 1, _ROWS_AT_ONCE), f"reading {path.name}", leave=False, disable=None):
            block = np.frombuffer(stream.read(_ROWS_AT_ONCE * math.prod(shape[1:])), np.uint8).reshape(-1, *shape[1:])
            inside = (start <= rows) & (rows < start + _ROWS_AT_ONCE)
            picked[inside] = block[rows[inside] - start]
    cached.parent.mkdir(parents=True, exist_ok=True)
    with replacing(cached) as temporary:
        np.savez(temporary, rows=picked)
    return picked


@contextmanager
def _open_array(path: Path, key: str) -> Iterator[tuple[IO[bytes], tuple[int, ...]]]:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as stream:
            is_first_version = np.lib.format.read_magic(stream) == (1, 0)
            read_header = (
                np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
            )
            shape, is_fortran, dtype = read_header(stream)
            if is_fortran or dtype != np.uint8:
                raise DataError(f"{key!r} in {path} should be a row-major uint8 array.")
            yield stream, shape
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
        raise DataError(
            f"{path} is damaged or has no array {key!r} ({error}). Delete it and fetch it again."
        ) from error
