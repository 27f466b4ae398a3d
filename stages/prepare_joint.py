"""Read and validate the corpora that the joint model trains on."""

from eventlens.corpora.loading import load_corpus
from eventlens.corpora.settings import SAMPLE, Name
from eventlens.corpora.validation import prepare_corpus
from eventlens.runtime.errors import InputError
from eventlens.runtime.files import write_atomically, write_json
from stages.common import get_param, run_stage
from stages.outputs import DATA, JOINT_CORPORA, JOINT_CORPUS_NAMES
from stages.settings import AUTO, CorpusNames


def main() -> None:
    requested = get_param("joint.corpora", CorpusNames)
    names = _list_default_corpora() if requested == AUTO else list(dict.fromkeys(requested))
    corpora = [load_corpus(name, DATA, get_param("split_seed", int)) for name in names]
    if requested == AUTO and corpora[0].language != "en":
        corpora = []  # the bundle will hold only the tagger
    with write_atomically(JOINT_CORPORA) as directory:
        for index, corpus in enumerate(corpora):
            if corpus.language != "en":
                raise InputError(f"The joint model is English only, and {corpus.name} is Chinese.")
            prepare_corpus(corpus, directory / str(index))
        write_json(directory / JOINT_CORPUS_NAMES, [corpus.name for corpus in corpora])


def _list_default_corpora() -> list[str]:
    """Return `corpus`, then the other corpora of `news` and `links`, without the sample."""
    others = [get_param("news", Name), *get_param("links", dict[str, Name]).values()]
    names = [get_param("corpus", Name), *(name for name in others if name != SAMPLE)]
    return list(dict.fromkeys(names))


if __name__ == "__main__":
    run_stage(main)
