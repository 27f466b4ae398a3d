import json
import re
import time
import weakref

import pytest

from eventlens.documents import Document, Event, Link
from eventlens.report.articles import write_articles, write_saved_result
from eventlens.report.rendering import format_date
from eventlens.runtime.errors import EventlensError, InputError
from tests.report.factories import make_collection, make_ferry_article


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.html"


def read_records(path, kind):
    scripts = re.findall(r'<script type="application/json">(.*)</script>', path.read_text("utf-8"))
    return [record[kind] for record in map(json.loads, scripts) if kind in record]


def test_documents_are_released_as_they_are_written(path):
    references, max_live_count = [], 0

    def generate_documents():
        nonlocal max_live_count
        for _ in range(50):
            document = make_ferry_article()
            references.append(weakref.ref(document))
            max_live_count = max(max_live_count, sum(ref() is not None for ref in references))
            yield document

    write_articles(path, generate_documents())
    assert len(read_records(path, "article")) == 50
    assert max_live_count < 10


def test_failure_keeps_the_existing_file(path):
    def generate_documents():
        yield make_ferry_article()
        raise EventlensError("broken")

    path.write_text("old")
    with pytest.raises(EventlensError):
        write_articles(path, generate_documents())
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


def test_page_holds_only_the_url_and_source_of_meta(path):
    write_articles(path, *make_collection())
    article = read_records(path, "article")[0]
    assert (article["source"], article["url"]) == ("Wire", "https://wire.example/1")
    assert "private" not in path.read_text("utf-8")


def test_page_names_its_generator_so_that_readers_skip_it(path):
    write_articles(path, [])
    assert b'<meta name="generator" content="eventlens">' in path.read_bytes()[:1000]


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda documents: documents[1:], "no article has that id"),
        (lambda documents: documents * 2, "several articles have that id"),
        (lambda documents: [item.with_events([]) for item in documents], "same annotated articles"),
    ],
)
def test_stories_of_other_articles_are_rejected(path, modify, message):
    documents, stories = make_collection()
    with pytest.raises(InputError, match=message):
        write_articles(path, modify(documents), stories)
    assert not path.exists()


def test_saved_result_gives_the_same_page(path, tmp_path):
    documents, stories = make_collection()
    stories_path = tmp_path / "stories.jsonl"
    stories_path.write_text("".join(story.model_dump_json() + "\n" for story in stories))
    write_saved_result(path, documents, stories_path)
    write_articles(tmp_path / "direct.html", documents, stories)
    assert path.read_bytes() == (tmp_path / "direct.html").read_bytes()


def test_invalid_saved_result_is_rejected(path, tmp_path):
    with pytest.raises(InputError, match="'raw' is not annotated"):
        write_saved_result(path, [Document(id="raw", text="It sank.")])
    with pytest.raises(InputError, match=r"ending in \.html"):
        write_saved_result(path.with_suffix(".csv"), [])
    stories_path = tmp_path / "stories.jsonl"
    with pytest.raises(InputError, match="Cannot read"):
        write_saved_result(path, [], stories_path)
    stories_path.write_text('\n{"text": "It sank."}\n')
    with pytest.raises(InputError, match=r"stories\.jsonl:2: expected a story"):
        write_saved_result(path, [], stories_path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2021-03-05TMO", "5 Mar 2021"),
        ("2020-W01", "Week of 30 Dec 2019"),
        ("2021-W09-WE", "Weekend of 6 Mar 2021"),
        ("2021-12", "Dec 2021"),
        ("2021-Q2", "Q2 2021"),
        ("2021-WI", "Winter 2021"),
        ("2021", "2021"),
        ("199X", "1990s"),
        ("13XX", "1300–1399"),
        ("PAST_REF", "PAST_REF"),
    ],
)
def test_format_date(value, expected):
    assert format_date(value) == expected


def make_long_article(count):
    sentence = "Then the old ferry sank near the little northern port.\n"
    starts = range(sentence.index("sank"), count * len(sentence), len(sentence))
    events = [
        Event(start=start, end=start + 4, ground="Foreground", date=f"{2000 + start % 7}")
        for start in starts
    ]
    links = [Link(kind="temporal", source=n, target=n - 1, label="before") for n in range(1, count)]
    return Document(text=sentence * count, events=events, links=links)


def test_long_article_is_written_whole_in_linear_time(path):
    def measure_seconds(document):
        start = time.process_time()
        write_articles(path, [document])
        return time.process_time() - start

    short_seconds = min(measure_seconds(make_long_article(500)) for _ in range(2))
    long_seconds = measure_seconds(make_long_article(10_000))
    assert len(read_records(path, "article")[0]["timeline"]["Story"]) == 10_000
    assert long_seconds < 4 * 20 * short_seconds
