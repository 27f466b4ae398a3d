import bz2
import gzip
import lzma
import os
import shutil
from compression import zstd

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eventlens.articles.reading import list_input_files, read_articles, read_sources
from eventlens.articles.sources import Source, get_skip_reason
from eventlens.articles.writing import write_output
from eventlens.runtime.errors import InputError
from tests.articles.helpers import (
    MARCH_4,
    MARCH_23,
    get_ids,
    get_texts,
    read_all,
    read_with_summary,
)

COMPRESSORS = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}


def test_every_file_of_a_directory_is_read_or_counted(tmp_path, write_file):
    skipped = [".git/d.txt", "._b.txt", "e.png", "g.xml", "README.md"]
    for name in ["b.TXT", "a/c.txt", "f.docx", "h.md", *skipped]:
        write_file(f"in/{name}")
    write_file("in/i.jsonl", "")
    write_file("elsewhere/j.txt")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/dangling.txt").symlink_to(tmp_path / "missing")
    articles, (error,), summary = read_with_summary(tmp_path / "in")
    assert get_ids(articles) == ["a/c", "b", "h.md", "linked/j"]
    assert "f.docx is not in a supported format" in error
    assert {reason: len(names) for reason, names in summary.skipped.items()} == {
        "hidden or metadata": 2,
        "README or LICENSE": 1,
        "unsupported format": 2,
        "broken link or special file": 1,
        "given twice": 1,
        "empty": 1,
    }
    assert "Skipped 2 files (unsupported format)" in "".join(summary.format_notes())
    assert len(list_input_files([tmp_path / "in", "-"])) == 6


def test_own_report_is_not_an_article(tmp_path, write_file):
    write_file("a.txt")
    write_output(tmp_path / "events.html", read_all(tmp_path)[0])
    assert list_input_files([tmp_path]) == [tmp_path / "a.txt"]


def test_missing_input_is_rejected_before_reading(tmp_path):
    with pytest.raises(InputError, match="no file or directory"):
        read_articles([tmp_path / "missing.txt"])
    with pytest.raises(InputError, match="holds no articles"):
        read_articles([tmp_path])


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", " \n"), ("a.jsonl", ""), ("a.json", "[]"), ("a.csv", "id,text\n"), ("a.tsv", "")],
)
def test_empty_input_is_an_error_and_keeps_the_output(write_file, name, content):
    output = write_file("out.jsonl", "old")
    with pytest.raises(InputError, match="input is empty"):
        write_output(output, read_articles([write_file(name, content)]))
    assert output.read_text() == "old"


def test_empty_pipe_is_an_error(read_stdin):
    with pytest.raises(InputError, match="input is empty"):
        read_stdin("")


def test_files_with_one_name_get_distinct_ids(tmp_path, write_file):
    paths = [write_file(name) for name in ("a/1.txt", "b/1.txt", "b/2.txt")]
    for inputs in (paths, [tmp_path / "a", tmp_path / "b"]):
        assert get_ids(read_all(*inputs)[0]) == [f"{tmp_path}/a/1", f"{tmp_path}/b/1", "2"]


def test_unusual_file_names_are_read(tmp_path, write_file):
    write_file("in/a[1].jsonl", '{"text": "It sank."}')
    write_file(os.fsdecode(b"in/caf\xe9.txt"))
    articles, errors = read_all(tmp_path / "in")
    assert (get_ids(articles), errors) == (["a[1].jsonl:1", "caf\\xe9"], [])
    assert write_output(tmp_path / "out.jsonl", articles).exists()


@pytest.mark.parametrize("key", ["raw/", "2021_$folder$", "README.md", "_SUCCESS", "a/.b.crc"])
def test_bucket_markers_are_skipped(key):
    assert get_skip_reason(key)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_file_is_read_and_truncation_is_reported(read_file, suffix):
    data = COMPRESSORS[suffix].compress(b"date,text\n04/03/2021,One\n23/03/2021,Two\n")
    articles, errors = read_file(f"a.csv.{suffix}", data)
    assert ([article.date for article in articles], errors) == ([MARCH_4, MARCH_23], [])
    assert "truncated or corrupt" in read_file(f"a.csv.{suffix}", data[:-9])[1][0]


@pytest.mark.parametrize("archive_format", ["zip", "tar", "gztar", "zstdtar"])
def test_archive_is_read_like_a_directory(tmp_path, write_file, archive_format):
    write_file("in/a/b.txt", "One")
    write_file("in/c.jsonl.gz", gzip.compress(b'{"text": "Two"}\nbroken\n'))
    write_file("in/d.png")
    pq.write_table(pa.table({"text": ["Three"]}), tmp_path / "in/e.parquet")
    archive = shutil.make_archive(str(tmp_path / "news"), archive_format, tmp_path / "in")
    articles, (error,), summary = read_with_summary(archive)
    assert get_texts(articles) == ["One", "Two", "Three"]
    assert articles[0].id == f"{archive.rpartition('/')[2]}/a/b"
    assert f"{archive}/c.jsonl.gz, line 2" in error
    assert summary.skipped == {"unsupported format": [f"{archive}/d.png"]}


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_corrupt_archive_is_reported(read_file, name):
    assert f"{name} cannot be read" in read_file(name, "not an archive")[1][0]


@pytest.mark.parametrize("partition", ["date=2021-03-04", "dt=20210304", "year=2021/month=3/day=4"])
def test_partition_supplies_missing_date(tmp_path, write_file, partition):
    path = write_file(f"in/desk=a%20b/{partition}/part-0.parquet")
    pq.write_table(pa.table({"text": ["One", "Two"], "published": [None, MARCH_23]}), path)
    shard = Source(shutil.copy(path, tmp_path / "copy"), "part-0.parquet", f"s3://bucket{path}")
    for articles in (read_all(tmp_path / "in")[0], read_all(path)[0], list(read_sources([shard]))):
        assert [article.date for article in articles] == [MARCH_4, MARCH_23]
        assert articles[0].meta == {"desk": "a b"}


def test_partition_that_is_not_a_day_goes_to_meta(read_file):
    (article,), _ = read_file("date=2021-03/a.txt", "It sank.")
    assert (article.date, article.meta) == (None, {"date": "2021-03"})
