"""The shipped model, on raw text."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.documents import Document, Event
from eventlens.inference.bundle import PRETRAINED_DIRECTORY
from eventlens.inference.decoding import BEGIN, INSIDE, OUTSIDE, decode_triggers
from eventlens.links.chains import chains
from eventlens.text.sentences import ensure_sentences
from tests.tiny import ROOT

DATE_CASES = [json.loads(line) for line in (ROOT / "tests/fixtures/dates.jsonl").open("rb")]
STORY = (
    "A bomb exploded in the market on Monday. The explosion killed nine people, police said. "
    "Nobody was arrested. The council will meet on Friday."
)


def annotate_text(model, text, **fields):
    return model.annotate([Document(text=text, date="2021-03-03", **fields)])[0]


def get_events(document):
    return {event.text: event for event in document.events}


def test_bundle_is_at_most_40_megabytes():
    files = [path for path in PRETRAINED_DIRECTORY.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) <= 40_000_000


def test_finds_who_did_what_to_whom_where_and_when(pretrained_model):
    document = annotate_text(pretrained_model, "Police arrested two men in Norrby on Monday.")
    (event,) = document.events
    assert (event.text, event.type, event.date) == ("arrested", "Arrest", "2021-03-01")
    assert {argument.role: argument.text for argument in event.arguments} == {
        "agent": "Police",
        "patient": "two men",
        "place": "Norrby",
    }
    assert (event.frame, document.times[event.time].text) == ("Arrest", "Monday")


def test_labels_factuality_and_links_mentions(pretrained_model):
    document = annotate_text(pretrained_model, STORY, headline="Market bomb kills nine")
    events = get_events(document)
    factualities = [events[word].factuality for word in ("killed", "arrested", "meet")]
    assert factualities == ["factual", "negated", "planned"]
    assert events["meet"].date == "2021-03-05"
    mentions = [[document.events[index].text for index in chain] for chain in chains(document)]
    assert ["exploded", "explosion"] in mentions


@pytest.mark.parametrize("case", DATE_CASES, ids=lambda case: f"{case['trigger']}: {case['text']}")
def test_date_and_factuality_cases(pretrained_model, case):
    document = Document(text=case["text"], date=case["date"])
    spans = {(event.start, event.end) for event in pretrained_model.annotate([document])[0].events}
    spans = sorted(spans | {(case["start"], case["end"])})
    document = document.with_events([Event(start=start, end=end) for start, end in spans])
    event = pretrained_model.annotate([document])[0].events[
        spans.index((case["start"], case["end"]))
    ]
    if "dates" in case:
        assert event.date in case["dates"]
    else:
        assert event.factuality in case["factuality"]


@pytest.mark.parametrize("word", ["evacuated", "evacu\u00adated", "evacu\u200bated", "EVACUATED"])
def test_spelling_variants_give_one_event(pretrained_model, word):
    document = annotate_text(pretrained_model, f"Police {word} the town on Monday.")
    assert [(event.text, event.date) for event in document.events] == [(word, "2021-03-01")]


@pytest.mark.parametrize(
    "dateline", ["OSLO, March 3 (Wire) - ", "DAYTON, Ohio — ", "NEW YORK (Wire) -- ", "(Wire) - "]
)
def test_dateline_is_neither_an_argument_nor_a_date(pretrained_model, dateline):
    text = f"{dateline}Police arrested two men on Monday."
    (event,) = annotate_text(pretrained_model, text).events
    assert [argument.text for argument in event.arguments] == ["Police", "two men"]
    assert event.date == "2021-03-01"


@pytest.mark.parametrize("label", ["Published", "Last updated on:", "Posted: Monday,"])
def test_timestamp_label_is_not_an_event(pretrained_model, label):
    document = annotate_text(pretrained_model, f"{label} March 1, 2021 9:36 am\n\nA ferry sank.")
    assert [event.text for event in document.events] == ["sank"]


def test_past_event_gets_no_future_date(pretrained_model):
    text = "The mayor has invited the ministers to a ceremony in Norrby on April 12."
    assert get_events(annotate_text(pretrained_model, text))["invited"].date is None


def test_words_in_urls_are_not_events(pretrained_model):
    text = "A ferry sank. https://news.example/ferry-sank-and-police-arrested-captain"
    assert [event.text for event in annotate_text(pretrained_model, text).events] == ["sank"]


def test_given_events_keep_their_order_and_fields(pretrained_model):
    start = STORY.index("killed")
    given_events = [
        {"start": start, "end": start + 6, "type": "Loss", "date": "1999"},
        {"start": 7, "end": 15},
    ]
    killed, exploded = annotate_text(pretrained_model, STORY, events=given_events).events
    assert (killed.type, killed.date, killed.time) == ("Loss", "1999", None)
    assert killed.factuality == "factual"
    assert (exploded.text, exploded.date, exploded.score) == ("exploded", "2021-03-01", None)


def test_annotating_a_result_changes_nothing(pretrained_model):
    document = annotate_text(pretrained_model, STORY)
    assert pretrained_model.annotate([document]) == [document]


def test_links_option_changes_only_links(pretrained_model):
    document = Document(text=STORY, date="2021-03-03")
    (linked,), (unlinked,) = (
        pretrained_model.annotate([document], links) for links in (True, False)
    )
    assert linked.links
    assert unlinked == linked.model_copy(update={"links": None})


def test_long_article_is_read_to_its_end_with_links_across_windows(pretrained_model):
    filler = " Traders sold fruit and customers paid in cash." * 120
    text = f"A bomb exploded in the market on Monday.{filler} The explosion killed nine people."
    document = annotate_text(pretrained_model, text, headline="Market bomb kills nine")
    assert len(document.events) > 200
    assert [event.text for event in document.events[-2:]] == ["explosion", "killed"]
    assert any(link.source == 0 and link.target > 200 for link in document.links)


@given(
    st.lists(
        st.sampled_from([*STORY.split(" "), "\n", "\u200b"]) | st.text(max_size=5), max_size=30
    )
)
def test_any_text_gives_a_valid_document(pretrained_model, words):
    document = annotate_text(pretrained_model, " ".join(words))
    assert Document.model_validate_json(document.model_dump_json()) == document
    assert None not in (document.events, document.times, document.links)


@pytest.mark.parametrize("clock", ["1052 GMT (1852 HKT),", "10:52 GMT / 18:52 HKT |"])
def test_timestamp_with_two_clock_times_dates_no_event(pretrained_model, clock):
    text = f"POSTED: {clock} March 3, 2021\nA man shot two people Monday, police said."
    document = annotate_text(pretrained_model, text)
    assert {event.date for event in document.events} - {None} == {"2021-03-01"}


def test_trigger_neither_starts_nor_ends_with_punctuation(pretrained_model):
    text = "A - bomb-hit - town."
    document = ensure_sentences(Document(text=text))
    encoding = pretrained_model.run_encoder(document).encoding
    tags = [OUTSIDE, BEGIN, INSIDE, INSIDE, INSIDE, INSIDE, OUTSIDE, BEGIN]
    events = decode_triggers(text, encoding, np.eye(3, dtype=np.float32)[tags], 0.5)
    assert [event.text for event in events] == ["bomb-hit"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("He was fired from his job.", "Resignation"), ("Soldiers fired at the crowd.", "Attack")],
)
def test_type_follows_the_word_sense(pretrained_model, text, expected):
    assert get_events(annotate_text(pretrained_model, text))["fired"].type == expected
