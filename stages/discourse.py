"""Give each news article its discourse tree, by the Feng-Hirst parser."""

from eventlens.features.java.discourse import discourse_job
from eventlens.features.parsing import to_split_text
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
    trees = run_job(discourse_job(settings.workers), [to_split_text(doc) for doc in documents])
    with write_atomically(FEATURES / "discourse") as directory:
        write_group(directory, "discourse", documents, trees)


if __name__ == "__main__":
    run_stage(main)
