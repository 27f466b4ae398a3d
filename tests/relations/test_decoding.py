from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.documents import Event, Link
from eventlens.links.chains import chains, get_cluster_ids
from eventlens.links.decoding import (
    MAX_PARENTS,
    PairScores,
    Timeline,
    decode_coreference,
    decode_subevents,
    decode_temporal,
)
from eventlens.links.pairs import Pairs, get_pair_labels
from tests.relations.factories import make_article

SUBEVENT, TEMPORAL = ["parent-child", "child-parent"], ["before", "after", "overlap", "vague"]


def scores(count, labels, given):
    pairs = Pairs.within(count, count)
    values = [[given.get((*pair, label), 0) for label in labels] for pair in pairs.tuples()]
    return PairScores(pairs, labels, np.array(values, np.float32))


def ends(links):
    return [(link.source, link.target) for link in links]


def test_chains_hold_every_event_once_in_order_of_first_mention():
    links = [
        Link(kind="coreference", source=a, target=b, label="same") for a, b in [(4, 2), (0, 4)]
    ]
    links.append(Link(kind="temporal", source=1, target=3, label="before"))
    assert chains(make_article("a", list("abcde"), links=links)) == [[0, 2, 4], [1], [3]]


@given(st.integers(1, 9), st.integers(0, 12))
def test_candidates_are_all_the_pairs_within_reach(reach, count):
    expected = [(a, b) for a, b in combinations(range(count), 2) if b - a <= reach]
    assert Pairs.within(reach, count).tuples() == sorted(expected, key=lambda pair: pair[::-1])


def test_a_backward_link_is_read_from_its_earlier_event():
    link = Link(kind="temporal", source=3, target=1, label="includes")
    assert get_pair_labels([link], "temporal") == {(1, 3): "included"}


def test_one_good_match_does_not_pull_a_mention_into_a_chain():
    given = {(0, 1, "same"): 0.9, (1, 2, "same"): 0.8, (0, 3, "same"): 0.6, (1, 3, "same"): 0.7}
    assert ends(decode_coreference(scores(4, ["same"], given), 4, 0.5)) == [(0, 1), (0, 3)]


def test_subevents_join_chains_by_their_first_mentions():
    given = {(0, 1, "parent-child"): 0.3, (1, 2, "child-parent"): 0.9, (0, 2, "parent-child"): 1}
    links = decode_subevents(scores(3, SUBEVENT, given), [0, 1, 0], 0.5, Timeline())
    assert ends(links) == [(0, 1)]


def test_the_least_sure_link_of_a_cycle_is_dropped():
    given = {(0, 1, "before"): 0.9, (1, 2, "before"): 0.75, (0, 2, "after"): 0.8}
    assert ends(decode_temporal(scores(3, TEMPORAL, given), range(3), Timeline())) == [
        (0, 1),
        (0, 2),
    ]


def test_an_unsure_pair_gets_no_link():
    given = {(0, 1, "before"): 0.6, (1, 2, "before"): 0.8}
    assert ends(decode_temporal(scores(3, TEMPORAL, given), range(3), Timeline())) == [(1, 2)]


@pytest.mark.parametrize(
    ("one", "label", "other", "agrees"),
    [
        ("BFut", "includes", "Foreground", False),
        ("BPast", "includes", "Foreground", False),
        ("Foreground", "includes", "BPast", False),
        ("Other", "includes", "Foreground", False),
        ("BFut", "before", "BPast", False),
        ("BPastPres", "before", "BPast", False),
        ("BPast", "overlap", "Foreground", False),
        ("BPastPres", "includes", "Foreground", True),
        ("BPastPres", "includes", "BPast", True),
        ("Foreground", "includes", "Other", True),
        ("Foreground", "before", "Foreground", True),
        ("BPast", "before", "Other", True),
        (None, "before", "BPast", True),
    ],
)
def test_a_link_agrees_with_the_labels(one, label, other, agrees):
    events = {
        index: Event(start=0, end=1, ground=ground) for index, ground in enumerate((one, other))
    }
    assert Timeline(events).add(0, label, 1) is agrees


@pytest.mark.parametrize("label", ["before", "includes"])
def test_a_link_agrees_with_the_dates(label):
    events = {
        index: Event(start=0, end=1, date=day) for index, day in enumerate(("2003", "2005-03"))
    }
    assert not Timeline(events).add(1, label, 0)
    assert Timeline(events).add(0, label, 1)


def test_a_vague_pair_gets_no_link():
    assert decode_temporal(scores(2, TEMPORAL, {(0, 1, "vague"): 1}), range(2), Timeline()) == []


def test_a_subevent_keeps_its_parent_s_place_in_time():
    timeline = Timeline()
    assert timeline.add(0, "includes", 1) and timeline.add(0, "before", 2)
    assert not timeline.add(0, "before", 1)
    assert not timeline.add(2, "before", 1)
    assert not timeline.add(1, "overlap", 2)
    assert timeline.add(1, "before", 2)


def test_overlap_is_not_transitive():
    timeline = Timeline()
    assert all(timeline.add(*x) for x in [(0, "overlap", 1), (1, "overlap", 2), (0, "before", 2)])


def test_a_cycle_too_long_to_search_is_still_refused():
    timeline = Timeline()
    assert all(timeline.add(event, "before", event + 1) for event in range(5000))
    assert not timeline.add(5000, "before", 0)


@given(st.integers(2, 12), st.integers(0, 1000))
def test_whatever_the_scores_all_links_can_be_true_at_once(count, seed):
    pairs, random, timeline = Pairs.within(count, count), np.random.default_rng(seed), Timeline()

    def drawn(labels):
        return PairScores(pairs, labels, random.random((len(pairs), len(labels)), np.float32))

    cluster_ids = get_cluster_ids(count, decode_coreference(drawn(["same"]), count, 0.85))
    subevents = decode_subevents(drawn(SUBEVENT), cluster_ids, 0.7, timeline)
    temporal = decode_temporal(drawn(TEMPORAL), cluster_ids, timeline)
    moments = nx.DiGraph((f"start{event}", f"end{event}") for event in range(count))
    for link in subevents + temporal:
        a, b = cluster_ids[link.source], cluster_ids[link.target]
        assert a != b
        implied = {
            "parent-child": [(f"start{a}", f"start{b}"), (f"end{b}", f"end{a}")],
            "before": [(f"end{a}", f"start{b}")],
            "after": [(f"end{b}", f"start{a}")],
            "overlap": [(f"start{a}", f"end{b}"), (f"start{b}", f"end{a}")],
        }
        moments.add_edges_from(implied[link.label])
    assert nx.is_directed_acyclic_graph(moments)
    assert np.bincount([0] + [link.target + 1 for link in subevents]).max() <= MAX_PARENTS
