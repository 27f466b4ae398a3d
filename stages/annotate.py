"""Run the bundle on raw articles, and score it end to end on those that have gold events."""

import os
from collections.abc import Iterable, Iterator

from eventlens.annotator import Annotator
from eventlens.articles.reading import read_articles
from eventlens.corpora.settings import Name
from eventlens.documents import Document
from eventlens.evaluation.articles import annotate_and_score
from eventlens.inference.bundle import TAGGER
from eventlens.runtime.cluster import ADDRESS_VARIABLE
from eventlens.runtime.errors import raise_error
from eventlens.runtime.files import write_atomically
from eventlens.runtime.journal import ProgressJournal
from eventlens.runtime.process import limit_kernel_caches
from eventlens.storage import write_documents
from eventlens.text.sentences import split_sentences
from stages import outputs
from stages.common import get_param, run_stage
from stages.settings import TEST_ARTICLES, AnnotateSettings


def main() -> None:
    limit_kernel_caches()
    articles = _read_input(get_param("annotate", AnnotateSettings))
    with Annotator.load(outputs.BUNDLE) as annotator, ProgressJournal() as journal:

        def annotate(documents: Iterable[Document]) -> Iterator[Document]:
            if annotator.bundle.manifest.has_part(TAGGER):
                documents = _add_stored_triggers(documents)
            ray = os.environ.get(ADDRESS_VARIABLE)
            return annotator.annotate_documents(documents, ray, journal=journal)

        documents, metrics = annotate_and_score(annotate, articles)
        with write_atomically(outputs.ANNOTATED) as directory:
            write_documents(directory / "documents.parquet", documents)
            outputs.write_metrics(directory, metrics)


def _read_input(settings: AnnotateSettings) -> list[Document]:
    if settings.articles != TEST_ARTICLES:
        directory = outputs.OWN_DATA / settings.articles
        return list(read_articles([directory], settings.reading, raise_error))
    # The tagger's test split, with foreground labels if the news corpus is the same corpus.
    is_news = get_param("news", Name) == get_param("corpus", Name)
    documents = outputs.read_corpus(outputs.NEWS if is_news else outputs.CORPUS)["test"]
    return documents[: settings.max_test_articles]


def _add_stored_triggers(documents: Iterable[Document]) -> Iterator[Document]:
    """Reuse the exported tagger's stored predictions for the texts that it has already tagged.

    Its output depends only on the sentences, so this saves generating their dialogues again.
    """
    predictions = outputs.read_best_predictions(get_param("attention", str))
    stored = {
        document.text: document.events
        for document in predictions["test"]
        if document.sentences == split_sentences(document.text)
    }
    for document in documents:
        yield document.model_copy(update={"events": stored.get(document.text)})


if __name__ == "__main__":
    run_stage(main)
