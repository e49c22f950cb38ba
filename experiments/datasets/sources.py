"""Where a data file comes from: the user's folder, the cache, or a download."""

import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from absl import logging
from tqdm import tqdm

from shift_core.data.files import replacing
from shift_core.training.cache import cache_dir


class DataError(OSError):
    """A data file is missing or damaged."""


@dataclass(frozen=True)
class Source:
    """One file. `path` is its place under `--data_dir` and under the cache.

    `checksum` is a SHA-256, or "md5:" and an MD5, or None where none is known. `size` is in bytes, roughly, and is
    given for large files only. `member` names the file inside a downloaded zip archive. A source that is not
    `downloadable` must be fetched or prepared by hand.
    """

    path: str
    url: str
    checksum: str | None = None
    size: float = 0
    member: str | None = None
    downloadable: bool = True

    @property
    def cached(self) -> Path:
        return cache_dir() / self.path

    @property
    def partial(self) -> Path:
        return cache_dir() / f"{self.path}.partial"

    def local(self, data_dir: Path | None) -> Path | None:
        """The file if it is already here. An empty or damaged copy in the cache does not count."""
        if data_dir is not None and (data_dir / self.path).is_file():
            return data_dir / self.path
        if not (self.cached.is_file() and self.cached.stat().st_size):
            return None
        if self.checksum is None:
            return self.cached
        import pooch

        algorithm, _, digest = self.checksum.rpartition(":")
        return self.cached if pooch.file_hash(str(self.cached), algorithm or "sha256") == digest else None

    def fetch(self, data_dir: Path | None) -> Path:
        if found := self.local(data_dir):
            return found
        advice = f"Get it from {self.url} and put it at {self.cached}, or at DIR/{self.path} and pass --data_dir=DIR."
        if not self.downloadable:
            raise DataError(f"{self.path} cannot be downloaded automatically. {advice}")
        try:
            self._extract(self.member) if self.member else self._download()
        except (OSError, zipfile.BadZipFile, KeyError) as error:
            raise DataError(f"Could not download {self.path} ({error}). {advice}") from error
        return self.cached

    def _download(self) -> None:
        import pooch

        from experiments.datasets.downloads import DownloadError, ResumingDownloader

        logging.warning("Downloading %s to %s", self.url, self.cached)
        pooch.get_logger().setLevel("WARNING")
        self.cached.unlink(missing_ok=True)
        store = pooch.create(cache_dir(), "", registry={self.path: self.checksum}, urls={self.path: self.url})
        try:
            store.fetch(self.path, downloader=ResumingDownloader(self.partial))
        except ValueError as error:
            raise DownloadError("it does not match its checksum") from error

    def _extract(self, member: str) -> None:
        """The archive is kept for its other members, unless it proves to be damaged."""
        whole = replace(self, path=str(PurePosixPath(self.path).with_name("archive.zip")), checksum=None, member=None)
        if not whole.local(None):
            whole._download()
        try:
            with zipfile.ZipFile(whole.cached) as archive, replacing(self.cached) as temporary:
                temporary.write_bytes(archive.read(member))
        except (zipfile.BadZipFile, KeyError):
            whole.cached.unlink()
            raise


def fetch_large(sources: Sequence[Source], data_dir: Path | None, working_share: float) -> list[Path]:
    """First say what will be downloaded, and check that it fits, with `working_share` of it again to work in."""
    if missing := [source for source in sources if not source.local(data_dir)]:
        from experiments.datasets.downloads import remote_size

        sizes = [remote_size(source.url) or source.size for source in missing]
        remaining = sum(sizes) - sum(source.partial.stat().st_size for source in missing if source.partial.exists())
        listed = ", ".join(f"{source.cached.name} ({_size(size)})" for source, size in zip(missing, sizes, strict=True))
        cache_dir().mkdir(parents=True, exist_ok=True)
        needed, free = remaining + working_share * sum(sizes), shutil.disk_usage(cache_dir()).free
        if needed > free:
            raise DataError(
                f"Downloading {listed} needs {_size(needed)}, but {cache_dir()} has {_size(free)} free. "
                "Set SCR_DINO_CACHE to a folder on a larger disk, or pass --data_dir if you have the files."
            )
        logging.warning(
            "To download: %s, for %s. %s has %s free. If it is stopped, the same command resumes it.",
            *(_size(remaining), listed, cache_dir(), _size(free)),
        )
    return [source.fetch(data_dir) for source in sources]


def _size(count: float) -> str:
    return str(tqdm.format_sizeof(count, "B"))
