"""Two corpora on the same articles, in CAT XML.

ECB+ (Cybulska and Vossen 2014) has event coreference within and across articles. EventStoryLine
(Caselli and Vossen 2017) has time links and climax marks, from which a rule derives grounds.
"""

import csv
import datetime
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from itertools import combinations, groupby
from pathlib import Path
from xml.etree.ElementTree import Element

from eventlens.articles.dates import parse_date
from eventlens.corpora.formats.xml import parse_xml
from eventlens.corpora.tokens import Offsets, TextBuilder, detokenize
from eventlens.documents import Document, Event, Ground, Link, Span, Split

type _LinkedTimes = defaultdict[str, list[Element]]  # an event's times, by TLINK relation

_DEV_TOPICS = {2, 5, 12, 18, 21, 23, 34, 35}
_TEST_TOPICS = range(36, 46)
_ARTICLE_ID = re.compile(r"(?P<topic>\d+)_\d+(?P<story>ecb|ecbplus)")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(rf"\b(?:{_MONTH} {_DAY}|{_DAY} {_MONTH}),? \d{{4}}\b", re.IGNORECASE)
_TIMESTAMP = re.compile(r"\d:\d\d|\d/\d+/\d|\d-\d\d-\d|^(?:Published|Posted|Updated|Last)\b")
# The corpus splits tokens at all punctuation. In these trigrams, the third token is reattached.
_SPLIT_WORD = re.compile(
    r".*\d (?:, \d{3}|: \d\d|\. \d+)|[A-Z] \. [A-Z]|[ap] \. m|.+ ’ (?:[stdm]|re|ve|ll)"
)
_HEADER_SENTENCE_COUNT = 4
_MAX_DATELINE_WORDS = 16


def get_topic_split(topic: int) -> Split:
    """Return the split of `topic` in the standard partition (Cybulska and Vossen 2015)."""
    return "test" if topic in _TEST_TOPICS else "dev" if topic in _DEV_TOPICS else "train"


def read_validated_sentences(path: Path) -> dict[str, set[str]]:
    """Return the validated sentence numbers in the CSV file `path`, by article id."""
    numbers = defaultdict(set)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            numbers[f"{row['Topic']}_{row['File']}"].add(row["Sentence Number"])
    return dict(numbers)


def read_ecbplus(path: Path, validated: Container[str], in_storyline: bool) -> Document:
    """Read one article, with the event mentions of its validated sentences.

    Args:
        path: A CAT XML file, such as 3_1ecbplus.xml.
        validated: The article's validated sentence numbers. Other sentences have no events, but
            are not negative examples.
        in_storyline: Whether EventStoryLine also annotates the article.

    Returns:
        The article. Its headline stays in the text, because it can contain mentions. `meta` has
        `topic`, `story`, `in_storyline`, `validated_sentences` (indices in `sentences`) and
        `clusters` (each event's corpus-wide cluster id).
    """
    if not (name := _ARTICLE_ID.fullmatch(path.stem)):
        raise ValueError(f"{path} is not named like an ECB+ article, such as 3_1ecbplus.xml.")
    root = parse_xml(path)
    builder, token_offsets = _build_text(root)
    validated_tokens = {
        token.attrib["t_id"]
        for token in root.iter("token")
        if token.attrib["sentence"] in validated and token.attrib["t_id"] in token_offsets
    }
    cluster_ids = _read_cluster_ids(root, path.stem)
    mentions = []
    for markable in root.iterfind("Markables/*"):
        token_ids = [anchor.attrib["t_id"] for anchor in markable]
        if "ACTION" in markable.tag and validated_tokens.intersection(token_ids):
            offsets = sorted(token_offsets[token_id] for token_id in token_ids)
            mention_id = markable.attrib["m_id"]
            cluster_id = cluster_ids.get(mention_id, f"{path.stem}:m{mention_id}")
            mentions.append((offsets[0][0], offsets[-1][1], cluster_id))
    mentions.sort()
    clusters = [cluster_id for _, _, cluster_id in mentions]
    document = Document(
        id=path.stem,
        text=builder.text,
        sentences=builder.sentences,
        events=[Event(start=start, end=end) for start, end, _ in mentions],
        links=[
            Link(kind="coreference", source=source, target=target, label="same")
            for source, target in combinations(range(len(clusters)), 2)
            if clusters[source] == clusters[target]
        ],
    )
    if not mentions:  # nothing in the article is labelled
        document.links = None
    if name["story"] == "ecbplus":  # the original ECB articles have no header
        document.headline, document.date = _parse_header(document.sentence_texts())
    spans = (
        Span(start=token_offsets[key][0], end=token_offsets[key][1]) for key in validated_tokens
    )
    document.meta = {
        "topic": int(name["topic"]),
        "story": name["topic"] + name["story"],
        "in_storyline": in_storyline,
        "validated_sentences": sorted(set(document.sentence_indices(spans))),
        "clusters": clusters,
    }
    return document


