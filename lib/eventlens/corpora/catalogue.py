"""The public corpora: how each one is assembled from the files of its sources."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from eventlens.articles.records import read_text
from eventlens.corpora.context import ReadContext
from eventlens.corpora.files import read_path
from eventlens.corpora.formats import ecbplus, framenet, wikinews_articles
from eventlens.corpora.formats.conversations import read_fosaed_conversations, read_mts_dialog
from eventlens.corpora.formats.propbank import read_propbank
from eventlens.corpora.formats.timeml import read_pairs, read_timebank
from eventlens.corpora.formats.wikinews_articles import (
    NEWS_EVENTS,
    WIKINEWS_EVENTS,
    join_event_labels,
)
from eventlens.corpora.sources import fetch_files, fetch_source, get_local_directory, load_sources
from eventlens.documents import HELD_OUT, SPLITS, Conversation, Document, Splits


class Contents(NamedTuple):
    """A corpus as its files give it. `splits` may lack some splits."""

    splits: Splits
    conversations: Iterable[Conversation] = ()


def fetch_framenet() -> Path:
    """Return FrameNet 1.7's archive, for `formats.framenet.read_release`.

    That is NLTK's verified zip file. Under EVENTLENS_CORPORA, a .tar.xz file with its frame/ and
    fulltext/ directories may replace it, and has no digest to verify.
    """
    directory = get_local_directory("framenet")
    repacked = sorted(directory.glob("*.tar.xz")) if directory else []
    return (repacked or fetch_files("framenet"))[0]


def _read_phee(context: ReadContext) -> Contents:
    conversations = [item for path in fetch_files("mts_dialog") for item in read_mts_dialog(path)]
    splits = _read_splits(fetch_source("phee") / "data/eeqa", ".json", context)
    return Contents(splits, conversations)


def _read_fosaed(context: ReadContext) -> Contents:
    directory = fetch_source("fosaed") / "datasets/FOSAED"
    paths = [directory / f"unlabelled_conversations/{split}.json" for split in HELD_OUT]
    conversations = [item for path in paths for item in read_fosaed_conversations(path)]
    return Contents(_read_splits(directory / "labelled_reviews", ".json", context), conversations)


def _read_casie(context: ReadContext) -> Contents:
    article_directory = fetch_source("casie") / "data/annotation"
    list_directory = fetch_source("textee") / "data/preprocessing/casie/split1"
    splits: Splits = {split: [] for split in SPLITS}
    for split, documents in splits.items():
        for name in read_text(list_directory / f"{split}.txt").split():
            documents += read_path((article_directory / name).with_suffix(".json"), context)
    return Contents(splits)


def _read_wikinews(context: ReadContext) -> Contents:
    return Contents(_read_splits(fetch_source("wikinews") / "tdg_data", ".txt", context))


def _read_wikinews_articles() -> dict[str, Document]:
    """Return the non-empty raw articles, by id."""
    readers = {
        "wikinews_dump": wikinews_articles.read_wikinews_dump,
        "wikinews_2020": wikinews_articles.read_wikinews_csv,
    }
    return {
        article.id: article
        for name, read_articles in readers.items()
        for path in fetch_files(name)
        for article in read_articles(path)
        if article.text
    }


def _read_wikinews_events(context: ReadContext) -> Contents:
    return Contents(join_event_labels(_read_wikinews_articles(), WIKINEWS_EVENTS))


def _read_news_events(context: ReadContext) -> Contents:
    ecb_articles = {
        str(item.id): Document(id=item.id, headline=item.headline, text=item.text)
        for item in _read_ecbplus(ReadContext()).splits["train"]
    }
    return Contents(join_event_labels(_read_wikinews_articles() | ecb_articles, NEWS_EVENTS))


def _read_wikinews_raw(context: ReadContext) -> Contents:
    articles = _read_wikinews_articles()
    labeled = join_event_labels(articles, WIKINEWS_EVENTS), _read_wikinews(context).splits
    held_out = [document for splits in labeled for split in HELD_OUT for document in splits[split]]
    return Contents({"train": wikinews_articles.exclude_duplicates(articles.values(), held_out)})


def _read_framenet(context: ReadContext) -> Contents:
    return Contents(framenet.read_full_texts(framenet.read_release(fetch_framenet())))


def _read_hieve(context: ReadContext) -> Contents:
    paths = fetch_files("hieve")
    return Contents({"train": [item for path in paths for item in read_path(path, context)]})


def _read_storyline(context: ReadContext) -> Contents:
    documents = map(ecbplus.read_storyline, fetch_files("storyline"))
    return Contents({"test": list(filter(None, documents))})


def _read_ecbplus(context: ReadContext) -> Contents:
    sentence_table, *paths = fetch_files("ecbplus")
    validated = ecbplus.read_validated_sentences(sentence_table)
    storyline_paths = map(Path, load_sources()["storyline"].listed_paths)
    storyline_ids = {path.name.split(".")[0] for path in storyline_paths}
    splits: Splits = {split: [] for split in SPLITS}
    for path in paths:
        document = ecbplus.read_ecbplus(
            path, validated.get(path.stem, ()), in_storyline=path.stem in storyline_ids
        )
        splits[ecbplus.get_topic_split(int(path.parent.name))].append(document)
    return Contents(splits)


def _read_propbank(context: ReadContext) -> Contents:
    directory = fetch_source("propbank")
    treebank_paths = {path.stem: path for path in fetch_files("ud_ewt")}
    splits: Splits = {split: [] for split in SPLITS}
    for split, documents in splits.items():
        for line in read_text(directory / f"docs/evaluation/ewt.{split}.txt").split():
            name = line.removesuffix(".conllu")  # only the dev list has this suffix
            path = directory / f"data/google/ewt/{name}.gold_skel"
            if not path.exists():  # a document without predicates has no file
                continue
            document, skipped_count = read_propbank(path, treebank_paths[path.stem])
            message = f"{path}: a sentence is tokenized differently in the treebank."
            context.report.skipped_records += [message] * skipped_count
            if document.text:
                documents.append(document)
    return Contents(splits)


def _read_timebank(context: ReadContext) -> Contents:
    # AQUAINT's polarity is unusable: it is negative for about half of the events.
    paths = fetch_files("timebank")
    return Contents(
        {"train": [read_timebank(path, path.parent.name == "TimeBank") for path in paths]}
    )


def _read_tempeval3(context: ReadContext) -> Contents:
    pair_list = fetch_source("matres") / "platinum.txt"
    directory = fetch_source("tempeval3") / "data/TempEval3/Evaluation/te3-platinum"
    documents = read_pairs(pair_list, context, directory)
    return Contents({"test": sorted(documents, key=lambda document: document.id)})


def _read_matres(context: ReadContext) -> Contents:
    list_directory, directory = fetch_source("matres_train"), _fetch_timebank_directory()
    splits: Splits = {
        "train": list(read_pairs(list_directory / "timebank.txt", context, directory)),
        "dev": list(read_pairs(list_directory / "aquaint.txt", context, directory)),
    }
    return Contents(splits | _read_tempeval3(context).splits)


def _read_tddiscourse(name: str, context: ReadContext) -> Contents:
    list_directory, directory = fetch_source("tddiscourse") / name, _fetch_timebank_directory()
    paths = {split: list_directory / f"{name}{split.title()}.tsv" for split in SPLITS}
    return Contents({split: list(read_pairs(paths[split], context, directory)) for split in SPLITS})


def _fetch_timebank_directory() -> Path:
    return fetch_source("timebank") / "data/TempEval3/Training/TBAQ-cleaned"


def _read_splits(directory: Path, suffix: str, context: ReadContext) -> Splits:
    return {split: read_path(directory / f"{split}{suffix}", context) for split in SPLITS}


PUBLIC_READERS: dict[str, Callable[[ReadContext], Contents]] = {
    "phee": _read_phee,
    "casie": _read_casie,
    "fosaed": _read_fosaed,
    "wikinews": _read_wikinews,
    "wikinews_events": _read_wikinews_events,
    "news_events": _read_news_events,
    "wikinews_raw": _read_wikinews_raw,
    "framenet": _read_framenet,
    "hieve": _read_hieve,
    "ecbplus": _read_ecbplus,
    "storyline": _read_storyline,
    "propbank": _read_propbank,
    "timebank": _read_timebank,
    "tempeval3": _read_tempeval3,
    "matres": _read_matres,
    "tddiscourse_man": partial(_read_tddiscourse, "TDDMan"),
    "tddiscourse_auto": partial(_read_tddiscourse, "TDDAuto"),
}
