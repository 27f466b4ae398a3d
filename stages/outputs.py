"""The paths of the stages' outputs, and readers of the tables that several stages use."""

from pathlib import Path
from typing import Any

from eventlens.corpora.summary import read_summary
from eventlens.documents import Dialogue, Document, Language, Splits, flatten_splits
from eventlens.runtime.files import read_json, write_json
from eventlens.storage import read_dialogues, read_splits
from eventlens.tagger.settings import TaggerRun

DATA, MODELS, METRICS = Path("data"), Path("models"), Path("metrics")

OWN_DATA = DATA / "own"
CORPUS = DATA / "corpus"
NEWS = DATA / "news"
LINK_CORPORA = DATA / "links"
JOINT_CORPORA = DATA / "joint"
DIALOGUES = DATA / "dialogues"
ANALYSIS = DATA / "analysis"
FEATURES = DATA / "features"
LINK_FEATURES = DATA / "link_features"
ANNOTATED = DATA / "annotated"

FILTER = MODELS / "filter"
ROLES = MODELS / "roles"
TAGGERS = MODELS / "taggers"
CLASSIFIER = MODELS / "ground/logistic"
RELATIONS = MODELS / "relations"
JOINT = MODELS / "joint"
BUNDLE = MODELS / "bundle"

SUMMARY = METRICS / "summary.json"
JOINT_CORPUS_NAMES = "corpora.json"

type Metrics = dict[str, Any]


def read_corpus(directory: Path) -> Splits:
    """Return the splits of the corpus that a prepare stage wrote to `directory`."""
    return read_splits(directory / "documents.parquet")


def read_news_documents() -> list[Document]:
    """Return the documents of all splits of the news corpus."""
    return flatten_splits(read_corpus(NEWS))


def read_stored_dialogues() -> dict[str, Dialogue]:
    """Return the generate stage's dialogues, keyed by sentence."""
    return read_dialogues(DIALOGUES / "dialogues.parquet")


def read_predictions(attention: str, seed: int) -> Splits:
    """Return the dev and test predictions of the `attention` tagger trained with `seed`."""
    return read_splits(TAGGERS / attention / f"seed-{seed}.parquet")


def read_tagger_run(attention: str) -> TaggerRun:
    """Return the record of the `attention` tagger's seed that is best on dev."""
    return TaggerRun.model_validate(read_json(TAGGERS / attention / "run.json"))


def read_best_predictions(attention: str) -> Splits:
    """Return the predictions of the `attention` tagger's seed that is best on dev."""
    return read_predictions(attention, read_tagger_run(attention).seed)


def read_language() -> Language:
    """Return the language of the trigger corpus."""
    return read_summary(CORPUS).language


def list_joint_corpora() -> dict[str, Path]:
    """Return the directory of each of the joint model's corpora, by name and in order."""
    names: list[str] = read_json(JOINT_CORPORA / JOINT_CORPUS_NAMES)
    return {name: JOINT_CORPORA / str(index) for index, name in enumerate(names)}


def read_metrics(directory: Path) -> Metrics:
    """Return the metrics in a stage's output `directory`. They are only for display."""
    metrics: Metrics = read_json(directory / "figures.json")
    return metrics


def write_metrics(directory: Path, metrics: Metrics) -> None:
    """Write `metrics` into a stage's output `directory`."""
    write_json(directory / "figures.json", metrics)
