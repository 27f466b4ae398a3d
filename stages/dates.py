"""Give each event of the news its date, by HeidelTime."""

from functools import partial

from eventlens.features.dates import compute_event_dates
from eventlens.features.java.heideltime import heideltime_job
from eventlens.features.settings import FeatureSettings
from eventlens.features.tables import read_parses, write_group
from eventlens.runtime.files import write_atomically
from eventlens.runtime.jobs import run_job
from stages.common import get_param, run_stage
from stages.outputs import (
    FEATURES,
    read_news_documents,
)


def main() -> None:
    settings = get_param("features", FeatureSettings)
    documents, parses = read_news_documents(), read_parses(FEATURES / "parse")
    dates = compute_event_dates(
        documents, parses, partial(run_job, heideltime_job(settings.workers))
    )
    with write_atomically(FEATURES / "dates") as directory:
        write_group(directory, "dates", documents, dates)


if __name__ == "__main__":
    run_stage(main)
