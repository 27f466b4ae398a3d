"""Prodigy, doccano, brat, CoNLL and Hugging Face files."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.corpora.formats.conll import decode_tags
from eventlens.corpora.loading import load_file, read_file
from eventlens.runtime.errors import InputError

TEXT = "The ferry went down, police said."
TRIGGER = {"start": 10, "end": 19, "label": "Sink"}
SHIP = {"start": 0, "end": 9, "label": "Ship"}
DOCCANO_TRIGGER = {"id": 1, "start_offset": 10, "end_offset": 19, "label": "Sink"}
DOCCANO_SHIP = {"id": 2, "start_offset": 0, "end_offset": 9, "label": "Ship"}
TAGGED = {"id": "7", "tokens": ["It", "went", "down", "."]}
TAG_NAMES = ["O", "B-Sink", "I-Sink"]


def get_triggers(document):
    return [(event.text, event.type) for event in document.events]


def get_arguments(event):
    return [(argument.role, argument.text) for argument in event.arguments]


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "spans": [TRIGGER], "tokens": [{"text": "The"}], "answer": "accept"},
        {"id": 4, "text": TEXT, "label": [[10, 19, "Sink"]], "Comments": []},
        {"text": TEXT, "labels": [[9, 19, "Sink"]]},  # a selection with a leading space
        {"data": TEXT, "label": [[10, 19, "Sink"]]},
        {"text": TEXT, "entities": [DOCCANO_TRIGGER], "relations": []},
    ],
)
def test_prodigy_and_doccano_spans_are_triggers(write_file, record):
    first, second = read_file(write_file("a.jsonl", [{"text": "Calm."}, record]))
    assert first.events == []
    assert get_triggers(second) == [("went down", "Sink")]
    assert second.events[0].arguments is None


@pytest.mark.parametrize(
    "fields",
    [
        {
            "spans": [SHIP, TRIGGER],
            "relations": [{"head_span": TRIGGER, "child_span": SHIP, "label": "patient"}],
        },
        {
            "entities": [DOCCANO_SHIP, DOCCANO_TRIGGER],
            "relations": [{"from_id": 1, "to_id": 2, "type": "patient"}],
        },
    ],
)
def test_relation_targets_are_arguments(write_file, fields):
    unlinked = {"text": TEXT, "spans": [SHIP]}
    first, second = read_file(write_file("a.jsonl", [{"text": TEXT, **fields}, unlinked]))
    assert get_triggers(first) == [("went down", "Sink")]
    assert get_arguments(first.events[0]) == [("patient", "The ferry")]
    assert second.events == []


def test_rejected_prodigy_records_are_skipped_and_counted(write_file):
    answers = ["accept", "reject", "ignore"]
    records = [{"text": TEXT, "spans": [TRIGGER], "answer": answer} for answer in answers]
    corpus = load_file(write_file("a.jsonl", records))
    assert (len(corpus.documents), len(corpus.report.skipped_records)) == (1, 2)


def test_span_that_splits_a_word_is_an_error(write_file):
    record = {"text": "🚢🚢 It sank off Norrby.", "label": [[8, 12, "Sink"]]}
    with pytest.raises(InputError, match=r"line 1: .*8:12.*nk o.*UTF-16"):
        read_file(write_file("a.jsonl", [record]))


def test_native_record_may_have_a_label_field(write_file):
    record = {"text": TEXT, "label": "sea", "events": [{"start": 10, "end": 19}]}
    (document,) = read_file(write_file("a.jsonl", [record]))
    assert (get_triggers(document), document.meta) == ([("went down", None)], {"label": "sea"})


def test_native_events_without_offsets_are_an_error(write_file):
    with pytest.raises(InputError, match=r'line 1: .* needs "start" and "end"'):
        read_file(write_file("a.jsonl", [{"text": TEXT, "events": [{"begin": 10}]}]))


def test_hugging_face_string_tags(write_file):
    record = {**TAGGED, "ner_tags": ["O", "B-Sink", "I-Sink", "O"]}
    (document,) = read_file(write_file("a.jsonl", [record]))
    assert (document.id, document.text) == ("7", "It went down.")
    assert get_triggers(document) == [("went down", "Sink")]


def test_hugging_face_class_ids_need_tag_names(write_file, tmp_path):
    write_file("a.jsonl", [{**TAGGED, "ner_tags": [0, 1, 2, 0]}])
    with pytest.raises(InputError, match=r"line 1: .*class id 0.*labels\.txt"):
        read_file(tmp_path)
    write_file("labels.txt", "\n".join(TAG_NAMES))
    assert get_triggers(*read_file(tmp_path)) == [("went down", "Sink")]


def test_hugging_face_parquet_has_its_tag_names(tmp_path):
    features = {"ner_tags": {"feature": {"names": TAG_NAMES}, "_type": "List"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.Table.from_pylist([{**TAGGED, "ner_tags": [0, 1, 2, 0]}], metadata=metadata)
    pq.write_table(table, tmp_path / "a.parquet")
    assert get_triggers(*read_file(tmp_path)) == [("went down", "Sink")]


@given(st.lists(st.tuples(st.sampled_from([None, "A", "B"]), st.integers(1, 3)), max_size=6))
def test_bio_tags_round_trip(runs):
    tags = [
        f"{'I' if index else 'B'}-{label}" if label else "O"
        for label, length in runs
        for index in range(length)
    ]
    expected = [(" ".join("w" * length), label) for label, length in runs if label]
    assert get_triggers(decode_tags(["w"] * len(tags), tags)) == expected


@pytest.mark.parametrize("prefixes", ["B I B", "B E S", "I I B"])
def test_conll_tag_schemes(write_file, prefixes):
    a, b, c = (f"{prefix}-Life:End-Voyage" for prefix in prefixes.split())
    rows = f"-DOCSTART- O\r\n\r\nIt X O\r\nwent X {a}\r\ndown X {b}\r\nsinking X {c}\r\n\r\n# O\r\n"
    first, second = read_file(write_file("train.txt", rows))
    assert get_triggers(first) == [("went down", "Life:End-Voyage"), ("sinking", "Life:End-Voyage")]
    assert (second.text, second.events) == ("#", [])


@pytest.mark.parametrize(
    "row",
    [
        "{token} {tag}",
        "{index}\t{token}\t{tag}",
        "{index} {token} NN {index} {tag}",
        "ferry.txt 0 {index} {token} {tag}",
        "{token} {index} NN {tag}",
    ],
)
def test_conll_token_column_is_detected(write_file, row):
    tagged = [("3", "O"), ("ferries", "O"), ("sank", "B-Sink")]
    lines = [row.format(index=i, token=token, tag=tag) for i, (token, tag) in enumerate(tagged, 1)]
    (document,) = read_file(write_file("a.conll", "\n".join(["# text = Plan B", *lines])))
    assert (document.text, get_triggers(document)) == ("3 ferries sank", [("sank", "Sink")])


def test_conll_line_without_a_tag_is_an_error(write_file):
    with pytest.raises(InputError, match='line 2: "sank" is not a token and its tag'):
        read_file(write_file("a.conll", "It\tO\nsank\n"))


def test_brat_event_lines_give_triggers_and_arguments(write_file, tmp_path):
    write_file("a.txt", "Ship.\r\nIt went right down and sank.")
    spans = "T1\tShip 0 4\tShip\nT2\tSink 10 14;21 25\twent down\nT3\tSink 30 34\tsank\n"
    events = "E1\tSink:T2\nE2\tSink:T3 Cause:E1\nE3\tSink:T3 Theme2:T1 Cause:E1\n"
    write_file("a.ann", spans + events)
    (document,) = read_file(tmp_path)
    assert get_triggers(document) == [("went right down", "Sink"), ("sank", "Sink")]
    assert list(map(get_arguments, document.events)) == [
        [],
        [("Cause", "went right down"), ("Theme", "Ship")],
    ]


def test_brat_spans_are_triggers_only_in_a_corpus_without_event_lines(load_own_corpus):
    span = "T1\tSink 3 7\tsank\n"
    corpus = load_own_corpus({"dev/a.txt": "It sank.", "dev/a.ann": span})
    assert get_triggers(*corpus.splits["dev"]) == [("sank", "Sink")]
    corpus = load_own_corpus({"train/b.txt": "It sank.", "train/b.ann": span + "E1\tSink:T1\n"})
    assert list(map(get_triggers, corpus.documents)) == [[("sank", "Sink")], []]


def test_brat_undefined_span_is_an_error(write_file):
    write_file("a.txt", "It sank.")
    with pytest.raises(InputError, match="line 2: the event refers to T9"):
        read_file(write_file("a.ann", "T1\tSink 3 7\tsank\nE1\tSink:T1 Theme:T9\n"))
