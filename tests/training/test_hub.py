import logging
import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoModel

from eventlens.runtime.errors import ModelError
from eventlens.training.encoder import Encoder
from eventlens.training.hub import digest_model, load_weights, pin_revision


@pytest.fixture
def directory(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "model")


def convert_to_bin(directory, **options):
    path = directory / "model.safetensors"
    torch.save(load_file(path), directory / "pytorch_model.bin", **options)
    path.unlink()


def assert_same_weights(actual, directory):
    expected = load_file(Path(directory, "model.safetensors"))
    torch.testing.assert_close(actual.state_dict(), expected)


def test_bin_checkpoint_is_not_sent_for_conversion(directory, tiny_bert, mock_hub, monkeypatch):
    convert_to_bin(directory)
    mock_hub.publish(directory)
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", convert := Mock())
    assert_same_weights(load_weights(AutoModel, mock_hub.name), tiny_bert)
    convert.assert_not_called()
    assert all("/resolve/" in url for url in mock_hub.urls if mock_hub.name in url)


def test_sharded_checkpoint_is_downloaded(tiny_bert, mock_hub, tmp_path):
    load_weights(AutoModel, tiny_bert).save_pretrained(tmp_path / "shards", max_shard_size="50KB")
    assert (tmp_path / "shards/model.safetensors.index.json").exists()
    mock_hub.publish(tmp_path / "shards")
    assert_same_weights(load_weights(AutoModel, mock_hub.name), tiny_bert)


@pytest.mark.parametrize("suffix", ["", "@main"])
def test_branch_resolves_to_its_current_commit(tiny_bert, mock_hub, suffix):
    model, first = mock_hub.name + suffix, mock_hub.publish(tiny_bert)
    pinned, digest = pin_revision(model), digest_model(model)
    second = mock_hub.publish(tiny_bert)
    assert pin_revision(pinned) == pinned == f"{mock_hub.name}@{first}"
    assert pin_revision(model) == f"{mock_hub.name}@{second}"
    assert digest_model(model) != digest


def test_directory_digest_depends_on_its_files(directory, tiny_bert):
    assert digest_model(str(directory)) == digest_model(tiny_bert)
    convert_to_bin(directory)
    assert digest_model(str(directory)) != digest_model(tiny_bert)


@pytest.mark.parametrize("renamed", ["", "layer.1.output"])
def test_unrecognized_weight_names_raise(directory, renamed):
    weights = load_file(path := directory / "model.safetensors")
    save_file({f"{k}_x" if renamed in k else k: w.clone() for k, w in weights.items()}, path)
    with pytest.raises(ModelError, match=r"lacks \d+ weights of BertModel"):
        Encoder.load(directory)


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["*"], "cannot be loaded"),
        (["*.safetensors"], "model.safetensors"),
        (["tokenizer*", "vocab*"], "no tokenizer files"),
        (["tokenizer.json", "vocab*"], "no tokenizer files"),
    ],
)
def test_incomplete_directory_raises(tiny_bert, tmp_path, patterns, message):
    shutil.copytree(tiny_bert, tmp_path / "model", ignore=shutil.ignore_patterns(*patterns))
    with pytest.raises(ModelError, match=message):
        Encoder.load(tmp_path / "model")


def test_legacy_checkpoint_raises_with_the_remedy(directory):
    convert_to_bin(directory, _use_new_zipfile_serialization=False)
    with pytest.raises(ModelError, match=r"predates torch 1\.6.*model\.safetensors"):
        Encoder.load(directory)


def test_hub_kernels_are_disabled(tiny_bert):
    assert not Encoder.load(tiny_bert).train().model.use_kernels


def test_loading_is_quiet_and_leaves_global_state_unchanged(tiny_bert, caplog, capsys, monkeypatch):
    def get_state():
        settings = transformers.logging
        return dict(os.environ), settings.get_verbosity(), settings.is_progress_bar_enabled()

    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    expected = get_state()
    Encoder.load(tiny_bert, layers=1)  # the unused layer would be reported
    logging.getLogger("transformers.modeling_utils").warning("LOAD REPORT of the host")
    assert get_state() == expected
    assert caplog.messages == ["LOAD REPORT of the host"]
    assert "Loading weights" not in capsys.readouterr().err
