import datetime
import decimal
import json
import subprocess
import sys
import tracemalloc
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from eventlens.articles import records
from eventlens.articles.reading import read_articles
from eventlens.articles.settings import ReadingOptions
from eventlens.articles.writing import write_output
from eventlens.documents import Document, Event
from tests.articles.helpers import (
    INPUTS,
    MARCH_4,
    MARCH_10,
    UNUSUAL_TEXT,
    get_ids,
    get_texts,
    read_all,
    read_with_summary,
)


@pytest.mark.parametrize("text", ["Sunk", UNUSUAL_TEXT, "word " * 100_000], ids=range(3))
def test_text_file_is_one_unchanged_article(read_file, text):
    assert read_file("ferry.txt", "\ufeff" + text) == ([Document(id="ferry", text=text)], [])


@pytest.mark.parametrize(
    "content",
    ["It sank.", '\n{"text": "It sank."}\n', '[\n{"text": "It sank."}]', "ID;Text\n1;It sank.\n"],
)
def test_first_line_determines_format_of_standard_input(read_stdin, content):
    articles, errors = read_stdin(content)
    assert (get_texts(articles), errors) == (["It sank."], [])


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", "id\ttext\n1\tSunk\n"), ("a.jsonl", '[\n{"text": "Sunk"}\n]')]
)
def test_first_line_corrects_a_common_wrong_suffix(read_file, name, content):
    assert get_texts(read_file(name, content)[0]) == ["Sunk"]


def test_format_option_overrides_detection(read_stdin):
    assert get_texts(read_stdin('{"text": "x"}', format="txt")[0]) == ['{"text": "x"}']


def test_json_lines_keep_events_and_other_fields(read_file):
    event = {"start": 3, "end": 7}
    record = {"ID": 7, "Title": "Ferry", "date": "4 March 2021", "text": "It sank.", "desk": [1]}
    line = json.dumps({**record, "events": [event], "links": 3, "rank": float("nan")})
    articles, errors = read_file("a.jsonl", f'{line}\n\n{{"text": ""}}')
    meta = {"desk": [1], "links": 3, "rank": None}
    expected = {"headline": "Ferry", "date": MARCH_4, "events": [Event(**event)], "meta": meta}
    assert articles == [
        Document(id="7", text="It sank.", **expected),
        Document(id="a.jsonl:3", text=""),
    ]
    assert errors == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "Cut', "not JSON"),
        (b'["It sank."]', "a record is an object"),
        (b'{"words": "It sank."}', "--text-column"),
        (b'{"story": "It sank.", "comments": [{"text": "Sad."}]}', "--text-column"),
        (b'{"text": null}', '"text" is null'),
        (b'{"text": 5}', '"text" is 5'),
        (b'{"text": "Caf\xe9"}', "not UTF-8"),
        (b'{"text": "\\ud83d"}', "lone surrogate"),
        (b'{"text": "x", "\\ud83d": 1}', "lone surrogate"),
        (b'{"text": "x", "date": "soon"}', 'the date "soon"'),
        (b'{"text": "x", "events": [{"start": 0, "end": 5}]}', "is given at 0:5"),
        (b'{"text": "x", "events": [{"start": 0}]}', "end: Field required"),
        (b"[" * 200_000, "nested too deeply"),
        (b'{"text": "' + b"x" * 700_000 + b'"}', "limit of 300,000 characters"),
    ],
    ids=range(14),
)
def test_invalid_record_is_reported_and_reading_continues(read_file, monkeypatch, line, cause):
    monkeypatch.setattr(records, "MAX_RECORD_CHARACTERS", 300_000)
    content = b'{"text": "One"}\n' + line + b'\n{"text": "Two"}\n'
    articles, (error,) = read_file("a.jsonl", content)
    assert get_texts(articles) == ["One", "Two"]
    assert "a.jsonl, line 2: " in error
    assert cause in error


def test_deep_json_is_reported_and_depth_limit_is_writable(tmp_path, read_file):
    articles, (error,) = read_all(INPUTS / "deep199.jsonl")
    assert get_texts(articles) == ["before", "after"]
    assert "line 2: a field is nested too deeply" in error
    articles, _ = read_file("a.jsonl", '{"text": "x", "a": ' + "[" * 99 + "1" + "]" * 99 + "}")
    assert read_all(write_output(tmp_path / "out.jsonl", articles)) == (articles, [])


