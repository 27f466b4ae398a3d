"""TimeML articles, and the lists of event pairs that TDDiscourse and MATRES add to them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from eventlens.articles.dates import parse_date
from eventlens.articles.records import handle_record_errors, read_located_lines
from eventlens.corpora.context import ReadContext
from eventlens.corpora.formats.xml import parse_xml
from eventlens.documents import Document, Event, Link, TimeExpression
from eventlens.runtime.errors import raise_error

_TDDISCOURSE = {"b": "before", "a": "after", "s": "simultaneous", "i": "includes", "ii": "included"}
_MATRES = {"BEFORE": "before", "AFTER": "after", "EQUAL": "simultaneous", "VAGUE": "vague"}
_LABELS = {**_TDDISCOURSE, "v": "vague", **_MATRES}


@dataclass
class _Article:
    document: Document
    event_indices: dict[str, int]  # by event id and by instance id
    negated_indices: set[int]
    links: list[Link] = field(default_factory=list)


def read_timeml(path: Path, context: ReadContext) -> Iterator[Document]:
    """Yield the article in `path`, with its events. `meta["times"]` has its TIMEX3 elements."""
    yield _read_article(path).document


def read_timebank(path: Path, use_polarity: bool) -> Document:
    """Return the article in `path`, with its calendar DATE expressions as `times`.

    With `use_polarity`, an event's `factuality` is negated if its polarity is NEG, and otherwise
    factual: TimeML does not mark planned or uncertain events.
    """
    article = _read_article(path)
    document = article.document
    for index, event in enumerate((document.events or []) if use_polarity else []):
        event.factuality = "negated" if index in article.negated_indices else "factual"
    times = [
        TimeExpression(start=time["start"], end=time["end"], value=time["value"])
        for time in (document.meta or {})["times"]
        if time["type"] == "DATE" and (time["value"] or "")[:1].isdigit()
    ]
    return Document.model_validate({**dict(document), "times": times})


def is_pair(line: str) -> bool:
    """Return whether `line` is a row of a TDDiscourse or MATRES pair list."""
    words = line.split()
    return len(words) in (4, 6) and words[-1] in _LABELS


def read_pairs(
    path: Path, context: ReadContext, directory: Path | None = None
) -> Iterator[Document]:
    """Yield the articles that a pair list names, with its pairs as temporal links.

    Args:
        path: The pair list.
        context: Receives errors, and the pairs that are skipped because an event is missing.
        directory: Where to search for the .tml files. The default is the directory of `path`.
    """
    directory = directory or path.parent
    article_paths = {file.stem: file for file in sorted(directory.rglob("*.tml"))}
    articles: dict[str, _Article] = {}
    for location, line in read_located_lines(path):
        if not line.strip():
            continue
        with context.collect_errors(location):
            name, event_ids, label = _parse_pair(line)
            if name not in article_paths:
                raise ValueError(f"there is no {name}.tml under {directory}. Copy it there.")
            if name not in articles:
                articles[name] = _read_article(article_paths[name])
            indices = articles[name].event_indices
            if missing := [event_id for event_id in event_ids if event_id not in indices]:
                message = f"{location}: {name}.tml has no event {missing[0]}."
                context.report.skipped_links.append(message)
                continue
            source, target = (indices[event_id] for event_id in event_ids)
            if source != target:  # two instances of one word are one event here
                link = Link(kind="temporal", source=source, target=target, label=label)
                articles[name].links.append(link)
    for article in articles.values():
        yield article.document.model_copy(update={"links": article.links})


def _parse_pair(line: str) -> tuple[str, tuple[str, str], str]:
    """Return the article name, the two event or instance ids, and the label in `line`."""
    if not is_pair(line):
        raise ValueError(
            'expected "article e1 e2 label" (TDDiscourse) or "article verb verb 1 2 LABEL" '
            f"(MATRES), with one of the labels {', '.join(_LABELS)}."
        )
    name, *verbs, source, target, label = line.split()
    prefix = "ei" if verbs else ""  # MATRES gives instance numbers
    return name, (prefix + source, prefix + target), _LABELS[label]


def _read_article(path: Path) -> _Article:
    root = parse_xml(path)
    body = next(root.iter("TEXT"), root)
    events: list[Event] = []
    times = []
    event_indices: dict[str, int] = {}
    for element, start, end in _iterate_offsets(body, 0):
        if element.tag == "EVENT":
            event_indices[element.get("eid", "")] = len(events)
            events.append(Event(start=start, end=end, type=element.get("class")))
        elif element.tag == "TIMEX3":
            attributes = {key: element.get(key) for key in ("type", "value")}
            times.append({"start": start, "end": end, **attributes})
    negated_indices = set()
    for instance in root.iter("MAKEINSTANCE"):
        if (index := event_indices.get(instance.get("eventID", ""))) is not None:
            event_indices[instance.get("eiid", "")] = index
            if instance.get("polarity") == "NEG":
                negated_indices.add(index)

    creation_time = root.find(".//TIMEX3[@functionInDocument='CREATION_TIME']")
    date = None if creation_time is None else creation_time.get("value", "").split("T")[0]
    title = root.find(".//TITLE")
    with handle_record_errors(str(path), raise_error):
        document = Document(
            id=path.stem,
            headline=None if title is None else " ".join("".join(title.itertext()).split()) or None,
            date=parse_date(date),
            text="".join(body.itertext()),
            events=events,
            meta={"times": times},
        )
    return _Article(document, event_indices, negated_indices)


def _iterate_offsets(element: Element, start: int) -> Iterator[tuple[Element, int, int]]:
    """Yield each descendant of `element`, whose text begins at `start`, with its offsets."""
    start += len(element.text or "")
    for child in element:
        end = start + sum(map(len, child.itertext()))
        yield child, start, end
        yield from _iterate_offsets(child, start)
        start = end + len(child.tail or "")
