"""An in-process mock of the Hugging Face Hub. It opens no socket."""

import hashlib
from pathlib import Path

import pytest


class MockHub:
    """One repository, whose main branch is the directory that was published last."""

    name = "example/model"

    def __init__(self):
        self.commits, self.urls = {}, []

    def publish(self, directory):
        commit = f"{len(self.commits) + 1:040x}"
        self.commits[commit] = Path(directory)
        return commit

    def respond(self, url):
        """Return the status, headers and body for `url`."""
        self.urls.append(str(url))
        if "/tree/" in url.path:
            return 200, {}, b"[]"
        revision, _, filename = url.path.partition("/resolve/")[2].partition("/")
        commit = revision if revision in self.commits else max(self.commits)
        path, headers = self.commits[commit] / filename, {"X-Repo-Commit": commit}
        if not path.is_file():
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        content = path.read_bytes()
        return 200, headers | {"ETag": hashlib.sha256(content).hexdigest()}, content


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    from huggingface_hub import constants, set_client_factory
    from huggingface_hub.utils import _http

    hub, http = MockHub(), _http.httpx2

    def handle_request(request):
        status, headers, content = hub.respond(request.url)
        return http.Response(status, headers=headers, content=content)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    set_client_factory(lambda: http.Client(transport=http.MockTransport(handle_request)))
    yield hub
    set_client_factory(_http.default_client_factory)
