import csv
import json
import random
import re
from datetime import date
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from eventlens.cli.commands import app
from eventlens.documents import Argument, Document, Event, TimeExpression
from eventlens.runtime.errors import InputError
from eventlens.stories import merging
from eventlens.stories.building import build_stories, prepare_articles
from eventlens.stories.consensus import summarize_cluster
from eventlens.stories.grouping import group_articles
from eventlens.stories.mentions import collect_mentions
from eventlens.stories.model import Story


def make_article(article_id, day, text, *events, **fields):
    """Build an article of March 2021. An event is a trigger, a type and a dict of other fields."""

    def locate(words):
        return dict(zip(("start", "end"), re.search(re.escape(words), text).span(), strict=True))

    built = []
    for trigger, event_type, details in events:
        values = {"ground": "Foreground", "factuality": "factual", **details}
        roles = [role for role in ("agent", "patient", "place") if role in values]
        arguments = [Argument(role=role, **locate(values.pop(role))) for role in roles]
        built.append(Event(type=event_type, arguments=arguments, **locate(trigger), **values))
    return Document(
        id=article_id, date=date(2021, 3, day), text=text, events=built, links=[], **fields
    )


def make_quake_article(article_id, day, place, toll, quake_date, **fields):
    return make_article(
        article_id,
        day,
        f"An earthquake struck {place} and killed {toll} people. Rescuers searched {place}.",
        ("earthquake", "Disaster", {"place": place, "date": quake_date}),
        ("killed", "Death", {"patient": f"{toll} people", "place": place, "date": quake_date}),
        **fields,
    )


def summarize_articles(*articles):
    return summarize_cluster(collect_mentions(articles))


@pytest.fixture
def articles():
    return [
        make_quake_article("a", 2, "Norrby Kalden", 12, "2021-03-01", headline="Quake hits Norrby"),
        make_quake_article("b", 3, "Norrby Kalden", "twelve", "2021-03-01"),
        make_quake_article("c", 4, "Norrby Kalden", 14, "2021-03"),
        make_article(
            "d",
            5,
            "Tessara Bank, founded in 1988, appointed Ilse Maron as its chief executive.",
            ("founded", "Business", {"ground": "BPast", "date": "1988"}),
            ("appointed", "Appointment", {"patient": "Ilse Maron", "date": "2021-03-04"}),
        ),
    ]


def test_each_event_appears_once_with_its_sources(articles):
    quake, bank = build_stories(articles)
    assert (quake.id, quake.title, quake.articles) == ("s1", "Quake hits Norrby", ["a", "b", "c"])
    assert [(event.trigger, event.sources) for event in quake.events] == [
        ("earthquake", ["a", "b", "c"]),
        ("killed", ["a", "b", "c"]),
    ]
    assert [(event.trigger, event.rank) for event in bank.events] == [
        ("founded", 2),
        ("appointed", 1),
    ]
    assert bank.events[0].date_end == date(1988, 12, 31)


def test_first_event_leads_its_story_although_follow_ups_treat_it_as_background():
    text = "An earthquake struck Norrby Kalden. Police arrested Ilse Maron."
    details = {"place": "Norrby Kalden", "date": "2021-03-01"}
    past_quake = ("earthquake", "Disaster", details | {"ground": "BPast"})
    arrest = ("arrested", "Arrest", {"patient": "Ilse Maron", "date": "2021-03-03"})
    (story,) = build_stories(
        [
            make_article("a", 2, text, ("earthquake", "Disaster", details)),
            make_article("b", 3, text, past_quake, arrest),
            make_article("c", 4, text, past_quake, arrest),
        ]
    )
    assert [(event.trigger, event.ground, event.rank) for event in story.events] == [
        ("earthquake", "Foreground", 1),
        ("arrested", "Foreground", 2),
    ]


def test_conflicting_tolls_are_listed_side_by_side(articles):
    killed = build_stories(articles)[0].events[1]
    (disagreement,) = killed.disagreements  # 2021-03 does not conflict with 2021-03-01
    assert [(claim.value, claim.articles) for claim in disagreement.claims] == [
        ("12 people", ["a", "b"]),
        ("14 people", ["c"]),
    ]
    assert killed.date == "2021-03-01"
    assert killed.mentions[0].article in ("a", "b")


def test_conflicting_dates_are_listed_side_by_side():
    event = summarize_articles(
        *(
            make_article(name, 5, "It sank.", ("sank", "Accident", {"date": value}))
            for name, value in zip("abc", ("2021-03-02", "2021-03-01", "2021-03-01"), strict=True)
        )
    )
    assert event.date == "2021-03-01"
    assert [claim.articles for claim in event.disagreements[0].claims] == [["b", "c"], ["a"]]


@pytest.mark.parametrize(("denial_day", "expected"), [(1, []), (6, ["factuality"])])
def test_denial_conflicts_unless_it_precedes_the_event(denial_day, expected):
    denial = ("charged", "Charge", {"factuality": "negated"})
    event = summarize_articles(
        make_article("a", denial_day, "He was not charged.", denial),
        make_article("b", 5, "He was charged.", ("charged", "Charge", {})),
    )
    assert [disagreement.field for disagreement in event.disagreements] == expected


def test_counts_of_different_things_do_not_conflict():
    event = summarize_articles(
        *(
            make_article(
                patient,
                5,
                f"It destroyed {patient}.",
                ("destroyed", "Damage", {"patient": patient}),
            )
            for patient in ("two bridges", "about 200 homes", "200 homes")
        )
    )
    assert event.disagreements == []


