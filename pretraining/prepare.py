"""The pretraining corpora. `python -m pretraining.prepare` is the `prepare` stage."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from eventlens.corpora.catalogue import fetch_framenet
from eventlens.corpora.formats.framenet import build_frame_lexicon, read_release
from eventlens.corpora.formats.wikinews_articles import exclude_duplicates
from eventlens.corpora.loading import load_corpus
from eventlens.documents import Document
from eventlens.inference.config import LAYERS, Layer
from eventlens.inference.encoding import get_lexicon_key
from eventlens.joint.training import TrainingCorpus
from eventlens.runtime.files import write_atomically, write_json
from eventlens.storage import read_splits, write_documents, write_splits
from eventlens.text.sentences import ensure_sentences

ROOT = Path(__file__).parent
DATA = ROOT / "data"
RAW_FILE, LEXICON_FILE = "raw.parquet", "frames.json"

# The first corpus that can score a layer also tunes its threshold.
LABELED_LAYERS: dict[str, set[Layer]] = {
    "news_events": set(LAYERS) - {"frame", "temporal"},
    "wikinews_events": set(LAYERS) - {"frame", "temporal"},
    "wikinews": {"ground", "temporal"},
    "framenet": {"frame"},
}
EXCERPT_FRACTION = 0.3  # of the raw articles
FRAME_PREFIX_LENGTHS = (None, 5, 0)  # characters; None is the whole word


def read_corpora() -> dict[str, TrainingCorpus]:
    """Return the prepared labeled corpora by name."""
    return {
        name: TrainingCorpus(read_splits(DATA / f"{name}.parquet"), layers)
        for name, layers in LABELED_LAYERS.items()
    }


def prepare_data() -> None:
    """Write the labeled corpora, the text for distillation and the frame lexicon to `DATA`."""
    corpora = {name: load_corpus(name).splits for name in LABELED_LAYERS}
    # ECB+ adds other publishers' styles. Its storyline articles are an evaluation set.
    ecb = load_corpus("ecbplus").splits["train"]
    articles = load_corpus("wikinews_raw").splits["train"]
    articles += [article for article in ecb if not (article.meta or {})["in_storyline"]]
    articles = exclude_duplicates(articles, corpora["news_events"]["dev"])

    with write_atomically(DATA) as directory:
        for name, splits in corpora.items():
            write_splits(directory / f"{name}.parquet", splits)
        write_documents(directory / RAW_FILE, _vary_articles(articles, random.Random(0)))
        write_json(directory / LEXICON_FILE, _rank_frames(corpora["framenet"]["train"]))


def _rank_frames(documents: list[Document]) -> dict[str, list[str]]:
    """Return each word's candidate frames, by how often `documents` use them.

    Ties are broken by the counts for words with the same prefix, and then for all words.
    """
    lexicon = defaultdict(list, build_frame_lexicon(read_release(fetch_framenet())))
    counts: Counter[tuple[str, int | None, str]] = Counter()
    for event in (event for document in documents for event in document.events or []):
        word, frame = get_lexicon_key(event.text), str(event.frame)
        lexicon[word].append(frame)
        counts.update((frame, length, word[:length]) for length in FRAME_PREFIX_LENGTHS)

    def rank_frames(word: str) -> list[str]:
        return sorted(
            sorted(set(lexicon[word])),
            key=lambda frame: [-counts[frame, n, word[:n]] for n in FRAME_PREFIX_LENGTHS],
        )

    return {word: rank_frames(word) for word in sorted(lexicon)}


def _vary_articles(articles: list[Document], rng: random.Random) -> Iterator[Document]:
    """Yield each article without labels, and short excerpts of some."""
    for article in articles:
        yield Document(id=article.id, headline=article.headline, text=article.text)
        if rng.random() < EXCERPT_FRACTION:
            sentences = ensure_sentences(article).sentence_texts()
            start = rng.choice([0, rng.randrange(len(sentences))])
            yield Document(
                id=article.id, text=" ".join(sentences[start : start + rng.randint(1, 2)])
            )


if __name__ == "__main__":
    prepare_data()
