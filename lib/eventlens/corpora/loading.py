"""Loading a corpus by name or from a directory, normalized for training."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from eventlens.corpora.catalogue import PUBLIC_READERS, Contents
from eventlens.corpora.context import ReadContext
from eventlens.corpora.files import CONVERSATIONS_FILE, find_split_paths, read_path
from eventlens.corpora.formats.conversations import read_conversations
from eventlens.corpora.model import Corpus
from eventlens.corpora.settings import SAMPLE, list_own_corpora
from eventlens.documents import SPLITS, UNTYPED, Document, Language, Split, Splits, flatten_splits
from eventlens.links.closure import compute_transitive_closure
from eventlens.runtime.errors import InputError
from eventlens.text.sentences import HAN, ensure_sentences

_MAX_SKIPPED_FRACTION = 0.01  # more indicates a systematic error, such as another offset unit
_MAX_ERRORS_SHOWN = 10
_HELD_OUT_FRACTION = 0.1  # of the documents, for each of dev and test
_OFFSET_ADVICE = "Offsets count characters from 0, and the end is exclusive."
_LINK_ADVICE = "Use the release of the articles that the pairs were made on, or remove the pairs."


def load_corpus(name: str, data_directory: Path | None = None, split_seed: int = 0) -> Corpus:
    """Load a corpus by name.

    Args:
        name: A public corpus, "sample", or the name of a directory in `data_directory`/own.
        data_directory: A project's data directory. Without it, only public corpora are found.
        split_seed: Passed to `load_directory`.

    Raises:
        EventlensError: The name is unknown, a download failed, or a file is invalid.
    """
    directories: dict[str, Path] = {}
    if data_directory is not None:
        own_names = list_own_corpora(data_directory)
        directories = {own_name: data_directory / "own" / own_name for own_name in own_names}
        if name in directories and name in (SAMPLE, *PUBLIC_READERS):
            raise InputError(f"{directories[name]} has the name of a built-in corpus. Rename it.")
        directories[SAMPLE] = data_directory / SAMPLE
    if name in directories:
        return load_directory(directories[name], split_seed)
    if name not in PUBLIC_READERS:
        accepted = ", ".join([*directories, *PUBLIC_READERS])
        raise InputError(f'There is no corpus "{name}". Accepted: {accepted}.')
    context = ReadContext()
    return _build_corpus(name, PUBLIC_READERS[name](context), context)


def load_directory(directory: Path, split_seed: int = 0) -> Corpus:
    """Load the train, dev and test files of `directory`, and its conversations.jsonl if present.

    If no file is named after a split, all documents are divided by `split_documents` with
    `split_seed`.
    """
    if not directory.is_dir():
        raise InputError(f"There is no directory {directory}.")
    context = ReadContext(directory)
    if split_paths := find_split_paths(directory):
        splits = {split: read_path(path, context) for split, path in split_paths.items()}
    else:
        splits = split_documents(read_path(directory, context), split_seed)
        if not splits["train"] and not context.report.errors:
            raise InputError(
                f"{directory} has no corpus documents. Add a file such as all.jsonl, or "
                "train.jsonl, dev.jsonl and test.jsonl."
            )
    path = directory / CONVERSATIONS_FILE
    conversations = list(read_conversations(path, context)) if path.exists() else []
    return _build_corpus(directory.name, Contents(splits, conversations), context)


def load_file(path: Path) -> Corpus:
    """Load the file `path` as a corpus with only a test split, so that it can be checked."""
    context = ReadContext(path.parent if path.suffix in (".ann", ".txt") else None)
    return _build_corpus(path.name, Contents({"test": read_path(path, context)}), context)


def read_file(path: Path) -> list[Document]:
    """Return the documents of the file or directory `path`, in any corpus format, unnormalized."""
    context = ReadContext(path if path.is_dir() else None)
    documents = read_path(path, context)
    _finish_reading(context, documents)
    return documents


def split_documents(documents: Sequence[Document], seed: int) -> Splits:
    """Divide `documents` 80/10/10 into train, dev and test, in an order that `seed` determines.

    Records with the same `meta["doc_id"]`, or without one and with the same text, count as one
    document and share a split. With fewer than three documents, all are train.
    """
    keys = [str((document.meta or {}).get("doc_id", document.text)) for document in documents]
    shuffled = sorted(set(keys), key=lambda key: hashlib.sha256(f"{seed}:{key}".encode()).digest())
    count = max(round(_HELD_OUT_FRACTION * len(shuffled)), 1) if len(shuffled) >= 3 else 0
    assignment: dict[str, Split] = dict.fromkeys(shuffled[:count], "test")
    assignment.update(dict.fromkeys(shuffled[count : 2 * count], "dev"))
    splits: Splits = {split: [] for split in SPLITS}
    for key, document in zip(keys, documents, strict=True):
        splits[assignment.get(key, "train")].append(document)
    return splits


def _build_corpus(name: str, contents: Contents, context: ReadContext) -> Corpus:
    documents = flatten_splits(contents.splits)
    _finish_reading(context, documents)
    links = (link for document in documents for link in document.links or [])
    context.report.marked_links.update(link.kind for link in links)
    is_labeled = any(document.events is not None for document in documents)
    splits = {
        split: [_normalize_document(item, is_labeled) for item in contents.splits.get(split, [])]
        for split in SPLITS
    }
    _assign_unique_ids(splits)
    language = _detect_language(documents)
    return Corpus(name, language, splits, list(contents.conversations), context.report)


def _finish_reading(context: ReadContext, documents: Sequence[Document]) -> None:
    """Complete the corpus-wide decisions on `documents`, and raise the errors in `context`."""
    context.resolve_dates()
    events = [event for document in documents for event in document.events or []]
    argument_count = sum(len(event.arguments or []) for event in events)
    if not argument_count:  # the format can hold arguments, but the corpus does not label them
        for event in events:
            event.arguments = None

    report = context.report
    link_count = sum(len(document.links or []) for document in documents)
    errors = list(report.errors)
    advice = []
    for skipped, kept_count, remedy in (
        (report.skipped_triggers, len(events), _OFFSET_ADVICE),
        (report.skipped_arguments, argument_count, _OFFSET_ADVICE),
        (report.skipped_links, link_count, _LINK_ADVICE),
    ):
        if len(skipped) > _MAX_SKIPPED_FRACTION * kept_count:
            errors += skipped
            advice.append(remedy)
    if errors:
        hidden_count = len(errors) - _MAX_ERRORS_SHOWN
        ellipsis = [f"... and {hidden_count:,} more."] if hidden_count > 0 else []
        lines = [*errors[:_MAX_ERRORS_SHOWN], *ellipsis, *dict.fromkeys(advice)]
        raise InputError("\n".join(lines))


def _normalize_document(document: Document, is_labeled: bool) -> Document:
    """Add sentences, sort and type the events, and close the links.

    Missing `events` become an empty list if the corpus `is_labeled`.
    """
    document = ensure_sentences(document)
    if not is_labeled:
        return document
    document = document.reorder_events(document.get_event_order())
    events = [
        event.model_copy(update={"type": event.type or UNTYPED}) for event in document.events or []
    ]
    links = document.links and compute_transitive_closure(document.links)
    return document.model_copy(update={"events": events, "links": links})


def _assign_unique_ids(splits: Splits) -> None:
    """Replace a missing id by one such as train-1, and a repeated one by a1#train-1."""
    seen: set[str] = set()
    for split, documents in splits.items():
        for number, document in enumerate(documents, 1):
            while not document.id or document.id in seen:
                document.id = f"{document.id}#{split}-{number}".removeprefix("#")
            seen.add(document.id)


def _detect_language(documents: Iterable[Document]) -> Language:
    """Return "zh" if Chinese characters outnumber Latin-script words, and otherwise "en"."""
    text = " ".join(document.text[:1000] for document in documents)
    return "zh" if len(re.findall(f"[{HAN}]", text)) > len(re.findall("[A-Za-z]+", text)) else "en"