def test_users_fields_with_native_names_go_to_meta():
    articles, errors = read_all(INPUTS / "own-links-field.jsonl")
    assert [article.meta for article in articles] == [
        {"links": ["https://example.org/a"]},
        {"links": []},
        {"sentences": ["B."]},
        {"events": ["flood"]},
        None,
        {"meta": ["x"]},
        {"links": {"self": "x"}},
    ]
    assert [article.events for article in articles] == [None] * 4 + [[], None, None]
    assert all(article.links is None for article in articles)
    assert errors == []


def test_given_events_are_counted_and_redetect_discards_them(write_file):
    path = write_file(
        "a.jsonl",
        '{"text": "It sank.", "events": [{"start": 3, "end": 7}], "links": [], "times": []}\n'
        '{"text": "Calm.", "events": []}\n{"text": "New."}',
    )
    (note,) = read_with_summary(path)[2].format_notes()
    assert note.startswith('2 articles came with "events"')
    articles, _, summary = read_with_summary(path, redetect=True)
    assert articles == [Document(id=article.id, text=article.text) for article in articles]
    assert summary.format_notes() == []


def test_utf16_offsets_are_rejected():
    articles, (with_text, without_text) = read_all(INPUTS / "utf16-offsets.jsonl")
    assert articles == []
    assert 'the text there is "nk o"' in with_text
    assert 'line 2: the span 11:15 ("nk o") splits a word' in without_text


@pytest.mark.parametrize(
    "record",
    [
        {"text": "渡轮沉没了", "events": [{"start": 2, "end": 4}]},
        {"text": "It reopened.", "events": [{"start": 5, "end": 11, "text": "opened"}]},
    ],
)
def test_chinese_or_explicit_span_may_lie_within_a_word(read_file, record):
    assert read_file("a.jsonl", json.dumps(record))[1] == []


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda items: {"status": "ok", "articles": items},
        lambda items: {"title": "Feed", "items": items},
        lambda items: {"response": {"total": 2, "docs": items}},
    ],
)
def test_wrapped_array_is_read(read_file, wrap, indent):
    content = json.dumps(wrap([{"text": "One"}, {"text": "Two"}]), indent=indent)
    articles, errors = read_file("a.json", content)
    assert (get_texts(articles), errors) == (["One", "Two"], [])
    assert len(set(get_ids(articles))) == 2


def test_news_please_and_trafilatura_fields(read_file):
    (article,), _ = read_all(INPUTS / "scraper.json")
    assert (article.headline, article.date) == ("Ferry sinks", MARCH_10)
    assert article.events[0].text == "sank"
    record = {"id": None, "date": "2021-03-10", "raw_text": "A. B.", "text": "A.\nB."}
    (article,), _ = read_file("a.json", json.dumps(record))
    assert (article.text, article.date) == ("A.\nB.", MARCH_10)
    assert get_texts(read_file("a.json", '{"text": null, "maintext": "A."}')[0]) == ["A."]


def test_ids_are_read_as_written(tmp_path, read_file):
    ids = [1.0, 2**70, "007", {"$oid": "5f3a"}]
    articles, _ = read_file("a.json", json.dumps([{"id": id, "text": "x"} for id in ids]))
    assert get_ids(articles) == ["1", str(2**70), "007", "5f3a"]
    key = uuid.UUID(int=2**127)
    pq.write_table(pa.table({"id": [key], "text": ["x"]}), tmp_path / "a.parquet")
    assert get_ids(read_all(tmp_path / "a.parquet")[0]) == [str(key)]


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "text\nIt sank.\n"), ("a.jsonl", '{"text": "It sank."}')]
)
def test_named_column_must_exist(read_file, name, content):
    _, (error,) = read_file(name, content, date_column="when")
    assert '"when"' in error
    assert "--date-column" in error


