"""Opening bundles, and running format-2 bundles that have a DESED tagger."""

import shutil

import pytest

from eventlens import Annotator
from eventlens.documents import UNTYPED
from eventlens.inference.bundle import BUNDLE_FORMAT, Bundle, write_manifest
from eventlens.runtime.errors import MissingExtraError, ModelError
from eventlens.runtime.files import write_json
from eventlens.tagger.tagger import Tagger
from tests.annotator.bundles import BUNDLE, STORY


@pytest.fixture
def bundle_copy(tmp_path):
    return shutil.copytree(BUNDLE, tmp_path / "copy")


@pytest.mark.parametrize("name", ["tagger/head.safetensors", "bundle.json"])
def test_truncated_file_is_named(bundle_copy, name):
    (bundle_copy / name).write_bytes((bundle_copy / name).read_bytes()[:100])
    with pytest.raises(ModelError, match=f"{name} is truncated"):
        Annotator.load(bundle_copy)


def test_missing_file_is_named(bundle_copy):
    (bundle_copy / "tagger/tagger.json").unlink()
    with pytest.raises(ModelError, match=r"tagger\.json is missing"):
        Annotator.load(bundle_copy)


def test_newer_format_is_rejected(tmp_path):
    write_json(tmp_path / "bundle.json", {"format": BUNDLE_FORMAT + 1, "language": {"new": 1}})
    with pytest.raises(ModelError, match="Upgrade eventlens"):
        Annotator.load(tmp_path)


def test_directory_without_models_is_not_a_bundle(tmp_path):
    with pytest.raises(ModelError, match="neither joint/ nor tagger/"):
        write_manifest(tmp_path)
    with pytest.raises(ModelError, match="is not a bundle"):
        Annotator.load(tmp_path)


def test_manifest_covers_every_file_but_the_card(tmp_path):
    write_json(tmp_path / "joint/config.json", {})
    (tmp_path / "README.md").write_text("card")
    assert write_manifest(tmp_path) == write_manifest(tmp_path)
    (tmp_path / "README.md").write_text("edited")
    manifest = Bundle.open(tmp_path).manifest
    assert (manifest.format, list(manifest.files)) == (2, ["joint/config.json"])


def test_bundle_names_the_extra_that_it_needs(tagger_bundle, monkeypatch):
    monkeypatch.setattr("eventlens.runtime.errors.find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r"pip install 'eventlens\[training\]'"):
        Annotator.load(tagger_bundle)
    with pytest.raises(MissingExtraError, match=r"pip install 'eventlens\[papers\]'"):
        Annotator.load(BUNDLE)
    assert Annotator.load().notice is None


def test_tagger_supplies_triggers_and_types_and_the_joint_model_the_rest(tagger_bundle):
    annotator = Annotator.load(tagger_bundle)
    document = annotator.annotate(STORY, date="2021-03-02")
    tagger_types = set(Tagger.load(tagger_bundle / "tagger").config.types)
    assert "died" in {event.text for event in document.events}
    assert {event.type for event in document.events} <= tagger_types
    assert all(event.ground and event.factuality for event in document.events)
    assert document.times and document.links is not None
    died = next(event for event in document.events if event.text == "died")
    spans = [{"start": died.start, "end": died.end}, {"start": 0, "end": 1}]
    events = annotator.annotate(STORY, events=spans).events
    assert [event.type for event in events] == [died.type, UNTYPED]


def test_chinese_bundle_only_detects_and_says_so(chinese_bundle):
    annotator = Annotator.load(chinese_bundle)
    events = annotator.annotate("菜里有头发。Two people died.").events
    assert events and not any(event.ground or event.frame for event in events)
    assert "English only" in annotator.notice


def test_tagger_loads_lazily_leaves_its_host_alone_and_rejects_a_fork(tagger_bundle, run_script):
    source = """
import multiprocessing, os, sys
from eventlens import Annotator
annotator = Annotator.load(sys.argv[1])
annotator.annotate("It sank.", events=[{"start": 3, "end": 7, "type": "Custom"}])
print("torch" in sys.modules)

import peft, transformers  # what they set on import is not eventlens's doing
def get_state():
    logging = transformers.logging
    return {*os.environ.items(), logging.get_verbosity(), logging.is_progress_bar_enabled()}
state = get_state()
annotator.annotate("It sank.")
print(get_state() ^ state)

def annotate(text):
    return annotator.annotate(text)
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        pool.apply_async(annotate, ["It sank."]).get(60)
    except Exception as error:
        print(type(error).__name__)
"""
    assert run_script(source, tagger_bundle).splitlines() == ["False", "set()", "WorkerError"]
