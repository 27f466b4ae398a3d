"""Shards on the local filesystem. test_cluster.py has those on S3 and Ray."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from eventlens.storage import read_documents
from tests.annotator.bundles import STORY, make_articles, write_articles


@pytest.fixture
def annotate(eventlens):
    return lambda *options: eventlens("annotate", "in", "--out", "out/", *options)


def test_shard_is_reused_until_its_input_or_options_change(annotate, annotator, cold_scratch):
    articles = make_articles(4)
    write_articles("in/a.jsonl", articles[:2])
    write_articles("in/2021/a.jsonl", articles[2:3])
    assert annotate()[0] == 0
    write_articles("in/2021/a.jsonl", articles[2:])
    assert "2 shards in out/, 1 from an earlier run" in annotate()[2]
    shards = [read_documents(Path("out", name, "a.jsonl.parquet")) for name in ("", "2021")]
    assert shards[0] + shards[1] == list(annotator.stream(articles))
    assert json.loads(Path("out/_SUCCESS").read_text()) == ["2021/a.jsonl", "a.jsonl"]
    assert "0 from an earlier run" in annotate("--no-links")[2]
    assert not any(path.is_file() for path in cold_scratch.rglob("*"))


def test_shard_with_an_invalid_record_does_not_look_finished(annotate):
    write_articles("in/a.jsonl", make_articles(1))
    write_articles("in/b.jsonl", [*make_articles(2), "{"])
    status, _, messages = annotate()
    assert status == 1 and "in/b.jsonl, line 3" in messages
    assert pq.read_table("out").num_rows == 1 and not Path("out/_SUCCESS").exists()
    assert len(read_documents(Path("out/.partial/b.jsonl.parquet"))) == 2
    write_articles("in/b.jsonl", make_articles(3))
    assert annotate()[0] == 0
    assert pq.read_table("out").num_rows == 4 and not any(Path("out/.partial").iterdir())


@pytest.mark.parametrize("records", [[], [*make_articles(1), "{"]], ids=["empty", "invalid"])
def test_failed_shard_keeps_its_earlier_output(annotate, records):
    write_articles("in/a.jsonl", make_articles(2))
    annotate()
    write_articles("in/a.jsonl", records)
    assert annotate()[0] == 1 and not Path("out/_SUCCESS").exists()
    assert len(read_documents(Path("out/a.jsonl.parquet"))) == 2


def test_input_without_articles_is_an_error(annotate):
    write_articles("in/a.jsonl", [])
    status, _, messages = annotate()
    assert status == 1 and "is empty" in messages and not Path("out/_SUCCESS").exists()


def test_shards_read_the_same_files_as_a_single_output(annotate, eventlens):
    for name in ("a[1].jsonl", "b.ndjson", "date=2021-03-02/c.jsonl", "README.md", "d.xml"):
        write_articles(f"in/{name}", [{"text": STORY}])
    status, _, messages = annotate()
    assert status == 0 and "README.md" in messages and "d.xml" in messages
    assert "2 articles had no publication date" in messages
    paths = sorted(Path("out").rglob("*.parquet"))
    assert eventlens("annotate", "in", "--out", "all.parquet")[0] == 0
    expected = read_documents(Path("all.parquet"))
    assert [document for path in paths for document in read_documents(path)] == expected
    assert str(expected[-1].date) == "2021-03-02"


@pytest.mark.parametrize("out", ["in/", "in/out/", "./", "link/"])
def test_output_directory_must_not_overlap_the_input(eventlens, out):
    path = write_articles("in/a.jsonl", make_articles(1))
    Path("link").symlink_to("in")
    status, _, messages = eventlens("annotate", "in", "--out", out)
    assert (status, list(Path("in").iterdir())) == (1, [path]) and "overlaps the input" in messages
