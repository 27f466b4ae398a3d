"""Downloads, against a loopback server."""

import hashlib
import io
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from eventlens.corpora import sources
from eventlens.corpora.catalogue import PUBLIC_READERS
from eventlens.corpora.settings import PUBLIC_NAMES
from eventlens.runtime.errors import EventlensError

FILES = {"data/a.txt": b"It sank.", "data/b.txt": b"Help came."}
DIGESTS = "".join(hashlib.sha256(content).hexdigest() for content in FILES.values())
ORIGIN = {
    "repository": "maker/ferries",
    "commit": "abc",
    "digest": hashlib.sha256(DIGESTS.encode()).hexdigest(),
}
SOURCES = {
    "ferries": sources.Source(**ORIGIN, files={"data/{}.txt": "a b"}),
    "listed": sources.Source(**ORIGIN, files={"data/{}.txt": "a b"}, archive=True),
    "globbed": sources.Source(**ORIGIN, globs=["data/*.txt"], archive=True),
}


def build_archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, content in {**FILES, "data/old/a.txt": b"Unused."}.items():
            member = tarfile.TarInfo(f"ferries-abc/{path}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


RESPONSES = {f"abc/{path}": content for path, content in FILES.items()}
RESPONSES["tar.gz/abc"] = build_archive()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.removeprefix("/maker/ferries/")
        self.server.requests.append(path)
        if self.server.requests.count(path) <= self.server.rejection_count:
            self.send_response(429)
            self.send_header("Retry-After", str(self.server.retry_after))
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(RESPONSES[path])))
        self.end_headers()
        self.wfile.write(self.server.responses[path])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.responses, server.requests = dict(RESPONSES), []
        server.rejection_count = server.retry_after = 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for host in ("FILE_HOST", "ARCHIVE_HOST"):
            monkeypatch.setattr(sources, host, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(sources, "BACKOFF_SECONDS", 0.001)
        monkeypatch.setattr(sources, "load_sources", lambda: SOURCES)
        monkeypatch.setattr(sources, "user_cache_path", lambda _: tmp_path / "cache")
        monkeypatch.delenv("EVENTLENS_CORPORA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def read_tree(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    ("name", "expected_requests"),
    [
        ("ferries", ["abc/data/a.txt", "abc/data/b.txt"]),
        ("listed", ["tar.gz/abc"]),
        ("globbed", ["tar.gz/abc"]),
    ],
)
def test_source_is_downloaded_once_and_silently(server, capfd, name, expected_requests):
    directory = sources.fetch_source(name)
    assert sources.fetch_source(name) == directory
    assert read_tree(directory) == FILES
    assert sorted(server.requests) == expected_requests
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["ferries", "globbed"])
def test_http_429_is_retried(server, name):
    server.rejection_count = 4
    assert read_tree(sources.fetch_source(name)) == FILES


def test_retry_after_header_is_respected(server):
    server.rejection_count = server.retry_after = 1
    start = time.monotonic()
    sources.fetch_source("globbed")
    assert time.monotonic() - start >= 1


def test_persistent_http_429_is_an_error(server):
    server.rejection_count = 100
    with pytest.raises(EventlensError, match=r"failed: .*429"):
        sources.fetch_source("globbed")
    assert len(server.requests) == 7


def test_truncated_download_resumes_with_the_missing_file(server):
    server.responses["abc/data/b.txt"] = b"Help"
    with pytest.raises(EventlensError, match="Run again to resume"):
        sources.fetch_source("ferries")
    server.responses, server.requests = RESPONSES, []
    assert read_tree(sources.fetch_source("ferries")) == FILES
    assert server.requests == ["abc/data/b.txt"]


def test_invalid_archive_is_not_cached(server):
    server.responses["tar.gz/abc"] = b"x" * len(RESPONSES["tar.gz/abc"])
    with pytest.raises(EventlensError, match="failed"):
        sources.fetch_source("globbed")
    server.responses = RESPONSES
    assert read_tree(sources.fetch_source("globbed")) == FILES


def test_corrupt_download_is_not_cached(server):
    server.responses["abc/data/b.txt"] = b"Help left."
    with pytest.raises(EventlensError, match="truncated or corrupt"):
        sources.fetch_source("ferries")
    server.responses = RESPONSES
    assert read_tree(sources.fetch_source("ferries")) == FILES


def test_local_copy_is_verified(server, tmp_path, write_file, monkeypatch):
    monkeypatch.setenv("EVENTLENS_CORPORA", str(tmp_path))
    with pytest.raises(EventlensError, match=r"lacks data/a\.txt"):
        sources.fetch_source("ferries")
    for path, content in FILES.items():
        write_file(f"ferries/{path}", content.decode())
    assert sources.fetch_source("ferries") == tmp_path / "ferries"
    changed_path = write_file("ferries/data/a.txt", "It swam.")
    with pytest.raises(EventlensError, match="truncated or changed"):
        sources.fetch_source("ferries")
    assert changed_path.exists()
    assert server.requests == []


def test_settings_name_every_public_corpus():
    assert sorted(PUBLIC_NAMES) == sorted(PUBLIC_READERS)
