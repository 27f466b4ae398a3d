"""Inference with the stored neural classifier of format 1."""

import datetime
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from eventlens.documents import Document, Event
from eventlens.grounding.classifier import load_classifier
from eventlens.grounding.neural import build_windows, find_date_hints
from eventlens.runtime.errors import EventlensError
from eventlens.storage import read_documents
from eventlens.text.sentences import ensure_sentences
from tests.tiny import ROOT

FORMAT_1 = ROOT / "tests/fixtures/format-1"
TUESDAY = datetime.date(2021, 3, 2)
# The output of release 0.1.0 for the document in tables/annotated.parquet.
RELEASED_LABELS = ["BPast", "Foreground", "Foreground", "BPastPres", "Other", *["Foreground"] * 2]
WORDS = st.sampled_from(["q", "A", "b.", "Monday", "1990", "😀", "\u200b", "\r\n", "菜", "x " * 40])


@pytest.fixture(scope="module")
def tokenizer(tiny_bert):
    return AutoTokenizer.from_pretrained(tiny_bert)


@pytest.fixture(scope="module")
def classifier():
    return load_classifier(FORMAT_1 / "neural-classifier")


def make_article(text, trigger="q", **fields):
    starts = [offset for offset in range(len(text)) if text.startswith(trigger, offset)]
    events = [Event(start=start, end=start + len(trigger)) for start in starts]
    return ensure_sentences(Document(text=text, events=events, **fields))


def test_labels_match_the_release_in_any_event_order(classifier):
    (document,) = read_documents(FORMAT_1 / "tables/annotated.parquet")
    rotated = document.with_events(document.events[2:] + document.events[:2])
    expected = [RELEASED_LABELS, RELEASED_LABELS[2:] + RELEASED_LABELS[:2]]
    assert classifier.label([document, rotated], []) == expected
    assert classifier.needs == frozenset()


def test_every_event_of_any_document_is_labeled(classifier):
    unsplit = Document(text="said", events=[{"start": 0, "end": 4}])
    documents = [Document(text=""), unsplit, make_article("a"), make_article("A q. " * 3000)]
    assert list(map(len, classifier.label(documents, []))) == [0, 1, 0, 3000]
    assert classifier.label([], []) == []


def test_truncated_head_is_rejected(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "neural-classifier", tmp_path / "copy")
    (directory / "head.safetensors").write_bytes(b"cut")
    with pytest.raises(EventlensError, match=r"head\.safetensors"):
        load_classifier(directory)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on Monday, Tuesday, Wednesday or Friday", "yesterday, today, tomorrow"),
        ("in 1990, the 1980s, 2021 and 2024", "years ago, years ago, this year, years later"),
        ("March 2, 2021 or 26 February or March 20th", "today, days ago, weeks later"),
        ("in December, in March, in June", "months ago, this month, months later"),
        ("in May 2019 or on February\n31", "years ago, tomorrow"),
        ("it may hold 3000 Marchers", ""),
    ],
)
def test_date_hints_are_relative_to_the_publication_date(text, expected):
    assert ", ".join(hint for _, hint in find_date_hints(text, TUESDAY)) == expected


@given(st.dates())
def test_date_hints_accept_any_publication_date(today):
    assert len(list(find_date_hints("December 31 and January 1", today))) == 2


def test_date_hints_are_inserted_in_the_text(tokenizer):
    expected = build_windows(make_article("A q on Monday (yesterday)."), tokenizer, 64)
    assert build_windows(make_article("A q on Monday.", date=TUESDAY), tokenizer, 64) == expected


def test_later_windows_repeat_the_headline_and_the_lead(tokenizer):
    windows = build_windows(make_article("B c q. " + "D e q. " * 30, headline="x y"), tokenizer, 32)
    assert len(windows) > 3
    for window in windows[1:]:
        assert tokenizer.decode(window.ids).startswith("[CLS] x y [SEP] b c q. [SEP] d e q.")


def test_special_tokens_in_the_text_are_escaped(tokenizer):
    (window,) = build_windows(make_article("A [SEP] q.", headline="[SEP]"), tokenizer, 64)
    assert window.ids.count(tokenizer.sep_token_id) == 2


def test_token_count_is_linear_in_the_article_length(tokenizer):
    def count_tokens(sentence_count):
        windows = build_windows(make_article("A b q. " * sentence_count), tokenizer, 64)
        return sum(len(window.ids) for window in windows)

    assert count_tokens(5000) == pytest.approx(10 * count_tokens(500), rel=0.02)


@given(st.lists(WORDS, max_size=40), st.lists(WORDS, max_size=3), st.none() | st.just(TUESDAY))
def test_event_positions_point_at_the_trigger_tokens(tokenizer, words, headline, date):
    document = make_article(" ".join(words), headline=" ".join(headline), date=date)
    windows = build_windows(document, tokenizer, 32)
    ids = [window.ids[position] for window in windows for position in window.event_positions]
    assert tokenizer.convert_ids_to_tokens(ids) == ["q"] * len(document.events)
    assert all(len(window.ids) <= 32 for window in windows)


@pytest.mark.parametrize("text", ["\u200b", "a " * 90 + "\u200b", "\u200b a"])
def test_event_without_a_subword_gets_a_position(tokenizer, text):
    (window,) = build_windows(make_article(text, "\u200b"), tokenizer, 32)
    (position,) = window.event_positions
    assert position < len(window.ids)
