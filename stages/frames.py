"""Give each event of the news its FrameNet frame."""

from functools import partial

from eventlens.features.frames.jobs import compute_event_frames, make_frames_job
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
    frames = compute_event_frames(documents, parses, partial(run_job, make_frames_job(settings)))
    with write_atomically(FEATURES / "frames") as directory:
        write_group(directory, "frames", documents, frames)


if __name__ == "__main__":
    run_stage(main)
