import datetime
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.corpora.loading import load_corpus, load_file, split_documents
from eventlens.corpora.settings import check_name
from eventlens.corpora.summary import read_summary
from eventlens.corpora.validation import (
    list_problems,
    prepare_links,
    prepare_news,
    prepare_triggers,
    require_trainable,
    summarize_corpus,
)
from eventlens.documents import SPLITS, Document, Link
from eventlens.links.closure import compute_transitive_closure
from eventlens.runtime.errors import EventlensError
from eventlens.storage import read_conversations, read_splits

ROOT = Path(__file__).parents[2]
LINKED = "A [storm|Disaster|Foreground|a] [sank|Disaster|BPast|b] it.\n@subevent a b\n"


def test_the_sample_is_complete_and_clean():
    corpus = load_corpus("sample", ROOT / "data")
    assert len(corpus.documents) >= 60
    assert len(corpus.conversations) >= 40
    assert all(document.headline and document.date for document in corpus.documents)
    assert sum(document.links is not None for document in corpus.documents) >= 30
    assert all(any(e.arguments for d in part for e in d.events) for part in corpus.splits.values())
    assert list_problems(corpus) == {}


def test_splits_may_differ_in_format_and_name(load_own_corpus):
    corpus = load_own_corpus(
        {
            "train.oneie.json": [{"tokens": ["Calm"], "event_mentions": []}],
            "MyValid.conll": "It O\nsank B-Disaster\n",
            "test.marked": LINKED,
            "conversations.jsonl": [{"turns": [{"role": "reader", "text": "Why?"}]}],
            "README.md": "Notes on training",
        }
    )
    assert [document.text for document in corpus.documents] == [
        "Calm",
        "It sank",
        "A storm sank it.",
    ]
    assert corpus.conversations[0].turns[0].text == "Why?"


def test_documents_get_ids_sentences_types_and_order(load_own_corpus):
    record = {
        "id": "a",
        "text": "It sank. Help came.",
        "events": [{"start": 14, "end": 18}, {"start": 3, "end": 7, "type": "Disaster"}],
        "links": [{"kind": "temporal", "source": 0, "target": 1, "label": "after"}],
    }
    corpus = load_own_corpus({"train.jsonl": [record, {"text": ""}], "test.jsonl": [record]})
    first = corpus.documents[0]
    assert [document.id for document in corpus.documents] == ["a", "train-2", "a#test-1"]
    assert first.sentence_texts() == ["It sank.", "Help came."]
    assert [(e.text, e.type) for e in first.events] == [("sank", "Disaster"), ("came", "Event")]
    assert (first.links[0].source, first.links[0].target) == (1, 0)


@pytest.mark.parametrize(
    ("text", "language"), [("BBC说渡轮沉没了", "zh"), ("A ferry sank off 上海.", "en")]
)
def test_language_is_detected(load_own_corpus, text, language):
    assert load_own_corpus({"train.jsonl": [{"text": text}]}).language == language


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["all.jsonl"], "no corpus documents"), (["train.jsonl", "train.conll"], "Keep one")],
)
def test_empty_or_ambiguous_splits_are_an_error(load_own_corpus, names, cause):
    with pytest.raises(EventlensError, match=cause):
        load_own_corpus(dict.fromkeys(names, ""))


def test_a_directory_may_not_shadow_a_public_corpus(tmp_path):
    (tmp_path / "own/phee").mkdir(parents=True)
    with pytest.raises(EventlensError, match="Rename it"):
        load_corpus("phee", tmp_path)


def test_invalid_name_error_lists_the_accepted_names(tmp_path):
    (tmp_path / "own/mine").mkdir(parents=True)
    assert check_name("news", "mine", tmp_path) == "mine"
    with pytest.raises(EventlensError, match=r'news is "phee"\. Accepted: sample, .*, mine'):
        check_name("news", "phee", tmp_path)


