"""The typed record of a corpus, which `eventlens check` prints and the prepare stages store."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from eventlens.documents import Language, LinkKind
from eventlens.runtime.files import read_json

SUMMARY_FILE = "figures.json"
LinkProtocol = Literal["split", "folds"]


class SplitSize(BaseModel):
    """The counts of one split."""

    documents: int
    sentences: int
    events: int


class LinkCount(BaseModel):
    """The number of links of one kind, before and after the transitive closure."""

    marked: int
    closed: int


class CorpusSummary(BaseModel):
    """The sizes, label counts and problem counts of a corpus. docs/corpora.md defines them."""

    name: str
    language: Language
    train: SplitSize
    dev: SplitSize
    test: SplitSize
    conversations: int
    types: dict[str, int]
    grounds: dict[str, int]
    roles: dict[str, int] = {}
    links: dict[LinkKind, LinkCount]
    repaired_offsets: int
    skipped_triggers: int
    repaired_arguments: int = 0
    skipped_arguments: int = 0
    skipped_links: int = 0
    skipped_records: int = 0
    repeated_events: int
    beyond_bio: dict[str, int]
    shared_sentences: dict[str, int]
    protocol: LinkProtocol | None = None  # only for a corpus prepared for links

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values, without an unset `protocol`."""
        return self.model_dump(exclude_none=True)


def read_summary(directory: Path) -> CorpusSummary:
    """Return the summary of the prepared corpus in `directory`."""
    return CorpusSummary.model_validate(read_json(directory / SUMMARY_FILE))
