import csv
import datetime
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.articles import tables
from eventlens.articles.reading import convert_articles
from eventlens.articles.tables import CONTEXT_CHARACTERS, EVENT_COLUMNS, to_frame
from eventlens.articles.writing import WRITERS, write_output
from eventlens.documents import Argument, Document, Event, Link, Sentence, TimeExpression
from eventlens.runtime.errors import InputError
from tests.articles.helpers import read_all

FERRY = Document(
    id="007",
    headline="Ferry sinks",
    date="2021-03-02",
    text="A ferry sank off Norrby on Monday. The sinking\u2028shocked 🚢 fans.",
    sentences=[Sentence(start=0, end=34), Sentence(start=35, end=61)],
    times=[TimeExpression(start=27, end=33, value="2021-03-01")],
    events=[
        Event(
            **{"start": 8, "end": 12, "type": "Accident", "score": 0.98, "ground": "Foreground"},
            **{"date": "2021-03-01", "time": 0, "factuality": "factual", "frame": "Motion"},
            arguments=[
                Argument(role="patient", start=0, end=7),
                Argument(role="place", start=17, end=23),
            ],
        ),
        Event(start=39, end=46, type="Accident", date="2021-03", arguments=[]),
    ],
    links=[Link(kind="coreference", source=0, target=1, label="same", score=0.5)],
    meta={"desk": "world", "page": 3, "tags": ["sea", None]},
)
QUIET = Document(id="quiet", text="Nothing.", events=[])


def write_and_read_csv(path, documents, table=None):
    with write_output(path, documents, table=table).open(
        encoding="utf-8-sig", newline=""
    ) as stream:
        return list(csv.DictReader(stream))


def make_document(meta=None, roles=(), **event_fields):
    arguments = [Argument(role=role, start=0, end=2) for role in roles]
    event = Event(start=3, end=7, arguments=arguments, **event_fields)
    return Document(text="It sank.", events=[event], meta=meta)


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_document_formats_round_trip(tmp_path, suffix):
    documents = [FERRY, QUIET] * 200
    assert read_all(write_output(tmp_path / f"a{suffix}", iter(documents))) == (documents, [])


def test_parquet_round_trips_through_pandas(tmp_path):
    frame = pd.read_parquet(write_output(tmp_path / "a.parquet", [FERRY, QUIET]))
    assert list(convert_articles(frame)) == [FERRY, QUIET]


def test_json_lines_omit_unknown_fields(tmp_path):
    line = write_output(tmp_path / "a.jsonl", [QUIET]).read_bytes()
    assert json.loads(line) == {"id": "quiet", "text": "Nothing.", "events": []}


def test_csv_has_a_row_per_event_or_eventless_article(tmp_path):
    sank, sinking, quiet = write_and_read_csv(tmp_path / "a.csv", [FERRY, QUIET])
    assert list(sank.items()) == [
        *{"id": "007", "headline": "Ferry sinks", "published": "2021-03-02"}.items(),
        *{"start": "8", "end": "12", "trigger": "sank", "type": "Accident"}.items(),
        *{"score": "0.98", "ground": "Foreground", "date": "2021-03-01", "frame": "Motion"}.items(),
        *{"chain": "0", "context": FERRY.text[:34], "meta": json.dumps(FERRY.meta)}.items(),
        *{"event": "0", "factuality": "factual"}.items(),
        *{"date_start": "2021-03-01", "date_end": "2021-03-01"}.items(),
        *{"agent": "", "patient": "A ferry", "place": "Norrby"}.items(),
        *{"desk": "world", "page": "3", "tags": '["sea", null]'}.items(),
    ]
    assert (sinking["chain"], sinking["date_end"]) == ("0", "2021-03-31")
    assert (quiet["id"], quiet["trigger"]) == ("quiet", "")


def test_frame_has_typed_columns_and_equals_the_events_table(tmp_path):
    frame = to_frame(iter([QUIET, FERRY]))
    assert frame["date_end"].dt.day.tolist() == [1, 31]
    assert (frame["start"].dtype, frame["page"].dtype) == ("Int64", "Int64")
    stored = pd.read_parquet(write_output(tmp_path / "a.parquet", [QUIET, FERRY], table="events"))
    assert stored["date_end"][1] == datetime.date(2021, 3, 31)
    pd.testing.assert_frame_equal(stored.astype(frame.dtypes), frame)
    assert len(write_and_read_csv(tmp_path / "a.csv", [QUIET, FERRY], "events")) == 2


def test_tables_without_rows_keep_their_columns(tmp_path):
    stored = pd.read_parquet(write_output(tmp_path / "a.parquet", [QUIET], table="events"))
    assert list(to_frame([])) == list(stored) == list(EVENT_COLUMNS)


