"""The pages and the notebook view, in Chromium."""

import dataclasses
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from eventlens.documents import Argument, Document, Event
from eventlens.evaluation.grounding import FINE_LABELS
from eventlens.report.articles import write_articles
from eventlens.report.notebook import render_document
from eventlens.report.results import write_report
from tests.report.factories import (
    MARKUP,
    make_collection,
    make_document,
    make_ferry_article,
    make_run_results,
)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def browser_page():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM).new_page()


@pytest.fixture
def open_page(browser_page, tmp_path):
    """Write a page and open it. The test fails on any console message, error or other request."""
    path, messages = tmp_path / "page.html", []

    def record_message(message):
        if not getattr(message, "url", "").startswith(path.as_uri()):
            messages.append(message)

    def write_and_open(*arguments, write=write_articles, fragment="", width=1400, scheme="light"):
        write(path, *arguments)
        browser_page.goto("about:blank")
        browser_page.set_viewport_size({"width": width, "height": 900})
        browser_page.emulate_media(color_scheme=scheme)
        browser_page.mouse.move(0, 0)
        browser_page.goto(path.as_uri() + fragment)
        return browser_page

    for name in ("console", "pageerror", "request"):
        browser_page.on(name, record_message)
    yield write_and_open
    for name in ("console", "pageerror", "request"):
        browser_page.remove_listener(name, record_message)
    assert messages == []


def get_text(page, selector):
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def check_option(page, facet, value):
    page.locator(f"#filter-{facet} summary").click()
    page.locator(f'#filter-{facet} [value="{value}"]').check()
    page.keyboard.press("Escape")


def write_notebook_view(path, document):
    path.write_text(
        f'<meta charset="utf-8"><mark>outside</mark>{render_document(document)}', "utf-8"
    )


def test_article_has_its_text_and_timeline(open_page):
    page = open_page([make_ferry_article()])
    assert get_text(page, ".text") == " ".join(make_ferry_article().text.split())
    assert get_text(page, ".section :is(h4, mark)") == "BEFORE fire STORY sank AFTER inquiry"
    assert (
        get_text(page, ".section.Story li")
        == "A ferry sank off Norrby Disaster 2 mentions 1 Mar 2021"
    )
    assert get_text(page, ".section.After .badge") == "Planned"
    assert page.locator(".text .argument").all_inner_texts() == ["A ferry", "Norrby", "police"]


def test_keyboard_and_pointer_show_the_facts_and_arguments_of_a_trigger(open_page):
    page = open_page([make_ferry_article()])
    page.locator(".text mark.Other").press("Shift+Tab")
    assert get_text(page, ".card") == (
        "sank Foreground type Disaster date 1 Mar 2021 frame Motion score 0.98 "
        "patient A ferry place Norrby time Monday other mentions sinking"
    )
    assert get_text(page, "[data-active]") == "A ferry sank Norrby Monday"
    page.locator(".text mark.Other").hover()
    assert get_text(page, "[data-active]") == "police said"


def test_timeline_entry_selects_its_trigger(open_page):
    page = open_page([make_ferry_article()] * 2, fragment="#article-2")
    page.locator(".section.Before a").click()
    expect(page.locator(".text mark:focus")).to_have_text("fire")
    assert page.url.endswith("#article-2-3")


def test_each_label_has_its_own_shape(open_page):
    events = {label: {"ground": label} for label in FINE_LABELS}
    page = open_page([make_document(" ".join(FINE_LABELS), **events)])
    shapes = page.locator(".text mark").evaluate_all(
        """marks => marks.map(mark => getComputedStyle(mark, "::after"))
            .map(style => style.clipPath + style.backgroundImage)"""
    )
    assert len(set(shapes)) == len(FINE_LABELS)


def test_event_that_did_not_happen_is_marked_everywhere(open_page):
    page = open_page(*make_collection())
    assert (
        get_text(page, ":is(.summary, .events) .badge.negated") == "Did not happen Did not happen"
    )
    page.locator(".events mark.negated").click()
    expect(page.locator(".text mark:focus")).to_have_css("text-decoration-line", "line-through")


def test_offsets_count_code_points_and_triggers_may_overlap(open_page):
    argument = Argument(start=3, end=5, role="船")
    events = [Event(start=3, end=7, type="事故"), Event(start=5, end=7, arguments=[argument])]
    page = open_page([Document(text="😀昨天渡轮沉没了。", events=events)])
    assert page.locator(".text mark").all_inner_texts() == ["渡轮", "沉没"]
    page.locator("mark.shared").focus()
    assert get_text(page, ".card :is(b, .role)") == "渡轮沉没 沉没 船 渡轮"


