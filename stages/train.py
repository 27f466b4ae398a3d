"""Train one variant of the trigger tagger under each seed."""

from functools import partial

from eventlens.tagger.experiment import run_seeds
from eventlens.tagger.settings import Attention, TaggerSettings
from eventlens.tagger.training import train_tagger
from stages.common import get_param, run_training_stage
from stages.outputs import (
    CORPUS,
    TAGGERS,
    read_corpus,
    read_language,
    read_stored_dialogues,
)


def main(attention: Attention) -> None:
    splits, language = read_corpus(CORPUS), read_language()
    dialogues, utterances = None, 0
    if attention != "plain":
        dialogues = read_stored_dialogues()
        utterances = get_param("utterances", int)
    settings = get_param("tagger", TaggerSettings)
    train = partial(train_tagger, splits, dialogues, attention, utterances, language, settings)
    run_seeds(train, get_param("seeds", list[int]), splits, dialogues, TAGGERS / attention)


if __name__ == "__main__":
    run_training_stage(main)
