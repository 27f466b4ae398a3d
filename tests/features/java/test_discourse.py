import pickle
import sys
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.discourse import list_nodes, start_reference_parser
from eventlens.documents import Span
from eventlens.features.java.discourse import discourse_job
from eventlens.features.java.model import NO_RELATION, DiscourseTree, SplitText, Text
from eventlens.features.java.pool import Tool, start_pool
from eventlens.features.java.rst.parser import parse_crf_features
from eventlens.text.sentences import split_sentences

ARTICLE = (
    "A ferry sank at 10:30 on Monday after it struck a rock, the coastguard said. "
    "Divers and sailors searched the wreck, but they found no one.\n\n"
    "The owner, which paid £5 million (about 1/3 of its cash) for the ship, gave a reason: fog. "
    "Why? If the weather clears, crews will try to raise it."
)
UNUSUAL_TOKENS = "and but said the of : \\ ( . 😀 中 10:30 <p> \0"


@pytest.fixture(scope="module")
def parse():
    start = pickle.loads(pickle.dumps(discourse_job(1).start))  # as on a cluster
    with start() as run:
        yield lambda text: run([SplitText(text=text, sentences=split_sentences(text))])[0]


def list_unit_texts(text, tree):
    return [text[unit.start : unit.end] for unit in tree.units]


def find_span(word, text=ARTICLE):
    return Span(start=text.index(word), end=text.index(word) + len(word))


@pytest.mark.skipif(sys.platform != "linux", reason="the upstream parser has a Linux-only binary")
def test_tree_matches_the_upstream_parser(parse):
    with start_reference_parser() as reference:
        expected = reference(SplitText(text=ARTICLE, sentences=split_sentences(ARTICLE)))
    assert len(expected) > 8
    assert list_nodes(parse(ARTICLE)) == expected


def test_syntax_trees_match_the_stanford_parser():
    sentences = [ARTICLE[span.start : span.end] for span in split_sentences(ARTICLE)]
    sentences += ["The colour of Zorblat's theatre", "Blorping blorping", ") ) of of ,", "!"]
    with start_pool(Tool("Both", "tests.features.java.handlers:make_tree_comparison"), 1) as run:
        actual, expected = zip(*run([Text(text=text) for text in sentences]), strict=True)
    assert actual == expected


def test_reported_speech_is_attribution(parse):
    tree = parse(ARTICLE)
    assert tree.relation(find_span("sank"), find_span("said")) == "Attribution"
    assert tree.relation(find_span("ferry"), find_span("sank")) == NO_RELATION


def test_offsets_are_correct_after_emoji_and_normalized_tokens(parse):
    text = "😀😀 He paid £5 (“too much”), she said. 😀 It sank."
    units = ["He paid £5", "(“too much”),", "she said.", "It sank."]
    assert list_unit_texts(text, parse(text)) == units


@pytest.mark.parametrize("text", ["", " \n", "😀"])
def test_text_without_words_has_an_empty_tree(parse, text):
    assert parse(text) == DiscourseTree()


@pytest.mark.parametrize("text", ["It sank.", "Hello"])
def test_single_unit_has_no_internal_nodes(parse, text):
    assert parse(text) == DiscourseTree(units=[find_span(text, text)])


def test_long_sentence_is_not_truncated(parse):
    text = ("the crews of the ships left the port in the fog, " * 2 + "they left; ") * 84
    assert " ".join(list_unit_texts(text, parse(text))).split() == text.split()


def test_long_text_is_one_tree_over_sections(parse):
    text = "It sank. " * 201
    tree = parse(text)
    assert list_unit_texts(text, tree) == ["It sank."] * 201
    assert tree.depths.count(0) == 1
    for first, second in [(0, 100), (99, 200), (150, 200)]:
        assert tree.relation(tree.units[first], tree.units[second]) == "textual-organization"


@settings(max_examples=20)
@given(st.lists(st.sampled_from(UNUSUAL_TOKENS.split())))
def test_any_text_gives_a_binary_tree_over_ordered_units(parse, words):
    text = " ".join(words)
    tree = parse(text)
    assert len(tree.labels) == len(tree.depths) == max(len(tree.units) - 1, 0)
    assert all(a.start < a.end <= b.start < len(text) for a, b in pairwise(tree.units))


def test_relation_is_that_of_the_lowest_common_ancestor():
    units = [Span(start=start, end=start + 5) for start in (0, 10, 20, 30)]
    labels = ["Cause[N][S]", "Joint[N][N]", "Contrast[S][N]"]
    tree = DiscourseTree(units=units, labels=labels, depths=[1, 0, 1])
    assert [tree.relation(units[3], unit) for unit in units] == [
        "Joint",
        "Joint",
        "Contrast",
        NO_RELATION,
    ]
    assert tree.relation(units[0], Span(start=17, end=18)) == "Cause"  # between two units


def test_crf_features_are_parsed_as_by_the_crfsuite_cli():
    assert parse_crf_features("0\ta\tb") == ["a", "b"]
    assert parse_crf_features("0\ta=10:30_x\tb=:_y\tc\\:d\te\\\\/f\tg") == {
        "a=10": 30,
        "b=": 0,
        "c:d": 1,
        "e\\/f": 1,
        "g": 1,
    }
