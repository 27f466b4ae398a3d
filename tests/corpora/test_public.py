"""The public corpora have the sizes that their makers give."""

import os
from functools import cache

import pytest

from eventlens.corpora.formats.wikinews_articles import exclude_duplicates
from eventlens.corpora.loading import load_corpus
from eventlens.corpora.validation import summarize_corpus
from eventlens.documents import HELD_OUT, SPLITS

pytestmark = pytest.mark.skipif(
    not os.environ.get("EVENTLENS_CORPORA"), reason="needs the public corpora"
)
get_corpus = cache(load_corpus)


@cache
def get_summary(name):
    return summarize_corpus(get_corpus(name)).to_dict()


@pytest.mark.parametrize(
    ("name", "documents", "events", "types"),
    [
        ("phee", [2898, 961, 968], [3006, 1003, 1010], 2),
        ("fosaed", [3380, 423, 423], [3893, 494, 512], 20),
        ("casie", [701, 149, 149], [5984 - 3, 1227, 1268], 5),  # three are not in their text
        ("wikinews", [400, 50, 50], [12047, 1717, 1015], 1),
        ("hieve", [100, 0, 0], [3185, 0, 0], 6),
        ("tempeval3", [0, 0, 20], [0, 0, 746], 7),
        ("wikinews_events", [950, 51, 54], [22284, 1399, 1422], 34),
        ("news_events", [2055, 150, 0], [55587, 3942, 0], 34),
        ("framenet", [63, 22, 22], [17233, 4457, 7220], 1),
        ("ecbplus", [575, 197, 210], [3796, 1245, 1780], 1),
        ("propbank", [539, 296, 308], [30288, 3633, 3570], 1),
        ("timebank", [256, 0, 0], [11129, 0, 0], 7),
    ],
)
def test_sizes(name, documents, events, types):
    assert [get_summary(name)[split]["documents"] for split in SPLITS] == documents
    assert [get_summary(name)[split]["events"] for split in SPLITS] == events
    assert len(get_summary(name)["types"]) == types
    assert get_summary(name)["language"] == ("zh" if name == "fosaed" else "en")


def test_known_problems_are_reported():
    assert get_summary("phee")["repeated_events"] == 24
    assert (get_summary("casie")["repaired_offsets"], get_summary("casie")["skipped_triggers"]) == (
        311,
        3,
    )
    shared = get_summary("fosaed")["shared_sentences"]
    assert (shared["dev_in_train"], shared["test_in_train"]) == (36, 41)


def test_links():
    assert get_summary("hieve")["links"] == {
        "coreference": {"marked": 459, "closed": 758},
        "subevent": {"marked": 960, "closed": 3648},
    }
    assert get_summary("wikinews")["links"]["temporal"]["marked"] == 10729
    assert sum(len(document.links) for document in get_corpus("wikinews").splits["test"]) == 706
    assert get_summary("tempeval3")["links"]["temporal"]["marked"] == 837


def test_grounds():
    assert sum(get_summary("wikinews")["grounds"].values()) == 10407 + 1717 + 1015
    grounds = get_summary("storyline")["grounds"]
    assert get_summary("storyline")["test"]["documents"] == 168
    assert round(100 * grounds["Foreground"] / sum(grounds.values())) == 63


def test_time_expressions():
    assert sum(len(document.meta["times"]) for document in get_corpus("tempeval3").documents) == 138


@pytest.mark.parametrize(
    ("name", "link_counts", "skipped_count"),
    [
        ("tddiscourse_man", [3987, 650, 1500], 13),
        ("tddiscourse_auto", [32607, 1435, 4258], 0),
        ("matres", [6332, 6404, 837], 4),
    ],
)
def test_pair_lists(name, link_counts, skipped_count):
    splits = get_corpus(name).splits
    assert [sum(len(item.links) for item in splits[split]) for split in SPLITS] == link_counts
    assert len(get_corpus(name).report.skipped_links) == skipped_count


def test_arguments():
    assert sum(get_summary("wikinews_events")["roles"].values()) == 28923 + 1783 + 1734
    assert len(get_summary("phee")["roles"]) == 16
    assert sum(get_summary("casie")["roles"].values()) > 22_000


def test_no_wikinews_training_article_is_held_out_elsewhere():
    corpora = [get_corpus(name) for name in ("wikinews", "wikinews_events", "wikinews_raw")]
    held_out = [item for corpus in corpora for split in HELD_OUT for item in corpus.splits[split]]
    for corpus in corpora[:2]:
        assert exclude_duplicates(corpus.splits["train"], held_out) == corpus.splits["train"]
    raw_documents = corpora[2].documents
    assert len(raw_documents) == 15126
    assert all(document.events is None for document in raw_documents)
    assert not {item.id for item in raw_documents} & {item.id for item in held_out}


def test_news_events_has_no_evaluation_article():
    held_out = [
        item
        for name in ("wikinews", "wikinews_events", "ecbplus", "storyline")
        for split in HELD_OUT
        for item in get_corpus(name).splits[split]
    ]
    documents = get_corpus("news_events").documents
    assert exclude_duplicates(documents, held_out) == documents
