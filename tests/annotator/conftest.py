import os
import signal
import subprocess
import sys
from unittest import mock

import pytest

from eventlens import Annotator
from eventlens.cli import main
from tests.annotator.bundles import make_tagger_bundle
from tests.tiny import ROOT


@pytest.fixture(scope="session")
def annotator():
    return Annotator.load(threads=2)


@pytest.fixture(scope="session")
def tagger_bundle(tmp_path_factory):
    return make_tagger_bundle(tmp_path_factory.mktemp("english"))


@pytest.fixture(scope="session")
def chinese_bundle(tmp_path_factory):
    return make_tagger_bundle(tmp_path_factory.mktemp("chinese"), "zh")


@pytest.fixture
def eventlens(monkeypatch, capsys, tmp_path):
    """Runs the command in this process in `tmp_path`, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("eventlens.cli.run.keep_freed_memory", lambda: None)
    handler = signal.getsignal(signal.SIGTERM)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["eventlens", *map(str, arguments)])
        with mock.patch.dict(os.environ), pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        code = exit_info.value.code
        return (1, out, err + code) if isinstance(code, str) else (code, out, err)

    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def run_script():
    """Runs Python source with arguments in a new process, and returns its standard output."""

    def run(source, *arguments):
        command = [sys.executable, "-c", source, *arguments]
        return subprocess.check_output(command, cwd=ROOT / "lib", text=True, timeout=300).strip()

    return run
