import shutil

import pytest

from eventlens import Annotator
from eventlens.corpora.loading import load_corpus
from eventlens.corpora.validation import summarize_corpus
from eventlens.export.bundle import ModelDirectories, export_bundle
from eventlens.export.card import Provenance, Score
from eventlens.inference.bundle import JOINT, PRETRAINED_DIRECTORY, Bundle
from eventlens.runtime.files import read_json, write_json
from tests.tiny import ROOT

STORED_BUNDLE = ROOT / "tests/fixtures/format-1/bundle"
JOINT_MODEL, GENERATOR = PRETRAINED_DIRECTORY / JOINT, STORED_BUNDLE / "generator"


@pytest.fixture
def copy_part(tmp_path):
    """Return a function that copies a part of the stored bundle, and changes its config."""

    def copy(part, **changes):
        config = shutil.copytree(STORED_BUNDLE / part, tmp_path / part) / f"{part}.json"
        write_json(config, read_json(config) | changes)
        return config.parent

    return copy


def export(tmp_path, models, **provenance):
    """Return the names in the exported bundle, its card, and the export's notice."""
    directory = tmp_path / "bundle"
    notice = export_bundle(directory, models, Provenance(**provenance))
    parts = {path.name for path in directory.iterdir() if path.is_dir()}
    return parts, (directory / "README.md").read_text(encoding="utf-8"), notice


def test_role_models_are_announced_when_the_tagger_reads_dialogues(tmp_path, copy_part):
    models = ModelDirectories(JOINT_MODEL, copy_part("tagger"), GENERATOR)
    parts, card, notice = export(tmp_path, models)
    assert parts == {"joint", "tagger", "generator"}
    assert "trained on the corpus's conversations" in notice
    assert notice in card


def test_plain_tagger_brings_no_generator(tmp_path, copy_part):
    tagger = copy_part("tagger", attention="plain", utterances=0)
    parts, card, notice = export(tmp_path, ModelDirectories(JOINT_MODEL, tagger, GENERATOR))
    assert (parts, notice) == ({"joint", "tagger"}, None)
    assert "role models" not in card


def test_generator_without_role_models_has_no_notice(tmp_path, copy_part):
    models = ModelDirectories(JOINT_MODEL, copy_part("tagger"), copy_part("generator", roles=[]))
    assert export(tmp_path, models)[2] is None


def test_bundle_without_a_tagger_annotates_like_its_joint_model(tmp_path):
    parts, _, notice = export(tmp_path, ModelDirectories(JOINT_MODEL, generator=GENERATOR))
    assert (parts, notice) == ({"joint"}, None)
    text = "Police arrested a man on Monday."
    assert Annotator.load(tmp_path / "bundle").annotate(text) == Annotator.load().annotate(text)


def test_chinese_bundle_says_that_it_only_detects(tmp_path, copy_part):
    models = ModelDirectories(tagger=copy_part("tagger", language="zh"), generator=GENERATOR)
    assert "English only" in export(tmp_path, models)[1]
    assert Bundle.open(tmp_path / "bundle").manifest.language == "zh"


def test_card_lists_data_scores_and_parameters_without_local_paths(tmp_path, copy_part):
    encoder = str(tmp_path / "my-bert")
    corpus = summarize_corpus(load_corpus("sample", ROOT / "data"))
    _, card, _ = export(
        tmp_path,
        ModelDirectories(JOINT_MODEL, copy_part("tagger", encoder=encoder), GENERATOR),
        corpora=[corpus],
        scores=[Score("joint", "a|b", "trigger", 11.5, None)],
        parameters={"tagger": {"encoder": encoder}},
        derives_from_pretrained=True,
    )
    assert f"| sample | {corpus.train.events} |" in card
    assert "| joint | a\\|b | trigger | 11.5 |  |" in card
    assert '| tagger.encoder | "my-bert" |' in card
    assert "model-labelled" in card
    assert "CC BY-SA 4.0" in card
    assert str(tmp_path) not in card
