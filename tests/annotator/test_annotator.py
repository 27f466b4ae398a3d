"""The Python API, with the pretrained bundle."""

import datetime
import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eventlens import Annotator, to_frame
from eventlens.annotator import MAX_CHARACTERS, MAX_LANGUAGE_NOTES
from eventlens.articles.settings import ReadingOptions
from eventlens.documents import Document
from eventlens.runtime.errors import InputError
from tests.annotator.bundles import FIXTURES, STORY, make_articles

SANK = {"start": 8, "end": 12}
EDGE_CASES = {
    "leading newlines": f"\n\n\n{STORY}",
    "CRLF": STORY.replace(". ", ".\r\n\r\n"),
    "emoji": f"🚢👩‍👩‍👧 {STORY} 🇳🇴",
    "combining accents": f"Rene\u0301e\u0308 {STORY}",
    "zero-width and no-break spaces": STORY.replace(" the ", "\u00a0the\u200b "),
    "no subword": f"\ufffd\u00ad \x00 \u200d. {STORY}",
    "Chinese with Latin": f"渡轮 ferry 沉没了。{STORY}",
    "markup": f"AT&T <b>&amp; 1 < 2</b> {STORY}",
    "uppercase": STORY.upper(),
    "lowercase": STORY.lower(),
}


def assert_valid(document, text):
    assert document.text == text
    assert all(text[event.start : event.end] == event.text for event in document.events)
    assert all(event.type and event.ground and event.factuality for event in document.events)
    Document.model_validate(document.model_dump())  # all offsets and indices are in range


def test_article_gets_every_layer(annotator):
    document = annotator.annotate(STORY, headline="Ferry sinks", date="2021-03-02")
    assert_valid(document, STORY)
    assert len(document.sentences) == 3
    sank = document.events[0]
    assert sank.text == "sank" and document.times is not None
    assert "A ferry" in {argument.text for argument in sank.arguments}
    assert all(0 < event.score <= 1 for event in document.events)
    assert document.links


def test_links_can_be_omitted():
    assert Annotator.load("pretrained", links=False).annotate(STORY).links is None


@pytest.mark.parametrize("text", EDGE_CASES.values(), ids=EDGE_CASES)
def test_unusual_text_keeps_its_offsets(annotator, text):
    document = annotator.annotate(text, date="2021-03-02")
    assert_valid(document, text)
    assert "died" in {event.text.lower() for event in document.events}


@pytest.mark.parametrize("text", ["", " \r\n\t", "\u200b", "The the."])
def test_text_without_events_gives_an_empty_list(annotator, text):
    assert annotator.annotate(text).events == []


@settings(max_examples=30)
@given(st.lists(st.text(max_size=5) | st.sampled_from([" died ", ". ", "\n", " on Monday "])))
def test_any_text_gives_a_valid_document(annotator, parts):
    assert_valid(annotator.annotate("".join(parts), date="2021-03-02"), "".join(parts))


def test_sentence_of_2000_words_is_read_to_its_end(annotator):
    text = "The " + "harbour and the " * 666 + "two people died"
    document = annotator.annotate(text, date="2021-03-02")
    assert_valid(document, text)
    assert document.events[-1].end == len(text)


def test_oversized_article_is_rejected_and_a_stream_continues(annotator):
    oversized, errors = "a" * (MAX_CHARACTERS + 1), []
    with pytest.raises(InputError, match="the limit is 2,000,000"):
        annotator.annotate(oversized)
    results = annotator.stream([oversized, ""], on_fault=errors.append)
    assert [document.text for document in results] == [""]
    assert "Article 1 has" in str(*errors)


def test_invalid_argument_is_an_input_error(annotator):
    with pytest.raises(InputError, match="last week"):
        annotator.annotate(STORY, date="last week")
    with pytest.raises(InputError, match="use `annotate`"):
        annotator.stream(STORY)
    with pytest.raises(InputError, match="threads must be at least 1"):
        Annotator.load(threads=0)


@pytest.mark.parametrize(
    "published",
    [datetime.datetime(2021, 3, 2, 9, 30), "March 2, 2021", np.datetime64("2021-03-02")],
)
def test_publication_date_is_parsed_as_in_a_file(annotator, published):
    assert annotator.annotate("", date=published).date == datetime.date(2021, 3, 2)


