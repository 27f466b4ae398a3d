from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.documents import LINK_LABELS, Document, Event, Link
from eventlens.links.chains import chains
from eventlens.report.timeline import MAX_DEPTH, MIN_NESTING_SCORE, build_timeline, walk_entries
from tests.report.factories import make_document, make_ferry_article


def get_outline(document):
    def get_triggers(entries):
        return [
            {trigger: get_triggers(entry.children)} if entry.children else trigger
            for entry in entries
            for trigger in [document.events[entry.mentions[0]].text]
        ]

    return {name: get_triggers(entries) for name, entries in build_timeline(document).items()}


def list_entries(document):
    sections = build_timeline(document).values()
    return [entry for section in sections for entry, _ in walk_entries(section)]


def test_each_chain_is_one_entry_in_its_section():
    expected = {"Before": ["fire"], "Story": ["sank"], "After": ["inquiry"], "Other": ["said"]}
    assert get_outline(make_ferry_article()) == expected


def test_entry_has_the_most_frequent_label_and_the_most_exact_date():
    document = make_document(
        "a b c",
        ["a same b", "b same c"],
        a={"date": "2021"},
        b={"ground": "BPast", "date": "2021-03-01"},
        c={"ground": "BPast"},
    )
    (entry,) = list_entries(document)
    assert (entry.ground, entry.date) == ("BPast", "2021-03-01")


def test_mention_labeled_other_does_not_hide_its_event():
    document = make_document("a b", ["a same b"], a={"ground": "Other"}, b={})
    assert get_outline(document) == {"Story": ["a"]}


def test_temporal_links_apply_through_any_mention():
    links = ["a same d", "c before d", "c after b"]
    document = make_document("a b c d", links, a={}, b={}, c={}, d={})
    assert get_outline(document) == {"Story": ["b", "c", "a"]}


def test_dates_override_links():
    dates = {"a": "2021-03-05", "b": "2021-W09", "c": "2020"}
    document = make_document("a b c", ["a before c"], **{k: {"date": dates[k]} for k in dates})
    assert get_outline(document) == {"Story": ["c", "b", "a"]}


def test_dates_override_labels():
    document = make_document("a b", a={"ground": "BPast", "date": "2021"}, b={"date": "2020"})
    assert get_outline(document) == {"Story": ["b", "a"]}


def test_link_between_subevents_orders_their_parents():
    links = ["a parent-child b", "d child-parent c", "d before b"]
    document = make_document("a b c d", links, a={}, b={}, c={}, d={})
    assert get_outline(document) == {"Story": [{"c": ["d"]}, {"a": ["b"]}]}


def test_subevent_is_nested_under_its_direct_parent():
    links = ["a parent-child c", "a parent-child b", "b parent-child c"]
    document = make_document("a b c", links, a={}, b={}, c={})
    assert get_outline(document) == {"Story": [{"a": [{"b": ["c"]}]}]}


@pytest.mark.parametrize(
    ("link_score", "event_score", "is_nested"),
    [
        (MIN_NESTING_SCORE, 0.9, True),
        (MIN_NESTING_SCORE - 0.01, 0.9, False),
        (MIN_NESTING_SCORE - 0.01, None, False),
        ("", None, True),  # the user's own events and link
        ("", 0.9, False),  # the output of a format-1 bundle
    ],
)
def test_only_reliable_subevent_links_are_shown(link_score, event_score, is_nested):
    event = {"score": event_score}
    _, child = list_entries(
        make_document("a b", [f"a parent-child b {link_score}"], a=event, b=event)
    )
    assert (child.is_nested, child.parent is not None) == (is_nested, is_nested)


@pytest.mark.parametrize("parent_fields", [{"ground": "BPastPres"}, {"date": "2019"}])
def test_subevent_with_another_phase_or_date_only_refers_to_its_parent(parent_fields):
    links = ["war parent-child raid"]
    document = make_document("war raid", links, war=parent_fields, raid={"date": "2021"})
    war, raid = list_entries(document)
    assert (war.children, raid.parent, raid.is_nested) == ([], war, False)


def test_deep_nesting_is_flattened_without_loss():
    count = 3000
    links = [
        Link(kind="subevent", source=parent, target=child, label="parent-child")
        for parent, child in pairwise(range(count))
    ]
    events = [Event(start=offset, end=offset + 1) for offset in range(count)]
    timeline = build_timeline(Document(text="x" * count, events=events, links=links))
    depths = [depth for _, depth in walk_entries(timeline["Story"])]
    assert (len(depths), max(depths)) == (count, MAX_DEPTH)


INDICES = st.integers(0, 7)
PAIRS = st.tuples(INDICES, INDICES).filter(lambda pair: pair[0] != pair[1])
RELATIONS = st.sampled_from([(kind, name) for kind in LINK_LABELS for name in LINK_LABELS[kind]])
FIELDS = st.fixed_dictionaries(
    {
        "ground": st.sampled_from(["Foreground", "Foreground", "BPast", "BFut", "Other", None]),
        "date": st.sampled_from([None, None, "PAST_REF", "2020", "2021-03", "2021-03-05"]),
    }
)


def make_letters_document(fields, links):
    return Document(
        text="abcdefgh",
        events=[Event(start=index, end=index + 1, **values) for index, values in enumerate(fields)],
        links=[Link(kind=kind, source=a, target=b, label=name) for (a, b), (kind, name) in links],
    )


@given(st.lists(FIELDS, min_size=8, max_size=8), st.lists(st.tuples(PAIRS, RELATIONS)))
def test_each_chain_appears_once_and_dated_entries_are_in_order(fields, links):
    document = make_letters_document(fields, links)
    entries = list_entries(document)
    assert sorted(entry.mentions for entry in entries) == chains(document)
    days = [entry.first_day for entry in entries if entry.first_day and entry.ground != "Other"]
    assert days == sorted(days)


@given(st.permutations(range(8)), st.sets(INDICES), st.lists(PAIRS))
def test_links_that_agree_with_the_dates_all_hold(true_order, dated, pairs):
    dates = [f"2021-03-0{1 + true_order.index(i) // 2}" if i in dated else None for i in range(8)]
    precedences = [sorted(pair, key=true_order.index) for pair in pairs]
    links = [(pair, ("temporal", "before")) for pair in precedences]
    document = make_letters_document([{"date": date} for date in dates], links)
    order = [entry.mentions[0] for entry in list_entries(document)]
    assert all(order.index(earlier) < order.index(later) for earlier, later in precedences)