def test_column_options_do_not_affect_text_files(read_file):
    actual = read_file("a.txt", "Sunk", text_column="story", id_column="key", date_column="when")
    assert actual == ([Document(id="a", text="Sunk")], [])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "gb18030"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", "Café"), ("a.csv", "id,text\n1,Café\n"), ("a.jsonl", '{"text": "Café"}\n')],
)
def test_wrong_encoding_names_option(read_file, name, content, encoding):
    articles, (error,) = read_file(name, content.encode(encoding))
    assert articles == []
    assert "not UTF-8" in error
    assert "--encoding" in error
    assert get_texts(read_file(name, content.encode(encoding), encoding=encoding)[0]) == ["Café"]


def test_unknown_encoding_is_rejected():
    with pytest.raises(ValidationError, match="not a text encoding"):
        ReadingOptions(encoding="klingon")


def test_parquet_with_typed_columns(tmp_path):
    columns = {
        "ID": [7, 8],
        "Body": ["It sank.", None],
        "published": [datetime.datetime(2021, 3, 4, 10), None],
        "price": [decimal.Decimal("1.50"), None],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert read_all(tmp_path / "a.parquet")[0] == [
        Document(id="7", date=MARCH_4, text="It sank.", meta={"price": "1.50"}),
        Document(id="8", text="", meta={"price": None}),
    ]


def test_parquet_timestamps_are_read_or_reported_by_row(tmp_path):
    (article,), _ = read_all(INPUTS / "nanoseconds.parquet")
    assert article.meta == {"crawled": "2021-03-04T00:00:00.123456789"}
    invalid = pq.read_table(INPUTS / "timestamp-out-of-range.parquet")
    valid = pa.table({"text": ["B"], "x": [None]}, invalid.schema)
    pq.write_table(pa.concat_tables([valid, invalid, valid]), tmp_path / "a.parquet")
    articles, (error,) = read_all(tmp_path / "a.parquet")
    assert get_texts(articles) == ["B", "B"]
    assert 'row 2: the column "x" has an invalid value' in error


def test_truncated_parquet_is_reported(read_file):
    _, (error,) = read_file("b.parquet", (INPUTS / "nanoseconds.parquet").read_bytes()[:-20])
    assert "b.parquet is truncated" in error


def test_format_1_table_keeps_its_meta(tmp_path):
    row = dict.fromkeys(["headline", "date", "sentences", "events", "links"])
    table = pa.Table.from_pylist([{**row, "id": "a", "text": "x", "meta": '{"desk": 1}'}])
    pq.write_table(table.replace_schema_metadata({"eventlens.format": "1"}), tmp_path / "a.parquet")
    assert read_all(tmp_path / "a.parquet")[0] == [Document(id="a", text="x", meta={"desk": 1})]


@pytest.mark.parametrize("content", ["x" * 101, "x\n" * 51])
def test_oversized_text_file_is_reported(read_file, monkeypatch, content):
    monkeypatch.setattr(records, "MAX_RECORD_CHARACTERS", 100)
    assert "limit of 100 characters" in read_file("a.txt", content)[1][0]


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [("a.csv", "date,text\n", "04/03/2021,{}\n"), ("a.jsonl", "", '{{"text": "{}"}}\n')],
)
def test_memory_is_independent_of_file_size(write_file, name, header, row):
    last_row = row.format("x").replace("04/", "23/")
    path = write_file(name, header + row.format("word " * 2000) * 499 + last_row)
    tracemalloc.start()
    article_count = sum(1 for _ in read_articles([path]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert article_count == 500
    assert peak < path.stat().st_size / 3


def test_plain_formats_import_no_heavy_library(tmp_path, write_file):
    write_file("in/a.txt")
    write_file("in/b.jsonl", '{"text": "It sank.", "date": "4 March 2021"}')
    write_file("in/c.csv", "id,text\n1,It sank.")
    program = """
import sys
from pathlib import Path
from eventlens.articles.reading import read_articles
from eventlens.articles.writing import write_output
for name in ("out.jsonl", "out.csv"):
    write_output(Path(sys.argv[1], name), read_articles([Path(sys.argv[1], "in")]))
print(sys.modules.keys() & {"pyarrow", "pandas", "numpy", "lxml", "jinja2"})
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).strip() == b"set()"
