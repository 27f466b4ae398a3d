"""Corpus names, and the params.yaml keys that accept each one."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from eventlens.documents import LinkKind
from eventlens.runtime.errors import InputError

Name = Annotated[str, Field(coerce_numbers_to_str=True)]  # YAML reads the name 2021 as a number
CorpusUse = Literal["corpus", "news"] | LinkKind

SAMPLE = "sample"
BUILT_IN: dict[CorpusUse, tuple[str, ...]] = {
    "corpus": (SAMPLE, "phee", "casie", "fosaed", "wikinews", "wikinews_events"),
    "news": (SAMPLE, "wikinews", "wikinews_events"),
    "subevent": (SAMPLE, "hieve", "wikinews_events"),
    "coreference": (SAMPLE, "hieve", "ecbplus", "wikinews_events"),
    "temporal": (SAMPLE, "wikinews", "tempeval3", "matres", "tddiscourse_man", "tddiscourse_auto"),
}
PUBLIC_NAMES = (
    *sorted({name for names in BUILT_IN.values() for name in names} - {SAMPLE}),
    *("framenet", "news_events", "propbank", "storyline", "timebank", "wikinews_raw"),
)


def list_own_corpora(data_directory: Path) -> list[str]:
    """Return the sorted names of the directories in `data_directory`/own."""
    return sorted(path.name for path in (data_directory / "own").glob("[!.]*") if path.is_dir())


def check_name(use: CorpusUse, name: str, data_directory: Path) -> str:
    """Return `name` if it is a built-in corpus for `use` or a corpus in `data_directory`/own.

    Raises:
        InputError: It is neither. The message lists the accepted names.
    """
    accepted = [*BUILT_IN[use], *list_own_corpora(data_directory)]
    if name not in accepted:
        key = use if use in ("corpus", "news") else f"links.{use}"
        raise InputError(
            f'{key} is "{name}". Accepted: {", ".join(accepted)}, or the name of a new directory '
            f"in {data_directory / 'own'}."
        )
    return name
