from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.scheme import IOB2, Entities

from eventlens.tagger.encoding import decode_argmax, decode_spans, encode_tags

NAMES = ["O", "B-0", "I-0", "B-1", "I-1"]
tag_lists = st.lists(st.integers(0, 4), min_size=1, max_size=20)


@given(tag_lists)
def test_one_hot_tags_decode_as_strict_iob2(tags):
    [entities] = Entities([[NAMES[tag] for tag in tags]], IOB2).entities
    expected = [(entity.start, entity.end, int(entity.tag)) for entity in entities]
    one_hot = np.eye(5, dtype=np.float32)[tags]
    assert [span[:3] for span in decode_argmax(one_hot)] == expected
    assert [span[:3] for span in decode_spans(one_hot, 0.5)] == expected


@given(tag_lists)
def test_spans_round_trip_through_tags(tags):
    spans = [span[:3] for span in decode_argmax(np.eye(5)[tags])]
    words = [(index, index + 1) for index in range(len(tags))]
    assert [span[:3] for span in decode_argmax(np.eye(5)[encode_tags(words, spans)])] == spans


def test_uncertain_multiword_trigger_is_decoded_whole():
    probabilities = np.array([[0.6, 0.4, 0], [0.6, 0, 0.4], [0.6, 0, 0.4], [1, 0, 0]])
    assert decode_spans(probabilities, 0.3) == [(0, 3, 0, pytest.approx(0.4))]
    assert decode_argmax(probabilities) == []


@given(st.integers(0, 1000))
def test_higher_threshold_only_removes_spans(seed):
    probabilities = np.random.default_rng(seed).dirichlet([0.3] * 5, 15)
    spans = decode_spans(probabilities, 0.2)
    assert all(left.end <= right.start for left, right in pairwise(spans))
    assert decode_spans(probabilities, 0.4) == [span for span in spans if span.score >= 0.4]


def test_first_longest_overlapping_span_is_tagged():
    assert encode_tags([(0, 1), (2, 3), (4, 5)], [(2, 5, 1), (0, 1, 1), (0, 3, 0)]) == [1, 2, 0]
