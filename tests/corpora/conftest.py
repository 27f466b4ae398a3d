import json

import pytest

from eventlens.corpora.loading import load_corpus


@pytest.fixture
def write_file(tmp_path):
    """Write text, or records as JSON Lines, under `tmp_path`."""

    def write(name, content):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write


@pytest.fixture
def load_own_corpus(tmp_path, write_file):
    """Write files to own/mine under `tmp_path`, and load them."""

    def load(files, **options):
        for name, content in files.items():
            write_file(f"own/mine/{name}", content)
        return load_corpus("mine", tmp_path, **options)

    return load
