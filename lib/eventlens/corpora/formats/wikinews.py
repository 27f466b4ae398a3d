"""Temporal dependency graphs on Wikinews (Yao et al. 2020), with model-labelled grounds."""

import csv
import html
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from eventlens.articles.dates import parse_date
from eventlens.articles.records import read_text
from eventlens.corpora.context import ReadContext
from eventlens.corpora.tokens import TextBuilder, detokenize
from eventlens.documents import Document, Event, Link

HEADER = re.compile(
    r'filename:<doc id="(?P<id>.*?)" url="(?P<url>.*?)" title="(?P<title>.*)">'
    r"<paragraph:(?P<paragraphs>[\d_]*)>"
)
_MARKUP = re.compile(r"</?\w+>")  # leftover <br> and <nowiki> tags


def read_wikinews(path: Path, context: ReadContext) -> Iterator[Document]:
    """Yield the articles of the graph file `path`, reporting to `context`."""
    articles = re.split(r"\n(?=filename:)", read_text(path).strip())
    for number, article in enumerate(articles, 1):
        with context.collect_errors(f"{path}, article {number}"):
            yield _parse_article(article)


def _parse_article(article: str) -> Document:
    body, _, edge_list = article.partition("\nEDGE_LIST")
    first_line, date_line, *sentences = body.splitlines()
    if not (header := HEADER.match(first_line)):
        raise ValueError("the filename: line lacks its id, url, title or paragraphs.")
    edges = [line.split("\t") for line in edge_list.splitlines() if "\tEvent\t" in line]

    builder = TextBuilder()
    builder.add_sentence("", [])  # sentence 0 is the date, which is not part of the text
    for index, sentence in enumerate(sentences, 1):
        tokens = [_MARKUP.sub("", token) for token in sentence.split(" ")]
        starts_paragraph = str(index) in header["paragraphs"].split("_")
        builder.add_sentence(*detokenize(tokens), separator="\n\n" if starts_paragraph else " ")

    events: dict[str, Event] = {}
    for node, *_ in edges:
        sentence_index, first, last = map(int, node.split("_"))
        start, end = builder.get_offsets(sentence_index, first, last + 1)
        ground = _load_grounds().get((header["id"], node))
        events[node] = Event.model_validate({"start": start, "end": end, "ground": ground})
    indices = {node: index for index, node in enumerate(events)}
    return Document(
        id=header["id"],
        headline=html.unescape(header["title"]),
        date=parse_date(date_line),
        text=builder.text,
        sentences=builder.sentences,
        events=list(events.values()),
        links=[
            Link(kind="temporal", source=indices[child], target=indices[parent], label=relation)
            for child, _, parent, relation in edges
            if parent in indices
        ],
        meta={"url": header["url"]},
    )


@cache
def _load_grounds() -> dict[tuple[str, str], str]:
    """Return the model-labelled ground of each labelled event, by article id and node."""
    lines = read_text(Path(__file__).with_name("wikinews_grounds.tsv")).splitlines()
    rows = csv.DictReader(lines, delimiter="\t")
    return {(row["doc_id"], row["event"]): row["ground"] for row in rows}
