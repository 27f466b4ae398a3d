"""Raw Wikinews articles, and the model-labelled event annotations of news articles.

The annotations (docs/labelling/events.md) contain no article text. They are joined to the texts by
article id and verified by a SHA-256 prefix.
"""

import csv
import datetime
import hashlib
import html
import json
import lzma
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from eventlens.documents import SPLITS, Document, Splits
from eventlens.runtime.errors import InputError

WIKINEWS_EVENTS = Path(__file__).with_name("wikinews_events.jsonl.xz")
NEWS_EVENTS = Path(__file__).with_name("news_events.jsonl.xz")  # its times have no values
_DUMP_ARTICLE = re.compile(
    r'^<doc id="(?P<id>\d+)" url="(?P<url>[^"]*)"[^\n]*\n<h1>(?P<headline>.*?)</h1>'
    r"(?P<body>.*?)^</doc>",
    re.DOTALL | re.MULTILINE,
)
_MARKUP = re.compile(r"<[^>]*>|[♡❤]|BULLET::::")
_WORD = re.compile(r"\w+")
_SHINGLE_SIZE = 5
_DUPLICATE_CONTAINMENT = 0.3


def read_wikinews_dump(path: Path) -> Iterator[Document]:
    """Yield the undated articles of the WikiExtractor file `path`, up to their first heading."""
    for match in _DUMP_ARTICLE.finditer(path.read_text(encoding="utf-8")):
        markup = html.unescape(match["body"].partition("<h2>")[0])
        yield Document(
            id=match["id"],
            headline=html.unescape(match["headline"]),
            text=_normalize_paragraphs(html.unescape(_MARKUP.sub("", markup))),
            meta={"url": match["url"]},
        )


def read_wikinews_csv(path: Path) -> Iterator[Document]:
    """Yield the dated articles of `path`, named wikinews_YEAR.csv, with ids YEAR-ROW."""
    year = path.stem.removeprefix("wikinews_")
    with path.open(encoding="utf-8", newline="") as file:
        for index, row in enumerate(csv.DictReader(file)):
            yield Document(
                id=f"{year}-{index}",
                headline=row["title"],
                date=datetime.date.fromisoformat(row["date"]),
                text=_normalize_paragraphs(row["text"]),
                meta={"url": row["url"]},
            )


def join_event_labels(articles: Mapping[str, Document], path: Path) -> Splits:
    """Join the annotations in `path` (xz JSON Lines) to `articles`, by id, and return the splits.

    Raises:
        InputError: An article is missing, or its text is not the one that was labelled.
    """
    splits: Splits = {split: [] for split in SPLITS}
    for line in lzma.decompress(path.read_bytes()).splitlines():
        labels = json.loads(line)
        article = articles.get(labels["id"])
        if article is None or not _hash_text(article.text).startswith(labels["text_sha256"]):
            raise InputError(
                f"Article {labels['id']} is missing or does not match the text_sha256 "
                f"{labels['text_sha256']} in {path}."
            )
        for event in labels["events"]:
            if event.get("time") is not None:
                event["date"] = labels["times"][event["time"]].get("value")
        fields = {key: labels[key] for key in ("date", "times", "events", "links")}
        meta = {**(article.meta or {}), "date_is_estimated": labels["date_is_estimated"]}
        splits[labels["split"]].append(
            Document.model_validate({**article.model_dump(), **fields, "meta": meta})
        )
    return splits


def exclude_duplicates(
    documents: Iterable[Document], held_out: Iterable[Document]
) -> list[Document]:
    """Return the `documents` that duplicate no `held_out` article by id, headline or text.

    Two texts are near duplicates if they share 30% of the word 5-grams of the shorter one.
    """
    held_out = list(held_out)
    ids = {document.id for document in held_out}
    headlines = {_split_words(document.headline or "") for document in held_out} - {()}
    shingle_sets = [_compute_shingles(document.text) for document in held_out]
    inverted_index = defaultdict(list)
    for index, shingles in enumerate(shingle_sets):
        for shingle in shingles:
            inverted_index[shingle].append(index)

    def is_duplicate(document: Document) -> bool:
        if document.id in ids or _split_words(document.headline or "") in headlines:
            return True
        shingles = _compute_shingles(document.text)
        shared_counts = Counter(
            index
            for shingle in shingles & inverted_index.keys()
            for index in inverted_index[shingle]
        )
        return any(
            count >= _DUPLICATE_CONTAINMENT * min(len(shingles), len(shingle_sets[index]))
            for index, count in shared_counts.items()
        )

    return [document for document in documents if not is_duplicate(document)]


def _normalize_paragraphs(text: str) -> str:
    return "\n\n".join(filter(None, map(str.strip, text.split("\n"))))


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _split_words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.lower()))


def _compute_shingles(text: str) -> set[tuple[str, ...]]:
    words = _split_words(text)
    return set(zip(*(words[offset:] for offset in range(_SHINGLE_SIZE)), strict=False))