def read_storyline(path: Path) -> Document | None:
    """Return the EventStoryLine article in `path`, or None if no climax mention has a day.

    The foreground period runs from the first to the last day of the climax mentions.
    """
    root = parse_xml(path)
    builder, token_offsets = _build_text(root)
    markables = {markable.get("m_id", ""): markable for markable in root.iterfind("Markables/*")}
    mentions = {
        mention_id: markable
        for mention_id, markable in markables.items()
        if "ACTION" in markable.tag and len(markable)
    }
    times: dict[str, _LinkedTimes] = defaultdict(lambda: defaultdict(list))
    for link in root.iter("TLINK"):
        source, target = (end.get("m_id", "") for end in link)
        if source in markables and markables[source].tag.startswith("TIME"):
            times[target][link.get("relType", "")].append(markables[source])

    climax_ids = (mention_id for mention_id, mention in mentions.items() if _is_climax(mention))
    climax_dates = (_get_event_date(times[mention_id]) for mention_id in climax_ids)
    if not (days := sorted(filter(_is_day, climax_dates))):
        return None
    events = []
    for mention_id, mention in mentions.items():
        offsets = sorted(token_offsets[anchor.get("t_id", "")] for anchor in mention)
        ground = _derive_ground(mention, times[mention_id], days[0], days[-1])
        events.append(Event(start=offsets[0][0], end=offsets[-1][1], ground=ground))
    creation_dates = map(_get_date_value, filter(_is_creation_time, markables.values()))
    day = next(filter(_is_day, creation_dates), None)
    return Document(
        id=path.name.split(".")[0],
        date=datetime.date.fromisoformat(day) if day else None,
        text=builder.text,
        sentences=builder.sentences,
        events=events,
    )


def _build_text(root: Element) -> tuple[TextBuilder, dict[str, Offsets]]:
    """Return the text without the URL that often opens it, and the token offsets by token id."""
    anchored_ids = {anchor.get("t_id") for anchor in root.iter("token_anchor")}
    builder = TextBuilder()
    offsets: dict[str, Offsets] = {}
    for _, tokens in groupby(root.iter("token"), key=lambda token: token.get("sentence")):
        ids, words = zip(
            *((token.get("t_id", ""), token.text or "") for token in tokens), strict=True
        )
        if not words[0].startswith("http") or anchored_ids.intersection(ids):
            attached_indices = {
                index
                for index in range(2, len(words))
                if _SPLIT_WORD.fullmatch(" ".join(words[index - 2 : index + 1]))
            }
            text, sentence_offsets = detokenize(words, True, attached_indices)
            builder.add_sentence(text, sentence_offsets, separator="\n")
            offsets.update(zip(ids, builder.token_offsets[-1], strict=True))
    return builder, offsets


def _read_cluster_ids(root: Element, article_id: str) -> dict[str, str]:
    """Return the cluster id of each coreferent mention in `root`, by mention id."""
    return {
        source.attrib["m_id"]: relation.get("note") or f"{article_id}:r{relation.attrib['r_id']}"
        for tag in ("INTRA_DOC_COREF", "CROSS_DOC_COREF")
        for relation in root.iter(tag)
        for source in relation.iterfind("source")
    }


def _parse_header(sentences: Sequence[str]) -> tuple[str | None, datetime.date | None]:
    """Return the headline and the publication date among the first `sentences`, if present."""
    headline = date = None
    for sentence in sentences[:_HEADER_SENTENCE_COUNT]:
        match = _DATE.search(sentence)
        is_short = len(sentence.split()) <= _MAX_DATELINE_WORDS
        if match and is_short:
            with suppress(ValueError):
                date = date or parse_date(match[0])
        elif not (_TIMESTAMP.search(sentence) or sentence.startswith("http")):
            if sentence.endswith((".", '."', ".”")):
                break  # the body starts here
            headline = headline or sentence
    return headline, date


def _derive_ground(
    mention: Element, times: _LinkedTimes, first_day: str, last_day: str
) -> Ground | None:
    if _is_climax(mention):
        return "Foreground"
    if mention.tag.endswith(("REPORTING", "GENERIC")):
        return "Other"
    if date := _get_event_date(times):
        if date < first_day[: len(date)]:
            return "BPast"
        if date > last_day[: len(date)]:
            return "BFut"
        if _is_day(date):
            return "Foreground"
    if any(map(_is_creation_time, times["BEFORE"])):
        return "BFut"
    return "BPastPres" if times["OVERLAP"] or times["BEGUN_ON"] else None


def _get_event_date(times: _LinkedTimes) -> str:
    """Return the year, month or day of an event, preferring a time that is not the article's."""
    candidates = sorted([*times["CONTAINS"], *times["SIMULTANEOUS"]], key=_is_creation_time)
    return next(filter(None, map(_get_date_value, candidates)), "")


def _get_date_value(time: Element) -> str:
    match = re.match(r"\d{4}(?:-\d\d){0,2}", time.get("value", ""))
    return match[0] if match else ""


def _is_day(date: str) -> bool:
    return len(date) == len("2021-03-04")


def _is_climax(mention: Element) -> bool:
    return mention.get("climaxEvent") == "TRUE"


def _is_creation_time(time: Element) -> bool:
    return time.get("DCT") == "TRUE"
