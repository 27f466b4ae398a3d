"""Which files of a directory form a corpus, and which reader each one needs."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from eventlens.articles.records import read_lines
from eventlens.corpora.context import ReadContext
from eventlens.corpora.formats.brat import read_brat
from eventlens.corpora.formats.conll import is_conll, read_conll
from eventlens.corpora.formats.marked import read_marked
from eventlens.corpora.formats.records import TAG_NAMES_FILE, read_records
from eventlens.corpora.formats.timeml import is_pair, read_pairs, read_timeml
from eventlens.corpora.formats.wikinews import HEADER, read_wikinews
from eventlens.corpora.formats.xml import parse_xml, read_hieve
from eventlens.documents import SPLITS, Document, Split
from eventlens.runtime.errors import InputError

type Reader = Callable[[Path, ReadContext], Iterator[Document]]

CONVERSATIONS_FILE = "conversations.jsonl"
_NOT_DOCUMENTS = {CONVERSATIONS_FILE, TAG_NAMES_FILE, "readme.txt", "license.txt"}
_SPLIT_WORDS: dict[Split, set[str]] = {
    "train": {"train", "training"},
    "dev": {"dev", "devel", "development", "val", "valid", "validation"},
    "test": {"test", "testing"},
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # TDDManTrain.tsv is a train file


def find_split_paths(directory: Path) -> dict[Split, Path]:
    """Return the file or subdirectory of `directory` that is named after each split, if any.

    Raises:
        InputError: Several paths are named after one split.
    """
    split_paths: dict[Split, Path] = {}
    for split in SPLITS:
        candidates = [
            path
            for path in sorted(directory.iterdir())
            if _SPLIT_WORDS[split] & {word.lower() for word in _WORD.findall(path.name)}
            and _is_corpus_path(path)
        ]
        if len(candidates) > 1:
            names = " and ".join(path.name for path in candidates)
            raise InputError(
                f"{directory}: {names} could each be the {split} split. Keep one, or move them "
                f"into a directory named {split} to have them all read."
            )
        if candidates:
            split_paths[split] = candidates[0]
    return split_paths


def read_path(path: Path, context: ReadContext) -> list[Document]:
    """Return the documents of the file `path`, or of all corpus files under that directory.

    Errors in single records go to `context`.

    Raises:
        InputError: `path` does not exist, or a file has no known format.
    """
    if path.is_dir():
        files = [
            file
            for file in sorted(path.rglob("*"))
            if file.is_file() and _is_corpus_path(file) and not _is_hidden(file.relative_to(path))
        ]
        return [document for file in files for document in read_path(file, context)]
    if not path.exists():
        raise InputError(f"There is no file or directory {path}.")
    if path.suffix.lower() not in _READERS:
        raise InputError(
            f"{path} has no known corpus format. Accepted extensions: {' '.join(_READERS)}"
        )
    return list(_READERS[path.suffix.lower()](path, context))


def _is_hidden(relative_path: Path) -> bool:
    return any(part.startswith(".") for part in relative_path.parts)


def _is_corpus_path(path: Path) -> bool:
    is_brat_text = path.suffix == ".txt" and path.with_suffix(".ann").exists()
    is_excluded = is_brat_text or path.name.startswith(".") or path.name.lower() in _NOT_DOCUMENTS
    return (path.is_dir() or path.suffix.lower() in _READERS) and not is_excluded


def _read_plain_text(path: Path, context: ReadContext) -> Iterator[Document]:
    """Detect the format of a .txt or .tsv file from its first line, and read it."""
    if path.with_suffix(".ann").exists():
        return read_brat(path, context)
    lines = (line.strip() for line in read_lines(path) if not line.startswith("# "))
    first_line = next(filter(None, lines), "")
    if HEADER.match(first_line):
        return read_wikinews(path, context)
    if is_pair(first_line):
        return read_pairs(path, context)
    if is_conll(first_line) or not first_line:
        return read_conll(path, context)
    raise InputError(
        f'{path} begins with "{first_line:.60}", which is neither a token with its tag (CoNLL) '
        f"nor a pair of TimeML events, and there is no {path.stem}.ann (brat). A corpus needs "
        "marked events; JSON Lines and .marked files are the simplest to write."
    )


def _read_xml(path: Path, context: ReadContext) -> Iterator[Document]:
    readers: dict[str, Reader] = {"TimeML": read_timeml, "ArticleInfo": read_hieve}
    if (tag := parse_xml(path).tag) not in readers:
        raise InputError(f"{path} has the root <{tag}>. The XML formats are TimeML and HiEve.")
    return readers[tag](path, context)


_READERS: dict[str, Reader] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json", ".parquet"), read_records),
    ".marked": read_marked,
    **dict.fromkeys((".conll", ".bio", ".iob"), read_conll),
    ".ann": read_brat,
    ".tml": read_timeml,
    ".xml": _read_xml,
    **dict.fromkeys((".txt", ".tsv"), _read_plain_text),
}