def test_event_date_is_resolved_only_with_a_publication_date(annotator):
    dated = annotator.annotate(STORY, date="2021-03-02")
    sank = dated.events[0]
    assert sank.date == "2021-03-01" and dated.times[sank.time].text == "Monday"
    assert annotator.annotate(STORY, date=pd.NaT).events[0].date is None


def test_given_events_keep_their_order_and_fields_and_are_completed(annotator):
    died = next(event for event in annotator.annotate(STORY).events if event.text == "died")
    fields = {**SANK, "type": "Custom", "ground": "BFut", "date": "1999", "frame": "Own"}
    untyped = {"start": died.start, "end": died.end}
    second, first = annotator.annotate(STORY, events=[untyped, fields]).events
    assert first.model_dump(include=set(fields)) == fields
    assert (second.text, second.type, second.score) == ("died", died.type, None)


def test_given_links_are_kept(annotator):
    link = {"kind": "temporal", "source": 0, "target": 1, "label": "vague"}
    article = {"text": STORY, "events": [SANK, {"start": 2, "end": 7}], "links": [link]}
    assert next(annotator.stream([article])).model_dump(exclude_none=True)["links"] == [link]


def test_given_empty_events_are_counted_and_can_be_detected_anew(annotator, caplog):
    articles = [{"text": STORY, "events": [], "links": []}]
    assert [document.events for document in annotator.stream(articles)] == [[]]
    assert '1 article came with "events"' in caplog.text
    (document,) = annotator.stream(articles, options=ReadingOptions(redetect=True))
    assert document == annotator.annotate(STORY)


def test_other_languages_get_no_events_and_are_logged(annotator, caplog):
    lines = (FIXTURES / "inputs/other-languages.jsonl").read_bytes().splitlines()
    *foreign, english = annotator.stream([*map(json.loads, lines * 4), STORY])
    assert [document.events for document in foreign] == [[]] * 12 and english.events
    assert "Article de is not in the model's language (de, not en)" in caplog.text
    assert len(caplog.records) == MAX_LANGUAGE_NOTES + 1 and "12 articles" in caplog.text


def test_threaded_stream_equals_single_calls(annotator):
    texts = [*EDGE_CASES.values(), "", STORY, STORY]
    assert list(annotator.stream(texts)) == [annotator.annotate(text) for text in texts]


def test_dataframe_round_trip(annotator):
    frame = pd.DataFrame({"body": [STORY], "published": ["2 March 2021"], "desk": ["world"]})
    events = to_frame(annotator.stream(frame))
    assert events.loc[0, ["trigger", "desk"]].tolist() == ["sank", "world"]
    assert events.loc[0, "published"] == pd.Timestamp("2021-03-02")


def test_document_renders_in_a_notebook(annotator):
    assert ">sank<" in annotator.annotate(STORY)._repr_html_()


def test_infinite_stream_is_read_lazily(annotator):
    numbers = itertools.count()
    results = annotator.stream({"id": str(n), "text": ""} for n in numbers)
    assert [item.id for item in itertools.islice(results, 100)] == list(map(str, range(100)))
    assert next(numbers) <= 120


def test_api_writes_nothing_to_disk(annotator, cold_scratch):
    assert len(list(annotator.stream(make_articles(3)))) == 3
    assert not cold_scratch.exists()


def test_pickle_contains_no_model(annotator):
    expected, pickled = annotator.annotate(STORY), pickle.dumps(annotator)
    assert len(pickled) < 10_000 and pickle.loads(pickled).annotate(STORY) == expected


def test_forked_process_can_use_an_annotator_that_was_already_used(run_script):
    source = (
        "import multiprocessing, sys; from eventlens import Annotator\n"
        "annotator = Annotator.load(threads=2)\n"
        "def annotate(text): return list(annotator.stream([text] * 4))\n"
        "expected = annotate(sys.argv[1])\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(pool.apply_async(annotate, sys.argv[1:]).get(60) == expected)"
    )
    assert run_script(source, STORY) == "True"
