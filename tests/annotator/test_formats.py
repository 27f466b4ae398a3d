"""Every release must open tests/fixtures/format-1. Never regenerate those files to pass a test."""

import gc
import json
import shutil

import psutil

from eventlens import Annotator
from eventlens.documents import Document
from eventlens.features.settings import GROUPS
from eventlens.features.tables import read_features
from eventlens.storage import read_conversations, read_dialogues, read_documents, read_splits
from tests.annotator.bundles import BUNDLE, FORMAT_1

TABLES = FORMAT_1 / "tables"
# The release that wrote the bundle produced this output. Dates now come from the pretrained model.
EXPECTED = [json.loads(line) for line in (FORMAT_1 / "expected.jsonl").read_bytes().splitlines()]
CHANGED_FIELDS = {
    "times": True,
    "events": {"__all__": {"date", "time", "factuality", "arguments"}},
    "links": {"__all__": {"score"}},
}


def test_format_1_bundle_reproduces_its_complete_output_from_any_directory(tmp_path, annotator):
    with Annotator.load(shutil.copytree(BUNDLE, tmp_path / "ünï cödé")) as format_1:
        documents = list(format_1.stream(case["input"] for case in EXPECTED))
    for document, case in zip(documents, EXPECTED, strict=True):
        expected = Document.model_validate(case["output"])
        assert document.model_dump(exclude=CHANGED_FIELDS) == expected.model_dump(
            exclude=CHANGED_FIELDS
        )
        assert document.links
        undated = [
            event.model_copy(update={"date": None, "time": None}) for event in expected.events
        ]
        pretrained = annotator.annotate(document.text, document.headline, document.date, undated)
        assert [event.date for event in document.events] == [
            event.date for event in pretrained.events
        ]
        assert document.times == pretrained.times


def test_format_1_bundle_omits_links_on_request_and_stops_its_jvms_when_collected():
    existing = set(psutil.Process().children())
    annotator = Annotator.load(BUNDLE, links=False)
    document = annotator.annotate("It sank.", events=[{"start": 3, "end": 7, "type": "Custom"}])
    assert document.events[0].ground and document.links is None
    started = set(psutil.Process().children()) - existing
    del annotator
    gc.collect()
    assert started and not any(process.is_running() for process in started)


def test_format_1_corpus_tables_open():
    (document,) = read_splits(TABLES / "splits.parquet")["test"]
    assert (document.id, str(document.date), document.meta) == ("007", "2021-03-02", {"desk": "a"})
    assert document.events and document.links and len(document.sentences) == 3
    (conversation,) = read_conversations(TABLES / "conversations.parquet")
    assert [turn.role for turn in conversation.turns] == ["reader", "editor"]
    dialogues = read_dialogues(TABLES / "dialogues.parquet")
    assert [len(dialogues[text].replies) for text in document.sentence_texts()] == [2, 2, 2]


def test_format_1_feature_tables_open():
    (document,) = read_documents(TABLES / "annotated.parquet")
    features = read_features(TABLES / "features", GROUPS)[document.id]
    assert features.frames == [event.frame for event in document.events]
    assert [date.value for date in features.dates] == [event.date for event in document.events]
    assert len(features.syntax) == len(features.vectors) == len(document.events)
    assert features.discourse.relation(document.events[0], document.events[-1])
