"""Where a data file comes from: the user's folder, the cache, or a download."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests
from absl import logging

from shift_core.data.files import replacing
from shift_core.training.cache import cache_dir


class DataError(OSError):
    """A data file is missing or damaged."""


@dataclass(frozen=True)
class Source:
    """One file. `path` is its place under `--data_dir` and under the cache.

    `sha256` is None where no checksum is known. `member` names the file inside a downloaded archive.
    A source that is not `downloadable` must be fetched or prepared by hand.
    """

    path: str
    url: str
    sha256: str | None = None
    size: str = "under 5 MB"
    member: str | None = None
    downloadable: bool = True

    def local(self, data_dir: Path | None) -> Path | None:
        """The file if it is already here. A damaged copy in the cache does not count."""
        if data_dir is not None and (data_dir / self.path).is_file():
            return data_dir / self.path
        cached = cache_dir() / self.path
        return cached if cached.is_file() and self._is_intact(cached) else None

    def fetch(self, data_dir: Path | None) -> Path:
        if found := self.local(data_dir):
            return found
        cached = cache_dir() / self.path
        advice = f"Get it from {self.url} and put it at {cached}, or at DIR/{self.path} and pass --data_dir=DIR."
        if not self.downloadable:
            raise DataError(f"{self.path} cannot be downloaded automatically. {advice}")
        logging.warning("Downloading %s (%s) to %s", self.url, self.size, cached)
        cached.parent.mkdir(parents=True, exist_ok=True)
        try:
            with replacing(cached) as temporary:
                pooch.HTTPDownloader(progressbar=True, timeout=30)(self.url, str(temporary), None)
                if self.member:
                    with zipfile.ZipFile(temporary) as archive:
                        content = archive.read(self.member)
                    temporary.write_bytes(content)
                if not self._is_intact(temporary):
                    raise DataError(f"The download of {self.path} does not match its checksum. {advice}")
        except (requests.RequestException, zipfile.BadZipFile, KeyError) as error:
            raise DataError(f"Could not download {self.path} ({type(error).__name__}). {advice}") from error
        return cached

    def _is_intact(self, file: Path) -> bool:
        if self.sha256 is None:
            return True
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == self.sha256