def test_story_has_top_events_disagreements_and_sources(open_page):
    page = open_page(*make_collection())
    assert get_text(page, "#list strong") == "Shipwreck Flood"
    assert get_text(page, ".summary :is(mark, .coverage)") == "killed 2/2 arrested 1/2"
    claims = page.locator(".disputes .claim")
    assert (
        get_text(page, ".disputes .claim")
        == "12 people Wire, 2 Mar 2021 14 people Courier, 4 Mar 2021"
    )
    assert claims.first.bounding_box()["y"] == claims.last.bounding_box()["y"]
    page.get_by_text("2 sources").click()
    expect(page.locator(".mentions mark")).to_have_text(["killed", "died"])
    expect(page.locator(".mentions .external").last).to_have_attribute(
        "href", "https://courier.example/1"
    )
    claims.last.locator("a").click()
    expect(page.locator(".text mark:focus")).to_have_text("died")
    page.go_back()
    expect(page.locator("h2")).to_have_text("Shipwreck")


@pytest.mark.parametrize(
    ("query", "counts"),
    [
        ("ZURICH captain", ["1", "1", "1"]),
        ("people", ["1", "2", "1"]),
        ('"people died"', ["1", "1", "1"]),
        ('"died people"', ["0", "0", "0"]),
        ("flood", ["1", "0", "0"]),
        (".*(", ["0", "0", "0"]),
    ],
)
def test_search_counts_stories_articles_and_events(open_page, query, counts):
    page = open_page(*make_collection())
    page.keyboard.press("/")
    page.keyboard.insert_text(query)
    expect(page.locator(".toolbar nav small")).to_have_text(counts)


def test_search_highlights_a_phrase_across_marks(open_page):
    page = open_page([make_ferry_article()])
    page.get_by_role("searchbox").fill('"sinking follows"')
    expect(page.locator("#clear")).to_be_visible()
    ranges = page.evaluate(
        """[...CSS.highlights.get("search")].map(range =>
            range.endContainer.data.slice(0, range.endOffset))"""
    )
    assert ranges == [" follows", "The sinking follows"]


@pytest.mark.parametrize(
    ("facet", "value", "expected"),
    [
        ("type", "Death", "killed"),
        ("ground", "BPast", "burst"),
        ("factuality", "negated", "arrested"),
    ],
)
def test_facet_filters_events_until_it_is_cleared(open_page, facet, value, expected):
    page = open_page(*make_collection(), fragment="#events")
    check_option(page, facet, value)
    assert get_text(page, ".events mark") == expected
    page.locator("#clear").click()
    expect(page.locator(".events mark")).to_have_text(["arrested", "killed", "burst"])


def test_undated_events_come_last_in_either_order(open_page):
    page = open_page(*make_collection(), fragment="#events")
    page.get_by_label("Order").select_option("oldest")
    assert get_text(page, ".events :is(.when, mark)") == (
        "1 Mar 2021 killed 3 Mar 2021 arrested Undated burst"
    )


def test_filter_fades_triggers_and_narrows_the_timeline(open_page):
    page = open_page([make_ferry_article()])
    check_option(page, "ground", "BPast")
    assert get_text(page, "mark:not(.faded):visible") == "fire fire"


def test_date_filter_can_fall_back_on_the_publication_date(open_page):
    page = open_page(*make_collection(), fragment="#events")
    page.locator("#filter-date summary").click()
    page.get_by_label("From").fill("2021-03-02")
    assert get_text(page, ".events mark") == "arrested"
    page.get_by_label("Use the article's date").check()
    assert get_text(page, ".events mark") == "arrested burst"


def test_chart_accounts_for_every_event_and_filters_by_keyboard(open_page):
    dates = {"a": "2021-03-01", "b": "2021-03-01", "c": "2021-03-04", "d": "1990", "e": "2021"}
    events = {name: {"date": dates.get(name), "ground": "BPast"} for name in "abcdef"}
    events["a"]["ground"] = events["c"]["ground"] = "Foreground"
    page = open_page([make_document("a b c d e f", **events)], fragment="#events")
    bars = page.locator(".bars button:enabled")
    assert [bar.get_attribute("aria-label") for bar in bars.all()] == [
        "Earlier: 1 event, 0 in the foreground",
        "1 Mar 2021: 2 events, 1 in the foreground",
        "4 Mar 2021: 1 event, 1 in the foreground",
    ]
    assert "Not shown: 1 undated, 1 not dated to one day" in get_text(page, ".chart")
    bars.first.press("ArrowRight")
    page.keyboard.press("Enter")
    assert get_text(page, ".events mark") == "b a"


def test_long_list_is_rendered_in_pages_and_navigable_by_keyboard(open_page):
    page = open_page([Document(id=f"n{number}", text="Hi.") for number in range(250)])
    assert page.locator("#list li").count() == 100
    page.keyboard.press("j")
    expect(page.locator("h2")).to_have_text("n1")
    page.get_by_text("Show more (150 left)").press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text("n100")


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([], "There are no articles."),
        ([Document(text=" \n")], "This article has no text."),
        ([Document(text="Hello.", events=[])], "No events to place on a timeline."),
    ],
)
def test_empty_views_have_a_message(open_page, documents, message):
    assert message in get_text(open_page(documents), "main")