def test_two_earthquakes_stay_apart():
    places = ["Norrby Kalden", "Tessara Velmont"] * 3
    documents = [make_quake_article(str(i), 2, place, 12, None) for i, place in enumerate(places)]
    assert group_articles(documents) == [[0, 2, 4], [1, 3, 5]]


def test_events_years_apart_are_not_merged():
    documents = [
        make_quake_article(year, 2, "Norrby Kalden", 12, year) for year in ("1999", "2020")
    ]
    assert len(build_stories(documents)[0].events) == 4


def test_event_reported_before_a_date_is_not_the_dated_event():
    earlier = make_quake_article("a", 2, "Norrby Kalden", 12, None, meta={"story": 1})
    later = make_quake_article("b", 25, "Norrby Kalden", 12, "2021-03-24", meta={"story": 1})
    assert len(build_stories([earlier, later], "story")[0].events) == 4


def test_similar_articles_years_apart_are_two_stories():
    documents = [make_quake_article(name, 2, "Norrby Kalden", 12, None) for name in "ab"]
    documents[1].date = date(2024, 3, 2)
    assert group_articles(documents) == [[0], [1]]


def test_result_is_independent_of_input_order(articles):
    expected, rng = build_stories(articles), random.Random(0)
    for _ in range(5):
        assert build_stories(rng.sample(articles, len(articles))) == expected


def test_story_larger_than_a_block_is_merged(monkeypatch):
    monkeypatch.setattr(merging, "_BLOCK_SIZE", 64)
    documents = [make_quake_article(str(i), 2, "Norrby Kalden", 12, None) for i in range(700)]
    (story,) = build_stories(documents)
    assert [len(event.sources) for event in story.events] == [700, 700]


def test_story_column_overrides_grouping(articles):
    for article, value in zip(articles, ("s1", "x", None, "x"), strict=True):
        article.meta = {"Story ID": value}
    actual = {story.id: story.articles for story in build_stories(articles, "story_id")}
    assert actual == {"x": ["b", "d"], "s1": ["a"], "s2": ["c"]}
    with pytest.raises(InputError, match="Story ID"):
        build_stories(articles, "topic")


def test_ids_are_made_unique_and_duplicates_count_once(articles):
    same_id = articles[1].model_copy(update={"id": "a"})
    prepared = prepare_articles([articles[0], same_id, articles[0]])
    assert [article.id for article in prepared] == ["a", "a#2"]
    assert prepare_articles([same_id, articles[0]]) == prepare_articles(prepared) == prepared


def test_unannotated_article_is_rejected():
    with pytest.raises(InputError, match="Annotate it first"):
        build_stories([Document(id="a", text="A ferry sank.")])


def test_articles_without_words_or_fields_are_accepted():
    documents = [
        Document(text="", events=[]),
        Document(text="?!", events=[Event(start=0, end=1)]),
        Document(text="渡轮沉没了。", events=[Event(start=2, end=4)]),
    ]
    assert sorted(len(story.events) for story in build_stories(documents)) == [0, 1, 1]
    assert build_stories([]) == []


@pytest.mark.parametrize("seed", range(20))
def test_average_link_matches_the_naive_algorithm(seed):
    scores = np.triu(np.random.default_rng(seed).random((14, 14), np.float32), 1)
    scores += scores.T
    expected = [[index] for index in range(14)]
    while len(expected) > 1:
        score, first, second = max(
            (np.mean([scores[pair] for pair in product(a, b)]), a, b)
            for a, b in combinations(expected, 2)
        )
        if score < 0.55:
            break
        expected.remove(second)
        first += second
    actual = merging.cluster_by_average_link(scores, np.ones(14, np.float32), 0.55)
    assert sorted(map(sorted, actual)) == sorted(map(sorted, expected))


def test_command_writes_each_format_from_annotated_articles(articles, tmp_path):
    articles[0].headline = "=Quake hits Norrby"
    source = tmp_path / "articles.jsonl"
    source.write_text("\n".join(article.model_dump_json() for article in articles))
    for suffix in ("jsonl", "csv", "parquet", "html"):
        arguments = ["stories", str(source), "--out", str(tmp_path / f"out.{suffix}")]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert list(map(Story.model_validate_json, lines)) == build_stories(articles)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert rows[1]["disagreements"] == "count: 12 people (a, b) | 14 people (c)"
    assert not rows[1]["title"].startswith("=")
    assert len(json.loads(rows[1]["mentions"])) == 3
    assert pd.read_parquet(tmp_path / "out.parquet")["source_count"].tolist() == [3, 3, 1, 1]
    assert (tmp_path / "out.html").read_text().lower().startswith("<!doctype html")


def test_command_rejects_an_unsupported_output(tmp_path):
    result = CliRunner().invoke(app, ["stories", "missing.csv", "--out", str(tmp_path / "a.txt")])
    assert "expected a file name ending in .html" in str(result.exception)


def test_stated_date_wins_over_inferred_ones_without_a_disagreement():
    def make_dated_article(name, text, value):
        start = text.index("day") - 3
        article = make_article(name, 8, text, ("sank", "Accident", {"date": value}))
        article.times = [TimeExpression(start=start, end=start + 6, value=value)]
        article.events[0].time = 0
        return article

    articles = [
        make_dated_article("a", "The Aster sank on Monday.", "2021-03-01"),
        make_dated_article("b", "It was Friday. The Aster sank.", "2021-03-05"),
        make_dated_article("c", "It was Friday, days after the Aster sank.", "2021-03-05"),
    ]
    mentions = collect_mentions(articles)
    event = summarize_cluster(mentions)
    assert (event.date, event.disagreements) == ("2021-03-01", [])
