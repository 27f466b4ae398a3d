import shutil

import pytest

from eventlens.runtime.errors import EventlensError
from eventlens.runtime.files import read_json, write_json
from eventlens.tagger.tagger import Tagger
from tests.tiny import ROOT


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/format-1/bundle/tagger", tmp_path / "tagger")


def test_saved_tagger_records_its_format(directory, tmp_path):
    Tagger.load(directory).save(tmp_path / "saved")
    assert read_json(tmp_path / "saved/tagger.json")["format"] == 1


def test_newer_format_raises(directory):
    write_json(directory / "tagger.json", {**read_json(directory / "tagger.json"), "format": 2})
    with pytest.raises(EventlensError, match="Upgrade eventlens"):
        Tagger.load(directory)


def test_truncated_head_file_raises(directory):
    head = directory / "head.safetensors"
    head.write_bytes(head.read_bytes()[:-10])
    with pytest.raises(EventlensError, match=r"head\.safetensors is truncated"):
        Tagger.load(directory)


def test_tagger_stored_without_split_subwords_keeps_its_tokenization(directory):
    assert not Tagger.load(directory).config.split_subwords
