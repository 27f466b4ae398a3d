"""The HTML page of 2,000 articles: its size, and the time to write, open, search and filter it."""

import shutil
import statistics
import tempfile
import time
from itertools import combinations, cycle, islice
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from eventlens import Annotator
from eventlens.articles.reading import read_articles
from eventlens.documents import Document
from eventlens.report.articles import write_articles

ARTICLE_COUNT = 2000
ROUND_COUNT = 3
LOAD_TIMEOUT_MS = 180_000
EXAMPLES = Path(__file__).parents[1] / "examples/articles"

# Each script performs one action, without the search field's input delay.
ACTIONS = {
    "events_tab": "location.hash = '#events'",
    "search": """const form = document.forms.filters; form.elements.query.value = 'the';
        form.dispatchEvent(new Event('input'))""",
    "filter": "document.querySelector('[name=ground][value=Foreground]').click()",
    "last_article": f"location.hash = '#article-{ARTICLE_COUNT}'",
}
WAIT_FOR_PAINT = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def measure() -> dict[str, Any]:
    """Return the metrics of a page whose articles each join three annotated example articles."""
    articles = [
        group[0].model_copy(update={"text": "\n\n".join(article.text for article in group)})
        for group in combinations(read_articles([str(EXAMPLES)]), 3)
    ]
    documents = list(islice(cycle(Annotator.load().stream(articles)), ARTICLE_COUNT))
    with tempfile.TemporaryDirectory() as directory:
        return {"report": measure_page(Path(directory, "page.html"), documents)}


def measure_page(path: Path, documents: list[Document]) -> dict[str, float]:
    """Write the page of `documents` to `path`, and return its size and median timings."""
    start = time.perf_counter()
    write_articles(path, documents)
    write_seconds = time.perf_counter() - start
    seconds: dict[str, list[float]] = {name: [] for name in ("open", *ACTIONS)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(ROUND_COUNT):
            page = browser.new_page()
            for name, timings in seconds.items():
                start = time.perf_counter()
                if name == "open":
                    page.goto(path.as_uri(), timeout=LOAD_TIMEOUT_MS)
                else:
                    page.evaluate(ACTIONS[name])
                page.evaluate(WAIT_FOR_PAINT)
                timings.append(time.perf_counter() - start)
            page.close()
    return {
        "articles": len(documents),
        "triggers": sum(len(document.events or []) for document in documents),
        "megabytes": round(path.stat().st_size / 1e6, 1),
        "write_seconds": round(write_seconds, 2),
        **{f"{name}_seconds": round(statistics.median(seconds[name]), 2) for name in seconds},
    }
