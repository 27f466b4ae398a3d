"""Validation of a corpus, and its preparation as training tables."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from eventlens.corpora.model import Corpus
from eventlens.corpora.summary import (
    SUMMARY_FILE,
    CorpusSummary,
    LinkCount,
    LinkProtocol,
    SplitSize,
)
from eventlens.documents import (
    LINK_KINDS,
    SPLITS,
    Document,
    Event,
    LinkKind,
    Splits,
    collect_sentences,
    flatten_splits,
)
from eventlens.runtime.errors import InputError
from eventlens.runtime.files import write_json
from eventlens.storage import write_conversations, write_splits
from eventlens.text.words import find_word_spans

_BEYOND_BIO_CAUSES = {
    "overlapping": "overlaps the trigger before it",
    "crossing_sentences": "does not lie within one sentence",
    "off_word_boundary": "does not start and end at word boundaries",
}
_MIN_FOLD_DOCUMENTS = 3  # cross-validation needs a train, a dev and a test document


def summarize_corpus(corpus: Corpus) -> CorpusSummary:
    """Return the counts of `corpus`. `list_problems` gives the cases behind the problem counts."""
    documents, report = corpus.documents, corpus.report
    events = [event for document in documents for event in document.events or []]
    roles = Counter(argument.role for event in events for argument in event.arguments or [])
    links = Counter(link.kind for document in documents for link in document.links or [])
    beyond_bio = Counter(cause for item in documents for cause, _ in _find_untaggable_events(item))
    sentences = {split: collect_sentences(corpus.splits[split]) for split in SPLITS}
    train, dev, test = (_count_split(corpus.splits[split]) for split in SPLITS)
    return CorpusSummary(
        name=corpus.name,
        language=corpus.language,
        train=train,
        dev=dev,
        test=test,
        conversations=len(corpus.conversations),
        types=dict(Counter(event.type for event in events if event.type).most_common()),
        grounds=dict(Counter(event.ground for event in events if event.ground).most_common()),
        roles=dict(roles.most_common()),
        links={
            kind: LinkCount(marked=count, closed=links[kind])
            for kind, count in sorted(report.marked_links.items())
        },
        repaired_offsets=len(report.repaired_triggers),
        skipped_triggers=len(report.skipped_triggers),
        repaired_arguments=len(report.repaired_arguments),
        skipped_arguments=len(report.skipped_arguments),
        skipped_links=len(report.skipped_links),
        skipped_records=len(report.skipped_records),
        repeated_events=len(events) - sum(len(_deduplicate_events(item)) for item in documents),
        beyond_bio={cause: beyond_bio[cause] for cause in _BEYOND_BIO_CAUSES},
        shared_sentences={
            f"{later}_in_{earlier}": sum(
                map(set(sentences[earlier]).__contains__, sentences[later])
            )
            for earlier, later in combinations(SPLITS, 2)
        },
    )


def list_problems(corpus: Corpus) -> dict[str, list[str]]:
    """Return a message for each problem of `corpus`, under the name of its nonzero count."""
    report = corpus.report
    problems = {
        "skipped_triggers": report.skipped_triggers,
        "skipped_arguments": report.skipped_arguments,
        "skipped_links": report.skipped_links,
        "skipped_records": report.skipped_records,
        "repaired_offsets": report.repaired_triggers,
        "repaired_arguments": report.repaired_arguments,
        "beyond_bio": [
            f'{document.id}: "{event.text}" at {event.start}:{event.end} '
            f"{_BEYOND_BIO_CAUSES[cause]}."
            for document in corpus.documents
            for cause, event in _find_untaggable_events(document)
        ],
    }
    return {name: messages for name, messages in problems.items() if messages}


def require_trainable(corpus: Corpus, single_split: bool = False) -> None:
    """Raise `InputError` unless `corpus` can train a trigger model, or a link model in folds.

    With `single_split`, the corpus is one file of a larger one, and needs only to have events.
    """
    documents = corpus.documents
    if not any(document.events for document in documents):
        raise InputError(
            f"The corpus {corpus.name} has no events. docs/corpora.md lists the fields that each "
            "format's events are read from."
        )
    link_documents = max(
        sum(_has_links(document, kind) for document in documents) for kind in LINK_KINDS
    )
    trains_links = corpus.language == "en" and link_documents >= _MIN_FOLD_DOCUMENTS
    if not (single_split or trains_links):
        _require_in_each_split(corpus, "events", lambda document: bool(document.events))


def prepare_corpus(corpus: Corpus, directory: Path, protocol: LinkProtocol | None = None) -> None:
    """Write the documents of `corpus`, and its summary with `protocol`, to `directory`."""
    write_splits(directory / "documents.parquet", corpus.splits)
    summary = summarize_corpus(corpus).model_copy(update={"protocol": protocol})
    write_json(directory / SUMMARY_FILE, summary.to_dict())


def prepare_triggers(corpus: Corpus, directory: Path) -> None:
    """Write `corpus` and its conversations to `directory`. Every split must have events."""
    _require_in_each_split(corpus, "events", lambda document: bool(document.events))
    prepare_corpus(corpus, directory)
    write_conversations(directory / "conversations.parquet", corpus.conversations)


def prepare_news(corpus: Corpus, directory: Path) -> None:
    """Write the English `corpus` to `directory`. Every split must have foreground labels."""
    _require_english(corpus)
    _require_in_each_split(
        corpus,
        'events with a "ground"',
        lambda document: any(event.ground for event in document.events or []),
    )
    prepare_corpus(corpus, directory)


def prepare_links(corpus: Corpus, kind: LinkKind, directory: Path) -> None:
    """Write the link-annotated documents of the English `corpus` to `directory`.

    They keep their splits if each split has links of `kind`. Otherwise all become train, for
    cross-validation.
    """
    _require_english(corpus)
    if not any(_has_links(document, kind) for document in corpus.documents):
        raise InputError(
            f"The corpus {corpus.name} has no {kind} links. Add some, or set links.{kind} to "
            "another corpus."
        )
    splits: Splits = {
        split: [document for document in documents if document.links is not None]
        for split, documents in corpus.splits.items()
    }
    if all(any(_has_links(item, kind) for item in documents) for documents in splits.values()):
        prepare_corpus(replace(corpus, splits=splits), directory, "split")
    else:
        splits = {"train": flatten_splits(splits), "dev": [], "test": []}
        prepare_corpus(replace(corpus, splits=splits), directory, "folds")


def _count_split(documents: list[Document]) -> SplitSize:
    return SplitSize(
        documents=len(documents),
        sentences=sum(len(document.sentences or []) for document in documents),
        events=sum(len(document.events or []) for document in documents),
    )


def _has_links(document: Document, kind: LinkKind) -> bool:
    return any(link.kind == kind for link in document.links or [])


def _deduplicate_events(document: Document) -> list[Event]:
    events = {(event.start, event.end, event.type): event for event in document.events or []}
    return list(events.values())


def _find_untaggable_events(document: Document) -> Iterator[tuple[str, Event]]:
    """Yield each gold event that one BIO tag per word cannot express, after its first cause."""
    events, sentences = _deduplicate_events(document), document.sentences or []
    words = find_word_spans(document.text) if events else []
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    previous_end = 0
    for event, index in zip(events, document.sentence_indices(events), strict=True):
        if not sentences or not (
            sentences[index].start <= event.start and event.end <= sentences[index].end
        ):
            yield "crossing_sentences", event
        elif event.start not in starts or event.end not in ends:
            yield "off_word_boundary", event
        elif event.start < previous_end:
            yield "overlapping", event
        else:
            previous_end = event.end


def _require_in_each_split(
    corpus: Corpus, description: str, predicate: Callable[[Document], bool]
) -> None:
    for split, documents in corpus.splits.items():
        if not any(map(predicate, documents)):
            cause = f"no {description} in its {split} split" if documents else f"no {split} split"
            raise InputError(
                f"The corpus {corpus.name} has {cause}. Training needs train, dev and test splits, "
                f"each with {description}. Provide a file for each, or only files that are not "
                "named after a split, such as all.jsonl, to have three or more documents divided."
            )


def _require_english(corpus: Corpus) -> None:
    if corpus.language != "en":
        raise InputError(
            f"The corpus {corpus.name} is Chinese, and foreground labels and links are English "
            "only. It can be the trigger corpus."
        )
