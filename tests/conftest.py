import os

import pytest
from hypothesis import settings

from tests import tiny

os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["OMP_NUM_THREADS"] = "1"  # tiny models gain nothing from threads
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # `make test-gpu` names one

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def session_scratch(tmp_path_factory):
    os.environ["EVENTLENS_SCRATCH"] = str(tmp_path_factory.mktemp("scratch"))


@pytest.fixture
def cold_scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENTLENS_SCRATCH", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return tiny.make_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def tiny_chat_model(tmp_path_factory):
    return tiny.make_chat_model(tmp_path_factory.mktemp("chat"))
