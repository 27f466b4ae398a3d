import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from eventlens.articles.reading import convert_articles
from eventlens.articles.settings import ReadingOptions
from eventlens.documents import Document, Event
from eventlens.runtime.errors import InputError
from tests.articles.helpers import INPUTS, MARCH_4, MARCH_23, get_ids, get_texts, read_all


def convert(articles, **options):
    return list(convert_articles(articles, ReadingOptions(**options)))


@pytest.mark.parametrize("article", ["It sank.", {"Body": "It sank."}, Document(text="It sank.")])
def test_one_article_or_many(article):
    assert convert(article) == convert(iter([article])) == [Document(text="It sank.")]


def test_dataframe_is_read_like_its_file(write_file):
    path = write_file("a.csv", "ID,Title,Date,Body\n1,Ferry,04/03/2021,Sunk\n2,,23/03/2021,\n")
    frame, expected = pd.read_csv(path), read_all(path)[0]
    assert [article.date for article in expected] == [MARCH_4, MARCH_23]
    assert convert(frame) == convert(frame.set_index("ID")) == expected
    assert convert(pa.table(frame)) == convert([path]) == expected
    assert convert(frame.iloc[1].fillna("")) == expected[1:]
    filled = frame.fillna("")
    assert convert(filled.to_dict("records")) == convert(list(filled.itertuples(False))) == expected


def test_dataframe_index_is_the_default_id():
    frame = pd.DataFrame({"text": ["One", "Two"], 5: [1, 2]}, index=[10, 20])
    assert get_ids(convert(frame)) == get_ids(convert([frame[:1], frame[1:]])) == ["10", "20"]
    assert get_ids(convert(pd.concat([frame, frame]))) == ["0", "1", "2", "3"]
    assert get_ids(convert(frame.assign(id=[1, None]))) == ["1", "20"]
    assert get_texts(convert(frame["text"])) == ["One", "Two"]


def test_dataframe_without_text_lists_its_columns():
    frame = pd.DataFrame({"story": ["Sunk"]})
    with pytest.raises(InputError, match="among: story"):
        convert(frame)
    assert get_texts(convert(frame, text_column="story")) == ["Sunk"]


def test_numpy_and_pandas_values_become_json():
    values = [np.int64(1), np.float32("nan"), np.array([True]), pd.NaT, pd.NA, np.str_("a")]
    record = {"id": np.int64(7), "text": np.str_("x"), "date": pd.NaT, "headline": np.nan}
    expected = [Document(id="7", text="x", meta={"a": [1, None, [True], None, None, "a"]})]
    assert convert({**record, "a": values}) == expected
    assert convert(Document(id="7", text="x", meta={"a": values})) == expected


@pytest.mark.parametrize("invalid", ["\ud83d", {"text": "x", "a": "\ud83d"}, None, np.nan, b"x"])
def test_invalid_object_is_reported_and_conversion_continues(invalid):
    errors = []
    articles = convert_articles(["One", invalid, "Two"], on_fault=errors.append)
    assert get_texts(articles) == ["One", "Two"]
    assert str(errors[0]).startswith("Article 2: ")


def test_event_objects_are_validated_and_left_unchanged():
    event = Event(start=3, end=7)
    assert convert({"text": "It sank.", "events": (event,)})[0].events[0].text == "sank"
    assert event.text == ""
    with pytest.raises(InputError, match="splits a word"):
        convert({"text": "It all sank.", "events": [Event(start=4, end=8)]})


def test_redetect_discards_events_of_a_document():
    (document,) = read_all(INPUTS / "scraper.json")[0]
    assert convert(document) == [document]
    assert convert(document, redetect=True) == [document.model_copy(update={"events": None})]
