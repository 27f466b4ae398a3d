import datetime
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.features.java.heideltime import heideltime_job
from eventlens.features.java.model import TaggedText, TaggedToken, Text, Timex
from eventlens.features.java.pool import Tool, start_pool
from eventlens.features.java.timex import to_treetagger_tags
from eventlens.runtime.jobs import run_job

WEDNESDAY = datetime.date(2021, 3, 10)
WORDS = (
    "in the last next three 3 1999 '90s March may Monday morning days a week ago every "
    "10:30 p.m. UTC+1 - – + , BC century mid twenty-first é Christmas (555) $"
)
VERBS = {
    "will": ("MD", "will"),
    "may": ("MD", "may"),
    "begin": ("VB", "begin"),
    "began": ("VBD", "begin"),
    "has": ("VBZ", "have"),
    "been": ("VBN", "be"),
}


def make_tagged_text(text, date=WEDNESDAY):
    """Return `text` with tags from `VERBS`, split into sentences at full stops."""
    sentences = [[]]
    for word in re.finditer(r"\w+|\S", text):
        tag, lemma = VERBS.get(word[0], ("NN", word[0]))
        sentences[-1].append(TaggedToken(start=word.start(), end=word.end(), tag=tag, lemma=lemma))
        if word[0] == ".":
            sentences.append([])
    return TaggedText(text=text, date=date, sentences=sentences)


@pytest.fixture(scope="module")
def find_times():
    def find(text, date=WEDNESDAY):
        return [(text[t.start : t.end], t.value) for t in run([make_tagged_text(text, date)])[0]]

    with heideltime_job(1).start() as run:
        yield find


@pytest.fixture(scope="module")
def compare_rules():
    with start_pool(Tool("Both", "tests.features.java.handlers:make_rule_comparison"), 1) as run:
        yield lambda text: run([Text(text=text)])[0]


def test_job_returns_each_kind_of_expression(cold_scratch):
    text = "Yesterday it began. Tonight too. For three days. Every week."
    assert run_job(heideltime_job(1), [make_tagged_text(text), make_tagged_text("")]) == [
        [
            Timex(start=0, end=9, kind="DATE", value="2021-03-09"),
            Timex(start=20, end=27, kind="TIME", value="2021-03-10TNI"),
            Timex(start=37, end=47, kind="DURATION", value="P3D"),
            Timex(start=49, end=59, kind="SET", value="P1W"),
        ],
        [],
    ]


def test_tense_disambiguates_a_weekday(find_times):
    assert find_times("The trial began on Monday.") == [("Monday", "2021-03-08")]
    assert find_times("The trial will begin on Monday.") == [("Monday", "2021-03-15")]


def test_verbs_get_treetagger_tags():
    text = make_tagged_text("will begin has been began may begin it")
    tags = to_treetagger_tags(text.text, text.sentences[0])
    assert " ".join(tags) == "MD VB VHZ VBN VVD MD VV NN"


def test_offsets_are_correct_after_emoji(find_times):
    assert find_times("😀😀 It began 😀 in 1999.") == [("1999", "1999")]


@pytest.mark.parametrize("space", ["\n", "\r\n", "\t", "\u00a0", "\u2009", "\u2028", "   "])
def test_any_whitespace_separates_the_words_of_a_date(find_times, space):
    date = space.join(["4", "March", "2019"])
    assert find_times(f"It began on {date}.") == [(date, "2019-03-04")]


def test_undated_text_gets_no_relative_values(find_times):
    text = "It began on 4 March 2019. Two days later too. And yesterday, in June, this century."
    assert find_times(text, date=None) == [
        ("4 March 2019", "2019-03-04"),
        ("Two days later", "2019-03-06"),
        ("yesterday", None),
        ("June", None),
        ("this century", None),
    ]


def test_no_state_persists_between_texts(find_times):
    alone = find_times("Two days later it began.")
    find_times("It began on 4 March 2019.")
    assert find_times("Two days later it began.") == alone == [("Two days later", "XXXX-XX-XX")]


@pytest.mark.parametrize("date", [datetime.date.min, datetime.date(987, 6, 5), datetime.date.max])
def test_any_publication_date_is_accepted(find_times, date):
    timexes = find_times(
        "It began in 1999. Also yesterday, on Monday, last week and in March.", date
    )
    assert len(timexes) == 5


@pytest.mark.parametrize("separator", [",", "."])
def test_long_sentence_or_text_is_not_truncated(find_times, separator):
    text = (
        f"some of them began to leave the port with all of their goods on 4 March 2019{separator} "
    )
    assert find_times(text * 250) == [("4 March 2019", "2019-03-04")] * 250


@given(st.lists(st.sampled_from(WORDS.split()), max_size=8), st.sampled_from([" ", "  ", "-", ""]))
def test_prefilter_selects_the_rules_that_match_in_java(compare_rules, words, separator):
    actual, expected = compare_rules(separator.join(words))
    assert actual == expected
