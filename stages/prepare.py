"""Read and validate the trigger corpus and its conversations."""

from eventlens.corpora.loading import load_corpus
from eventlens.corpora.settings import Name, check_name
from eventlens.corpora.validation import prepare_triggers
from eventlens.runtime.files import write_atomically
from stages.common import get_param, run_stage
from stages.outputs import CORPUS, DATA


def main() -> None:
    name = check_name("corpus", get_param("corpus", Name), DATA)
    with write_atomically(CORPUS) as directory:
        prepare_triggers(load_corpus(name, DATA, get_param("split_seed", int)), directory)


if __name__ == "__main__":
    run_stage(main)
