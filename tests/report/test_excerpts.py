from hypothesis import given
from hypothesis import strategies as st

from eventlens.documents import Document, Event, Sentence
from eventlens.report.excerpts import Excerpt, get_excerpt, get_paragraph_offsets, split_segments
from eventlens.text.sentences import ensure_sentences
from tests.report.factories import make_ferry_article


@st.composite
def documents(draw):
    text = draw(st.text("aB .\n\r<&火。😀\u0301\u200b", min_size=1, max_size=40))
    offsets = st.sets(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted)
    events = [Event(start=start, end=end) for start, end in draw(st.lists(offsets, max_size=5))]
    return ensure_sentences(Document(text=text, events=events))


@given(documents())
def test_segments_cover_the_text_and_each_span_exactly(document):
    blocks = split_segments(document.text, document.events, get_paragraph_offsets(document))
    segments = [segment for block in blocks for segment in block]
    assert "".join(segment.text for segment in segments) == document.text
    for event in document.events:
        covered = [text for text, spans in segments if any(span is event for span in spans)]
        assert "".join(covered) == event.text


def test_line_break_inside_a_sentence_does_not_end_the_paragraph():
    sentences = [Sentence(start=0, end=8), Sentence(start=9, end=12)]
    assert get_paragraph_offsets(Document(text="It\nsank.\nOh.", sentences=sentences)) == [0, 9, 12]


def test_excerpt_has_whole_words_of_one_sentence():
    document = make_ferry_article()
    assert get_excerpt(document, document.events[2], 12) == Excerpt(
        "The ", "sinking", " follows a…"
    )


def test_chinese_excerpt_is_truncated_between_characters():
    document = Document(text="昨天晚上一艘渡轮沉没在港口附近", events=[Event(start=8, end=10)])
    assert get_excerpt(document, document.events[0], 2) == Excerpt("…渡轮", "沉没", "在港…")
