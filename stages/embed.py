"""Give each event of the news a vector."""

from functools import partial

from eventlens.features.embeddings import compute_event_vectors, make_embedding_job
from eventlens.features.settings import FeatureSettings
from eventlens.features.tables import write_group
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
    job = make_embedding_job(settings.embedding_model, settings.vectors == "static")
    vectors = compute_event_vectors(documents, partial(run_job, job))
    with write_atomically(FEATURES / "embed") as directory:
        write_group(directory, "embeddings", documents, vectors)


if __name__ == "__main__":
    run_stage(main)
