"""Growth of the time and memory of `build_stories`, from 1,000 to 10,000 annotated articles.

The articles are the model-labelled Wikinews set. Further copies of it get other names and later
dates, so they are distinct stories of the same size.
"""

import datetime
import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from eventlens.documents import Document
from eventlens.stories.building import build_stories
from eventlens.stories.lexicon import WORD, get_term

ARTICLE_COUNTS = (1_000, 10_000)


def measure() -> dict[str, Any]:
    """Return seconds and peak memory at each size, for many stories and for a single one."""
    from eventlens.corpora.loading import load_corpus

    documents = load_corpus("wikinews_events").documents
    lines = [document.model_dump_json() for document in documents[: ARTICLE_COUNTS[0]]]
    metrics: dict[str, Any] = {}
    for name, story_column in (("grouped", None), ("one_story", "story")):
        results = []
        for article_count in ARTICLE_COUNTS:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # for its own peak memory
                results.append(pool.submit(_run, lines, article_count, story_column).result())
        metrics[name] = {
            **dict(zip(map(str, ARTICLE_COUNTS), results, strict=True)),
            "time_ratio": round(results[1]["seconds"] / results[0]["seconds"], 1),
            "memory_ratio": round(results[1]["peak_mb"] / results[0]["peak_mb"], 1),
        }
    return {"stories": metrics}


def _run(lines: list[str], article_count: int, story_column: str | None) -> dict[str, float]:
    documents = [
        _make_copy(Document.model_validate_json(lines[index % len(lines)]), index // len(lines))
        for index in range(article_count)
    ]
    start = time.process_time()
    stories = build_stories(documents, story_column)
    return {
        "seconds": round(time.process_time() - start, 2),
        "peak_mb": _read_peak_megabytes(),
        "stories": len(stories),
    }


def _read_peak_megabytes() -> int:
    """Return this process's peak resident memory. `ru_maxrss` would include its parent's."""
    status = Path("/proc/self/status").read_text()
    return round(int(status.partition("VmHWM:")[2].split()[0]) / 1024)


def _make_copy(document: Document, number: int) -> Document:
    """Return `document` with the letters of its names rotated by `number`. Offsets stay valid."""
    table = str.maketrans(ascii_lowercase, ascii_lowercase[number:] + ascii_lowercase[:number])

    def rotate_name(match: re.Match[str]) -> str:
        return match[0].translate(table) if get_term(match[0]).is_name else match[0]

    document.id, document.meta = f"{document.id}-{number}", {"story": "all"}
    document.text = WORD.sub(rotate_name, document.text)
    document.headline = document.headline and WORD.sub(rotate_name, document.headline)
    document.date = document.date and document.date + datetime.timedelta(365 * number)
    return document