@pytest.mark.parametrize(
    ("url", "link_count"),
    [
        ("HTTPS://news.example/a?b=1&c=<d>", 1),
        ("javascript:document.title='ran'", 0),
        ("java\nscript:void(0)//https://news.example", 0),
        ("data:text/html,hello", 0),
        ("//news.example/a", 0),
        ("https://", 0),
    ],
)
def test_only_http_urls_become_links(open_page, url, link_count):
    page = open_page([Document(text="See https://other.example.", meta={"url": url})])
    assert page.locator('a:not([href^="#"])').count() == link_count
    assert link_count or " ".join(url.split()) in get_text(page, ".heading")


def test_markup_in_articles_and_results_stays_text(open_page):
    gold = make_document(f"It sank {MARKUP}", sank={"type": "Disaster"})
    fields = {"headline": MARKUP, "meta": {"source": MARKUP}}
    predicted = make_document(
        gold.text, fields=fields, sank=dict.fromkeys(("type", "date"), MARKUP)
    )
    page = open_page(make_run_results(gold, predicted, reply=MARKUP), write=write_report)
    for selector in (
        ".heading h2",
        ".heading .byline",
        ".text",
        ".section .byline",
        ".section time",
    ):
        assert MARKUP in get_text(page, selector)
    page.locator("#tab-results").click()
    for selector in (".dialogue", "#confusion", "#errors"):
        expect(page.locator(selector)).to_contain_text(MARKUP[:40])
    assert page.locator("img, main script").count() == 0


def test_markup_in_stories_stays_text(open_page):
    documents, stories = make_collection()
    event = stories[0].events[0]
    stories[0].title = event.agent = event.disagreements[0].claims[0].value = MARKUP
    page = open_page(documents, stories)
    for selector in ("#list", "h2", ".role", ".claim"):
        assert MARKUP in get_text(page, selector)
    assert page.locator("img, main script").count() == 0


def test_report_has_scores_weights_confusion_and_errors(open_page):
    predicted = make_ferry_article()
    predicted.events[3].type, predicted.events[3].ground = "Attack", "Foreground"
    results = make_run_results(make_ferry_article(), predicted)
    page = open_page(results, write=write_report, fragment="#results")
    assert get_text(page, ".tile dd") == "100.0 80.0 80.0 80.0"
    assert (
        get_text(page, ".variants .chosen td")
        == "80.0 80.0 to 80.0 -20.0 worse -20.0 to -20.0 80.0"
    )
    assert page.locator(".dialogue td.weight").all_inner_texts() == ["70%", "30%", "not read"]
    assert get_text(page, ".matrix tbody tr >> nth=1") == "Past 1 · · · 1"
    assert "Disaster predicted as Attack" in get_text(page, "#errors")
    assert "Past predicted as Foreground" in get_text(page, "#errors")


def test_report_without_dialogues_or_errors_says_so(open_page):
    results = make_run_results(make_ferry_article(), make_ferry_article())
    results = dataclasses.replace(results, dialogues={}, attention={})
    page = open_page(results, write=write_report, fragment="#results")
    assert "No test sentence" in get_text(page, "#dialogues")
    assert get_text(page, "#errors").count("There are no errors.") == 2


def test_phone_shows_the_list_or_the_view(open_page):
    page = open_page(*make_collection(), width=340)
    expect(page.locator("main")).to_be_hidden()
    page.locator("#list a").first.click()
    expect(page.locator("#list")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.get_by_text("All stories").click()
    expect(page.locator("#list")).to_be_visible()


@pytest.mark.parametrize("fragment", ["#article-1-0", "#events", "#results"])
def test_long_words_do_not_overflow_a_phone(open_page, fragment):
    document = make_document(
        "It sank " + "x" * 300, fields={"headline": "y" * 200}, sank={"type": "z" * 80}
    )
    results = make_run_results(document, document, reply="w" * 200)
    page = open_page(results, write=write_report, fragment=fragment, width=340)
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_page_follows_the_color_scheme(open_page):
    def get_brightness(scheme):
        page = open_page([make_ferry_article()], scheme=scheme)
        return page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")

    assert get_brightness("dark") < 50 < 200 < get_brightness("light")


def test_notebook_view_has_marked_text_and_a_table_and_styles_only_itself(open_page):
    page = open_page(make_ferry_article(), write=write_notebook_view)
    assert get_text(page, ".text") == " ".join(make_ferry_article().text.split())
    assert get_text(page, ".argument") == "A ferry Norrby police"
    assert (
        get_text(page, "tbody tr >> nth=0")
        == "0 sank Disaster Foreground factual 2021-03-01 A ferry Norrby"
    )
    expect(page.locator("body > mark")).to_have_css("border-bottom-width", "0px")
    expect(page.locator(".text mark").first).to_have_css("border-bottom-width", "2px")


@pytest.mark.parametrize("events", [None, [Event(start=0, end=9, type=MARKUP, date=MARKUP)]])
def test_notebook_view_keeps_markup_as_text(open_page, events):
    document = Document(id=MARKUP, headline=MARKUP, text=MARKUP, events=events)
    page = open_page(document, write=write_notebook_view)
    assert get_text(page, "h3") == get_text(page, ".text") == MARKUP
    assert page.locator("script, img").count() == 0
