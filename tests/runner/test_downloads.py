import hashlib
import shutil
import socket
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest

from experiments.datasets import downloads
from experiments.datasets.sources import DataError, Source, fetch_large
from tests.runner.server import serving

CONTENT = np.random.default_rng(0).bytes(2**22)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("SCR_DINO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "FIRST_PAUSE_SECONDS", 0)
    (tmp_path / "file").write_bytes(CONTENT)
    with serving(tmp_path) as server:
        server.source = Source("set/file", f"{server.url}/file")
        yield server


@pytest.mark.parametrize("checksum", [SHA256, f"md5:{hashlib.md5(CONTENT).hexdigest()}"])
def test_downloads_are_checked_cached_and_repaired(server, tmp_path, checksum):
    source = Source("set/file", f"{server.url}/file", checksum)
    source.fetch(None).write_bytes(b"damaged")
    assert source.fetch(None).read_bytes() == CONTENT
    (tmp_path / "file").write_bytes(b"changed")
    assert source.fetch(None).read_bytes() == CONTENT
    with pytest.raises(DataError, match="checksum"):
        Source("set/other", f"{server.url}/file", checksum).fetch(None)
    assert [path.name for path in (tmp_path / "cache/set").iterdir() if path.suffix != ".lock"] == ["file"]
    assert all(headers["User-Agent"].startswith("scr-dino/") for headers in server.seen)


def test_an_archive_is_downloaded_once_for_all_its_members(server, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in "ab":
            archive.writestr(f"inner/{name}", name)
    for name in "ab":
        assert Source(f"set/{name}", f"{server.url}/all.zip", member=f"inner/{name}").fetch(None).read_text() == name
    assert len(server.seen) == 1


def test_cuts_and_busy_replies_are_survived_without_fetching_anything_twice(server):
    server.faults = ["cut"] * 5 + [503, 429]
    assert server.source.fetch(None).read_bytes() == CONTENT
    assert server.seen[-1]["Range"] == f"bytes={len(CONTENT) * 31 // 32}-"


@pytest.mark.parametrize("meanwhile", ["nothing", "replaced", "shortened", "no ranges"])
def test_a_later_run_resumes_only_the_same_file(server, tmp_path, meanwhile):
    server.faults = ["cut", 403]
    with pytest.raises(DataError, match="HTTP 403"):
        server.source.fetch(None)
    content = {"replaced": CONTENT[::-1], "shortened": CONTENT[:9]}.get(meanwhile, CONTENT)
    (tmp_path / "file").write_bytes(content)
    server.faults = [meanwhile]
    assert server.source.fetch(None).read_bytes() == content
    assert server.seen[2]["Range"] == f"bytes={len(CONTENT) // 2}-"


@pytest.mark.parametrize(
    ("fault", "content", "reason"),
    [
        (404, b"x", "HTTP 404 Not Found"),
        (503, b"x", "HTTP 503"),
        (202, b"", "HTTP 202"),
        (None, b"", "empty file"),
        ("page", b"<p>", "web page"),
        ("cut", b"x", "keeps breaking"),
    ],
)
def test_a_bad_reply_is_named_and_not_cached(server, tmp_path, fault, content, reason):
    (tmp_path / "file").write_bytes(content)
    server.faults = [fault] * 9
    with pytest.raises(DataError, match=f"{reason}.*{server.url}/file and put it at .*cache.set.file.*--data_dir"):
        server.source.fetch(None)
    assert server.source.local(None) is None


def test_a_dead_host_is_reported(server):
    with socket.socket() as unused, pytest.raises(DataError, match="no answer"):
        unused.bind(("127.0.0.1", 0))
        Source("set/file", f"http://127.0.0.1:{unused.getsockname()[1]}/file").fetch(None)


def test_a_full_disk_is_found_before_anything_is_downloaded(server, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=5e6))
    with pytest.raises(DataError, match=r"file \(4.19MB\) needs 6.29MB, but .* has 5.00MB free"):
        fetch_large([server.source], None, working_share=0.5)
    assert not server.seen