def test_summary_counts_untaggable_events_and_shared_sentences(load_own_corpus):
    spans = [(0, 7), (3, 7), (3, 13), (14, 17), (0, 7)]
    text = "It sank. Help came."
    events = [{"start": start, "end": end, "text": text[start:end]} for start, end in spans]
    record = {"text": text, "events": events}
    corpus = load_own_corpus(
        {"train.jsonl": [record], "test.jsonl": [{"text": "Calm. Help came."}]}
    )
    summary = summarize_corpus(corpus).to_dict()
    assert summary["train"] == {"documents": 1, "sentences": 2, "events": 5}
    assert summary["repeated_events"] == 1
    assert summary["beyond_bio"] == {
        "overlapping": 1,
        "crossing_sentences": 1,
        "off_word_boundary": 1,
    }
    assert summary["shared_sentences"] == {"dev_in_train": 0, "test_in_train": 1, "test_in_dev": 0}
    assert list_problems(corpus)["beyond_bio"][0].startswith('train-1: "sank" at 3:7 overlaps')


def test_date_order_is_inferred_from_the_whole_corpus(load_own_corpus):
    records = [{"date": date, "text": "Calm."} for date in ("04/03/2021", "23/03/2021")]
    with pytest.raises(EventlensError, match=r"dev\.marked, line 1: .*day-first"):
        load_own_corpus({"dev.marked": "@date 05/03/2021\nCalm."})
    corpus = load_own_corpus({"train.jsonl": records})
    expected = [datetime.date(2021, 3, day) for day in (4, 23, 5)]
    assert [document.date for document in corpus.documents] == expected


def test_day_first_fixture_is_read():
    corpus = load_file(ROOT / "tests/fixtures/inputs/corpus-day-first.jsonl")
    assert [str(document.date) for document in corpus.documents] == ["2021-03-23", "2021-03-04"]


def test_single_file_is_split_with_a_seed(load_own_corpus):
    files = {
        "all.marked": "\n\n".join(f"Ferry {number} [sank|Disaster]." for number in range(20)),
        "conversations.jsonl": [{"turns": []}],
    }
    corpus = load_own_corpus(files)
    assert [len(documents) for documents in corpus.splits.values()] == [16, 2, 2]
    assert corpus.splits == load_own_corpus(files).splits
    assert corpus.splits != load_own_corpus(files, split_seed=1).splits
    require_trainable(corpus)


@pytest.mark.parametrize(
    "files",
    [
        {"a.conll": "".join(f"-DOCSTART- O\n\nx{n} O\n\ny{n} O\n\n" for n in range(5))},
        {
            "a.jsonl": [
                {"doc_id": number, "tokens": [f"{word}{number}"], "event_mentions": []}
                for number in range(5)
                for word in "xy"
            ]
        },
    ],
)
def test_sentences_of_one_document_share_a_split(load_own_corpus, files):
    splits = load_own_corpus(files).splits
    assert [len({item.text[1] for item in part}) for part in splits.values()] == [3, 1, 1]


@given(st.lists(st.integers(0, 30)), st.integers())
def test_split_keeps_every_document_and_separates_no_duplicates(numbers, seed):
    splits = split_documents([Document(text=str(number)) for number in numbers], seed)
    parts = [[int(document.text) for document in part] for part in splits.values()]
    assert sorted(number for part in parts for number in part) == sorted(numbers)
    assert sum(len(set(part)) for part in parts) == len(set(numbers))
    assert all(parts) == (len(set(numbers)) >= 3)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (dict.fromkeys(["train.marked", "test.marked"], "It [sank|Disaster]."), "no dev split"),
        ({"all.marked": "It [sank|Disaster].\n\nIt [burned|Disaster]."}, "no dev split"),
        ({f"{split}.jsonl": [{"text": "It sank.", "marks": [3]}] for split in SPLITS}, "no events"),
        (
            {"train.marked": LINKED, "dev.marked": LINKED, "test.marked": "Calm."},
            "no events in its test split",
        ),
    ],
)
def test_untrainable_corpus_is_an_error(load_own_corpus, files, cause):
    with pytest.raises(EventlensError, match=cause):
        require_trainable(load_own_corpus(files))


