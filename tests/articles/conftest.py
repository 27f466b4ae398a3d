import io

import pytest

from tests.articles.helpers import read_all


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content="It sank."):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def read_file(write_file):
    return lambda name, content, **options: read_all(write_file(name, content), **options)


@pytest.fixture
def read_stdin(monkeypatch):
    def read_stdin(content, **options):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
        return read_all("-", **options)

    return read_stdin
