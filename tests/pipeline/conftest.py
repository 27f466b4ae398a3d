import shutil

import pytest

from tests.pipeline.projects import Project
from tests.tiny import ROOT


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working directory that holds only the default params.yaml."""
    shutil.copy(ROOT / "params.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
