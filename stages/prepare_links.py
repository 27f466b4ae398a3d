"""Read and validate the corpus for one kind of link."""

from eventlens.corpora.loading import load_corpus
from eventlens.corpora.settings import Name, check_name
from eventlens.corpora.validation import prepare_links
from eventlens.documents import LinkKind
from eventlens.runtime.files import write_atomically
from stages.common import get_param, run_stage
from stages.outputs import DATA, LINK_CORPORA


def main(kind: LinkKind) -> None:
    name = check_name(kind, get_param(f"links.{kind}", Name), DATA)
    with write_atomically(LINK_CORPORA / kind) as directory:
        prepare_links(load_corpus(name, DATA, get_param("split_seed", int)), kind, directory)


if __name__ == "__main__":
    run_stage(main)