def test_links_table_refers_to_events(tmp_path):
    (row,) = write_and_read_csv(tmp_path / "a.csv", [FERRY, QUIET], "links")
    expected = {"id": "007", "kind": "coreference", "label": "same", "score": "0.5", "target": "1"}
    expected |= {"source_trigger": "sank", "target_trigger": "sinking", "desk": "world"}
    assert row.items() >= expected.items()
    links, events = to_frame(FERRY, "links"), to_frame(FERRY)
    joined = links.merge(events, left_on=["id", "target"], right_on=["id", "event"])
    assert joined["trigger"].tolist() == ["sinking"]


def test_clashing_names_get_a_prefix():
    meta = {"Type": "wire", "meta_type": "a", "victim": "b"}
    frame = to_frame(make_document(meta, ["victim", "date", "Agent", "agent"], type="Accident"))
    assert frame.iloc[0, len(EVENT_COLUMNS) :].to_dict() == {
        **{"victim": "It", "role_date": "It"},
        **{"meta_Type": "wire", "meta_meta_type": "a", "meta_victim": "b"},
    }
    assert (frame["type"][0], frame["agent"][0]) == ("Accident", "It; It")


def test_column_type_covers_all_documents():
    metas = [{"a": 1, "b": 1, "c": True}, {"a": 2.5, "b": "x", "d": 2**70}]
    frame = to_frame(map(make_document, metas))
    assert (frame["a"].tolist(), frame["b"].tolist()) == ([1, 2.5], ["1", "x"])
    assert (frame["c"].dtype, frame["d"][1]) == ("boolean", str(2**70))


def test_fields_past_the_column_limit_remain_in_meta(monkeypatch):
    monkeypatch.setattr(tables, "MAX_META_COLUMNS", 2)
    frame = to_frame(make_document({f"key{index}": index}) for index in range(4))
    assert list(frame)[len(EVENT_COLUMNS) :] == ["key0", "key1"]
    assert frame["meta"][3] == '{"key3": 3}'


def test_documented_query_selects_arrests_in_april():
    page = (Path(__file__).parents[2] / "docs" / "tables.md").read_text(encoding="utf-8")
    dates = ["2021-04-30", "2021-W14", "2021-04", "2021-03-31", "2021", None]
    documents = [make_document(type="Arrest", date=date) for date in dates]
    documents.append(make_document(type="Attack", date="2021-04-02"))
    (query,) = re.findall(r"^events\.query\(.*Arrest.*\)$", page, re.MULTILINE)
    assert eval(query, {"events": to_frame(documents)})["date"].tolist() == dates[:3]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1"])
def test_csv_cells_are_never_formulas(tmp_path, text):
    span = {"start": 0, "end": len(text)}
    event = Event(**span, arguments=[Argument(role="agent", **span)])
    document = Document(id=text, headline=text, text=text, events=[event], meta={text: text})
    (row,) = write_and_read_csv(tmp_path / "a.csv", [document])
    columns = ("id", "headline", "trigger", "context", "agent", f"'{text}")
    assert {row[name] for name in columns} == {f"'{text}"}


@given(st.text(min_size=1))
def test_csv_keeps_any_headline(tmp_path_factory, headline):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    (row,) = write_and_read_csv(path, [Document(headline=headline, text="")])
    assert row["headline"] in (headline, f"'{headline}")


def test_context_of_long_sentence_has_ellipses():
    text, sentences = "word " * 2000, [Sentence(start=0, end=9999)]
    document = Document(text=text, sentences=sentences, events=[Event(start=5000, end=5004)])
    expected = text[5000 - CONTEXT_CHARACTERS : 5004 + CONTEXT_CHARACTERS]
    assert to_frame(document)["context"][0] == f"…{expected}…"


@pytest.mark.parametrize("suffix", WRITERS)
def test_failed_write_leaves_only_the_old_output(tmp_path, suffix):
    def iter_documents():
        yield FERRY
        raise KeyboardInterrupt

    (path := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_output(path, iter_documents())
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_incomplete_result_does_not_replace_an_output(tmp_path):
    path = tmp_path / "out.jsonl"
    assert write_output(path, [QUIET], lambda: False) == path
    assert write_output(path, [FERRY], lambda: False) == tmp_path / "out.partial.jsonl"
    assert json.loads(path.read_bytes())["id"] == "quiet"


def test_unsupported_output_lists_the_suffixes(tmp_path):
    with pytest.raises(InputError, match=r"\.jsonl, \.parquet, \.csv, \.html"):
        write_output(tmp_path / "out.xlsx", [])
    with pytest.raises(InputError, match=r"--table links needs a \.csv or \.parquet"):
        write_output(tmp_path / "out.jsonl", [], table="links")


def test_output_keeps_its_mode_and_symlink(tmp_path, write_file):
    (target := write_file("private.csv", "old")).chmod(0o600)
    (link := tmp_path / "out.csv").symlink_to(target)
    assert len(write_and_read_csv(link, [FERRY])) == 2
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
