"""Train the small plain tagger that finds the events in conversations, if role models need it."""

from functools import partial

from eventlens.storage import read_conversations
from eventlens.tagger.experiment import run_seeds
from eventlens.tagger.settings import TaggerSettings
from eventlens.tagger.training import train_tagger
from stages.common import get_param, is_planned, run_training_stage
from stages.outputs import (
    CORPUS,
    FILTER,
    read_corpus,
    read_language,
    write_metrics,
)


def main() -> None:
    if not (is_planned("roles") and read_conversations(CORPUS / "conversations.parquet")):
        write_metrics(FILTER, {"trained": False})
        return
    splits, settings = (
        read_corpus(CORPUS),
        get_param("filter", TaggerSettings),
    )
    train = partial(train_tagger, splits, None, "plain", 0, read_language(), settings)
    run_seeds(train, [0], splits, None, FILTER)


if __name__ == "__main__":
    run_training_stage(main)
