import errno
import json
import os
import stat
import subprocess
import sys

import pytest
from pydantic import BaseModel

from eventlens.runtime.errors import EventlensError, InputError, ModelError
from eventlens.runtime.files import read_versioned, write_atomically, write_json
from tests.tiny import ROOT


class Config(BaseModel):
    format: int = 2
    width: int


def read_config(directory, stored):
    (directory / "model.json").write_text(json.dumps(stored))
    return read_versioned(directory / "model.json", Config)


@pytest.mark.parametrize("stored", [{"format": 1}, {"format": 2}, {}])
def test_earlier_and_unversioned_formats_open(tmp_path, stored):
    assert read_config(tmp_path, {**stored, "width": 8}).width == 8


def test_newer_format_is_reported_before_its_fields_are_validated(tmp_path):
    with pytest.raises(ModelError, match=r"format 3.*up to format 2\. Upgrade eventlens"):
        read_config(tmp_path, {"format": 3, "widths": [8]})


@pytest.mark.parametrize("stored", [[], {}, {"format": "new", "width": 8}])
def test_invalid_config_is_a_model_error(tmp_path, stored):
    with pytest.raises(ModelError, match=r"model\.json is truncated or corrupt"):
        read_config(tmp_path, stored)


def test_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_replacing_a_symlink_writes_its_target_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "private/out.json", tmp_path / "link.json"
    write_json(target, "old")
    target.chmod(0o600)
    link.symlink_to(target)
    write_json(link, "new")
    assert link.is_symlink() and json.loads(target.read_text()) == "new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_replacing_a_directory_keeps_its_mode_and_drops_its_files(tmp_path):
    (directory := tmp_path / "model").mkdir(mode=0o700)
    (directory / "old").touch()
    with write_atomically(directory) as temporary_path:
        write_json(temporary_path / "new", 1)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model", "new"]
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700


def test_pipe_is_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "out.json")
    with pytest.raises(InputError, match="device or a pipe"):
        write_json(path, 1)
    assert path.is_fifo()


def test_full_filesystem_error_names_the_path_and_remedy(tmp_path):
    with (
        pytest.raises(EventlensError, match=r"out\.csv cannot be written: No space.*Free some"),
        write_atomically(tmp_path / "out.csv"),
    ):
        raise OSError(errno.ENOSPC, "write failed")
    assert not any(tmp_path.iterdir())


def test_temporary_directory_of_a_killed_process_is_removed_by_the_next_write(tmp_path):
    script = (
        "import os, pathlib, sys; from eventlens.runtime.files import write_atomically\n"
        "with write_atomically(pathlib.Path(sys.argv[1])) as path: path.touch(); os._exit(0)"
    )
    path = tmp_path / "out[1].json"
    subprocess.run([sys.executable, "-c", script, path], cwd=ROOT / "lib", check=True)
    assert any(tmp_path.glob(".unfinished-*"))
    write_json(path, 1)
    assert list(tmp_path.iterdir()) == [path]


def test_temporary_directory_of_a_concurrent_write_is_kept(tmp_path):
    with write_atomically(path := tmp_path / "out.json") as temporary_path:
        temporary_path.write_text("slow")
        write_json(path, "fast")
    assert path.read_text() == "slow"
