import textwrap
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.documents import Document, Sentence
from eventlens.text.sentences import ensure_sentences, split_sentences


def texts(text):
    return [text[sentence.start : sentence.end] for sentence in split_sentences(text)]


@pytest.mark.parametrize(
    "marked",
    [
        "Sunk.",
        "It sank. |Nobody died! |Why? |Stop…",
        "Mr. Lind met Dr. J. A. Okafor and Gen. Ruiz in St. Paul. |They talked.",
        "The U.S. Navy left at 8 p.m. Tuesday. |It is back in the U.S. |The crew rested.",
        "Acme Inc. fell 3.5 percent on Jan. 4. |It was No. 2 on acme.com.",
        'He said: "It sank. |We swam." |She agreed.',
        '"Why now?" Lind asked. |"Go!" he shouted. |(Nobody went.) |“Fine.” |Done.',
        "It sank.[1] |Nobody died.",
        "Four were killed.|The blast came at noon.",
        "It sank. |iPhones washed up. |20 were found.",
        "the ferry sank. |mr. lind swam.",
        "Ferry sinks\n\n|A ferry sank\n \n|More soon",
        "Ferry sinks\r\n|A ferry sank on Monday off the coast.\r\n|Nobody died.",
        "The ferry sank on 4\nMarch 2021 off the coast of a small island in the north.",
        "It sank March\r\n4, 2021, off the coast of a small island in the north.",
        "It was seen by\nAnna Lind, who keeps the lighthouse on the northern island.",
        "Needed:\n|- boats\n|- blankets\n\n|1. Call the coast guard.\n|2. Wait.",
        "渡轮沉没了。|“有人受伤吗？”|没有！|BBC在3.5公里外拍摄!|真的",
        "渡轮沉没\n|一艘渡轮于2021年\n3月4日在北方海岸附近沉没。",
        "It sank 😢. |Cafe\u0301 owners helped.\u00a0|All were safe.\u200b |Good.",
    ],
)
def test_boundaries(marked):
    assert texts(marked.replace("|", "")) == [part.strip() for part in marked.split("|")]


@pytest.mark.parametrize("width", range(40, 90, 7))
def test_wrapping_lines_changes_no_boundary(width):
    text = (
        "President Anna Maria Lind flew to New Harbour on Monday 4 March to meet Prime Minister "
        "Okafor. The Coast Guard said the North Star Ferry Company had ignored two warnings from "
        "Transport Canada. Nobody died."
    )
    assert split_sentences(textwrap.fill(text, width)) == split_sentences(text)


@pytest.mark.parametrize("text", ["", " ", "\r\n\r\n\u00a0"])
def test_blank_text_has_no_sentences(text):
    assert split_sentences(text) == []


PIECES = st.sampled_from(["Mr", "The", *'.!?。"”)a4沉😢\u200b- \n\r\u00a0\f'])


@given(st.text() | st.lists(PIECES, max_size=40).map("".join))
def test_sentences_cover_every_character_but_spaces_once(text):
    sentences = texts(text)
    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert all(sentence and sentence == sentence.strip() for sentence in sentences)


@pytest.mark.parametrize("unit", ["It sank. ", "word ", ".", ". ", "\n", '." ', "A\n", "沉。", " "])
def test_long_texts_take_linear_time(unit):
    start = time.process_time()
    split_sentences(unit * 30_000)
    assert time.process_time() - start < 3  # quadratic work would take minutes


def test_given_sentences_are_kept_and_missing_ones_found():
    whole = [Sentence(start=0, end=14)]
    assert ensure_sentences(Document(text="It sank. Help.", sentences=whole)).sentences == whole
    for missing in (None, []):
        assert (
            len(ensure_sentences(Document(text="It sank. Help.", sentences=missing)).sentences) == 2
        )