def test_link_corpus_is_trainable_without_splits(load_own_corpus):
    corpus = load_own_corpus({"train.marked": "\n".join([LINKED] * 3)})
    assert corpus.splits["dev"] == []
    require_trainable(corpus)


def make_link(label, source, target):
    kind = "coreference" if label == "same" else "subevent"
    return Link(kind=kind, source=source, target=target, label=label)


def test_subevents_are_closed_over_chains():
    marked = [
        make_link("same", 1, 0),
        make_link("parent-child", 1, 2),
        make_link("child-parent", 3, 2),
    ]
    descendant_pairs = [(0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    assert compute_transitive_closure(marked) == [
        make_link("same", 0, 1),
        *(make_link("parent-child", *pair) for pair in descendant_pairs),
    ]


PAIRS = st.permutations(range(6)).map(lambda events: events[:2])


@given(st.lists(st.tuples(st.sampled_from(["same", "parent-child"]), PAIRS), max_size=8))
def test_closure_is_idempotent_and_consistent(marked):
    links = compute_transitive_closure([make_link(label, *pair) for label, pair in marked])
    assert compute_transitive_closure(links) == links
    assert len({frozenset((link.source, link.target)) for link in links}) == len(links)


def test_link_corpora_keep_annotated_documents_and_their_splits(load_own_corpus, tmp_path):
    corpus = load_own_corpus(
        {f"{split}.marked": f"{LINKED}\nIt [sank|Disaster].\n" for split in SPLITS}
    )
    prepare_links(corpus, "subevent", tmp_path / "out")
    assert read_summary(tmp_path / "out").protocol == "split"
    assert [len(part) for part in read_splits(tmp_path / "out/documents.parquet").values()] == [
        1
    ] * 3


def test_a_link_corpus_without_three_splits_is_scored_in_folds(load_own_corpus, tmp_path):
    prepare_links(
        load_own_corpus({"train.marked": LINKED, "test.marked": LINKED}),
        "subevent",
        tmp_path / "out",
    )
    assert read_summary(tmp_path / "out").protocol == "folds"
    assert len(read_splits(tmp_path / "out/documents.parquet")["train"]) == 2


def test_preparing_an_unsuitable_corpus_is_an_error(load_own_corpus, tmp_path):
    corpus = load_own_corpus(
        {"train.marked": "It [sank|Disaster].", "dev.marked": "It [sank|Disaster]."}
    )
    with pytest.raises(EventlensError, match="has no test split"):
        prepare_triggers(corpus, tmp_path / "out")
    with pytest.raises(EventlensError, match='no events with a "ground" in its train split'):
        prepare_news(corpus, tmp_path / "out")
    with pytest.raises(EventlensError, match="has no temporal links"):
        prepare_links(corpus, "temporal", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_three_stages_write_their_tables(load_own_corpus, tmp_path):
    corpus = load_own_corpus({f"{split}.marked": LINKED for split in SPLITS})
    project = tmp_path / "project"
    (project / "data").mkdir(parents=True)
    (tmp_path / "own").rename(project / "data/own")
    (project / "params.yaml").write_text(
        "corpus: mine\nnews: mine\nlinks: {subevent: mine}\nsplit_seed: 0\n"
    )
    stages = {
        "corpus": "prepare",
        "news": "prepare_news",
        "links/subevent": "prepare_links subevent",
    }
    for output, stage in stages.items():
        command = [sys.executable, "-m", *f"stages.{stage}".split()]
        paths = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "lib")])}
        subprocess.run(command, cwd=project, env=os.environ | paths, check=True)
        assert read_splits(project / "data" / output / "documents.parquet") == corpus.splits
    assert read_conversations(project / "data/corpus/conversations.parquet") == []
