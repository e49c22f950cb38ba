"""A downloader for pooch that names itself, retries and resumes; pooch's own does none of these."""

import time
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import requests
from filelock import FileLock
from tqdm.auto import tqdm
from urllib3.util import Retry

# Attempts in a row that get no further.
ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 1.0
TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 2**16
_BUSY = (408, 429, 500, 502, 503, 504)


class DownloadError(OSError):
    """The message is the reason alone, like "HTTP 404 Not Found"."""


def remote_size(url: str) -> int | None:
    """In bytes, or None if the server does not say."""
    try:
        with _session() as session:
            reply = session.head(url, timeout=TIMEOUT_SECONDS, allow_redirects=True)
    except requests.RequestException:
        return None
    return _whole_size(reply) if reply.ok else None


@dataclass(frozen=True)
class ResumingDownloader:
    """What has arrived stays in `partial`, so a later attempt or a later run goes on from there."""

    partial: Path

    def __call__(self, url: str, destination: str, _: Any = None) -> None:
        with FileLock(self._beside(".lock")), _session() as session:
            furthest, failures = self._received(), 0
            while reason := self._attempt(session, url):
                failures = 1 if self._received() > furthest else failures + 1
                furthest = max(furthest, self._received())
                if failures == ATTEMPTS:
                    raise DownloadError(f"{reason}; a rerun goes on from byte {self._received():,}")
                time.sleep(FIRST_PAUSE_SECONDS * 2 ** (failures - 1))
            self.partial.replace(destination)
            self._beside(".version").unlink()

    def _attempt(self, session: requests.Session, url: str) -> str | None:
        """None once the file is whole, and otherwise why another attempt is needed."""
        start = self._received()
        headers = {"Range": f"bytes={start}-"} if start else {}
        try:
            reply = session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS)
        except requests.RequestException as error:
            raise DownloadError(f"no answer from the server: {type(error).__name__}") from error
        with reply:
            size, status = _whole_size(reply), f"HTTP {reply.status_code} {reply.reason}"
            version = repr((size, reply.headers.get("ETag") or reply.headers.get("Last-Modified")))
            resumes = reply.status_code == requests.codes.partial_content
            if reply.status_code == requests.codes.range_not_satisfiable or (resumes and version != self._version()):
                self.partial.unlink(missing_ok=True)
                return "the file changed on the server"
            if not (resumes or reply.status_code == requests.codes.ok):
                raise DownloadError(status)
            if reply.headers.get("Content-Type", "").startswith("text/html"):
                raise DownloadError(f"{status}, with a web page in place of the file")
            self._beside(".version").write_text(version)
            if not self._write(reply, start if resumes else 0, size):
                return "the connection keeps breaking"
        if not self._received():
            raise DownloadError(f"{status}, with an empty file")
        return None

    def _write(self, reply: requests.Response, start: int, size: int | None) -> bool:
        """Whether the whole file has now arrived."""
        bar = tqdm(desc=self.partial.stem, total=size, initial=start, unit="B", unit_scale=True, disable=None)
        with self.partial.open("ab" if start else "wb") as file, bar:
            try:
                for chunk in reply.iter_content(_CHUNK_BYTES):
                    bar.update(file.write(chunk))
            except requests.RequestException:
                return False
            return size in (None, file.tell())

    def _received(self) -> int:
        return self.partial.stat().st_size if self.partial.exists() else 0

    def _version(self) -> str | None:
        return self._beside(".version").read_text() if self._beside(".version").exists() else None

    def _beside(self, suffix: str) -> Path:
        return self.partial.with_suffix(suffix)


def _session() -> requests.Session:
    """Some hosts refuse a library's default User-Agent. Ranges count the file's own bytes only if it is not encoded."""
    session = requests.Session()
    agent = f"scr-dino/{metadata.version('scr-dino')} (research data set downloader)"
    session.headers.update({"User-Agent": agent, "Accept-Encoding": "identity"})
    retry = Retry(ATTEMPTS - 1, status_forcelist=_BUSY, backoff_factor=FIRST_PAUSE_SECONDS, raise_on_status=False)
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
    return session


def _whole_size(reply: requests.Response) -> int | None:
    text = reply.headers.get("Content-Range", "").rpartition("/")[2] or reply.headers.get("Content-Length", "")
    return int(text) if text.isdigit() and "Content-Encoding" not in reply.headers else None
