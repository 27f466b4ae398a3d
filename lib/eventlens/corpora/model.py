"""A loaded corpus, and the report of what was repaired or skipped while reading it."""

from collections import Counter
from dataclasses import dataclass, field

from eventlens.documents import Conversation, Document, Language, LinkKind, Splits, flatten_splits


@dataclass
class ValidationReport:
    """Problems found while reading. Each list has one message, with its location, per case."""

    errors: list[str] = field(default_factory=list)  # records that could not be read
    repaired_triggers: list[str] = field(default_factory=list)
    skipped_triggers: list[str] = field(default_factory=list)
    repaired_arguments: list[str] = field(default_factory=list)
    skipped_arguments: list[str] = field(default_factory=list)
    skipped_links: list[str] = field(default_factory=list)
    skipped_records: list[str] = field(default_factory=list)  # such as Prodigy's rejected ones
    marked_links: Counter[LinkKind] = field(default_factory=Counter)  # counts before the closure


@dataclass(frozen=True)
class Corpus:
    """Documents with unique ids, sentences, typed events sorted by offset, and closed links.

    `splits` always has train, dev and test; a split that the corpus lacks is empty.
    """

    name: str
    language: Language
    splits: Splits
    conversations: list[Conversation] = field(default_factory=list)
    report: ValidationReport = field(default_factory=ValidationReport)

    @property
    def documents(self) -> list[Document]:
        """The documents of all splits."""
        return flatten_splits(self.splits)
