"""Read and validate the foreground/background corpus."""

from eventlens.corpora.loading import load_corpus
from eventlens.corpora.settings import Name, check_name
from eventlens.corpora.validation import prepare_news
from eventlens.runtime.files import write_atomically
from stages.common import get_param, run_stage
from stages.outputs import DATA, NEWS


def main() -> None:
    name = check_name("news", get_param("news", Name), DATA)
    with write_atomically(NEWS) as directory:
        prepare_news(load_corpus(name, DATA, get_param("split_seed", int)), directory)


if __name__ == "__main__":
    run_stage(main)
