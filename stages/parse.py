"""Parse the news, and read each event's syntax and signal words."""

from eventlens.features.frames.jobs import write_sentences
from eventlens.features.parsing import make_parse_job, to_split_text
from eventlens.features.settings import FeatureSettings
from eventlens.features.syntax import compute_event_syntax
from eventlens.features.tables import write_group, write_parses
from eventlens.runtime.files import write_atomically
from eventlens.runtime.jobs import run_job
from stages.common import get_param, run_stage
from stages.outputs import (
    FEATURES,
    read_news_documents,
)


def main() -> None:
    settings = get_param("features", FeatureSettings)
    documents = read_news_documents()
    parses = run_job(
        make_parse_job(settings.parser), [to_split_text(document) for document in documents]
    )
    with write_atomically(FEATURES / "parse") as directory:
        write_group(
            directory,
            "syntax",
            documents,
            list(map(compute_event_syntax, documents, parses, strict=True)),
        )
        write_parses(directory, parses)
        write_sentences(directory / "sentences.txt", documents)


if __name__ == "__main__":
    run_stage(main)
