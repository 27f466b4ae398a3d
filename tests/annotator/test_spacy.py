import datetime
import shutil

import pytest
import spacy
from spacy.tokens import Doc

from eventlens import spacy_component
from eventlens.inference.bundle import PRETRAINED_DIRECTORY
from tests.annotator.bundles import STORY


def create_pipeline(**config):
    nlp = spacy.blank("en")
    assert isinstance(nlp.add_pipe("eventlens", config=config), spacy_component.EventComponent)
    return nlp


@pytest.fixture(autouse=True)
def outside_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_events(doc):
    return [
        (span.text, span.label_, span._.ground, span._.date, span._.factuality)
        for span in doc.spans["events"]
    ]


def test_call_and_pipe_fill_spans_and_write_nothing(annotator, cold_scratch):
    nlp, expected = create_pipeline(), annotator.annotate(STORY, date="2021-03-02")
    first, second = nlp.make_doc(STORY), nlp.make_doc(STORY)
    first._.date, second._.date = "2021-03-02", "March 2, 2021"
    empty, piped = nlp.pipe(["", second])
    for doc in (nlp(first), piped):
        assert get_events(doc) == [
            (event.text, event.type, event.ground, event.date, event.factuality)
            for event in expected.events
        ]
        sank = doc.spans["events"][0]
        assert "A ferry" in {argument["text"] for argument in sank._.arguments}
        assert sank._.time == expected.events[0].time
        assert doc._.annotation["times"] == [time.model_dump() for time in expected.times]
        assert len(doc._.annotation["links"]) == len(expected.links)
    assert not empty.spans["events"] and not cold_scratch.exists()


def test_doc_round_trips_through_bytes():
    nlp = create_pipeline()
    doc = nlp.make_doc(STORY)
    doc._.date = datetime.date(2021, 3, 2)
    restored = Doc(nlp.vocab).from_bytes(nlp(doc).to_bytes())
    assert get_events(restored) == get_events(doc) != []
    assert (restored._.date, restored._.annotation) == ("2021-03-02", doc._.annotation)


def test_saved_pipeline_loads_without_its_original_bundle(tmp_path):
    bundle = shutil.copytree(PRETRAINED_DIRECTORY, tmp_path / "bundle")
    nlp = create_pipeline(model=str(bundle))
    expected = get_events(nlp(STORY))
    nlp.to_disk(tmp_path / "pipeline")
    shutil.rmtree(bundle)
    assert get_events(spacy.load(tmp_path / "pipeline")(STORY)) == expected != []
