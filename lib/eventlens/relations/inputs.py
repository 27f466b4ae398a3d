"""Link corpora with their features and predicted foreground labels."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from eventlens.documents import Document, Splits, flatten_splits
from eventlens.evaluation.grounding import relabel_documents
from eventlens.features.extractor import extract_features
from eventlens.features.model import DocumentFeatures
from eventlens.features.settings import FeatureSettings, Group
from eventlens.features.tables import read_features, write_features
from eventlens.grounding.classifier import load_classifier
from eventlens.runtime.cache import digest_values
from eventlens.runtime.errors import InputError
from eventlens.storage import read_splits, write_splits

type Features = dict[str, DocumentFeatures]  # by document id


@dataclass(frozen=True)
class FeaturizedCorpus:
    """A corpus's splits with the features of its documents."""

    splits: Splits
    features: Features

    @property
    def documents(self) -> list[Document]:
        """The documents of all splits."""
        return flatten_splits(self.splits)

    def save(self, directory: Path) -> None:
        """Write documents.parquet and one table per feature group into `directory`."""
        write_splits(directory / "documents.parquet", self.splits)
        write_features(directory, self.documents, [self.features[doc.id] for doc in self.documents])

    @classmethod
    def load(cls, directory: Path, groups: Iterable[Group]) -> FeaturizedCorpus:
        """Return the corpus that `save` wrote into `directory`, with the features of `groups`."""
        return cls(read_splits(directory / "documents.parquet"), read_features(directory, groups))


class CorpusFeaturizer:
    """Adds features and predicted labels to link corpora, reusing those of the news corpus.

    Args:
        predictions: The news corpus, each document labeled by a model not trained on it.
        features_directory: The features of the news corpus.
        classifier_directory: The foreground classifier that labels all other documents.
        settings: The settings with which the news features were extracted.
    """

    def __init__(
        self,
        predictions: Splits,
        features_directory: Path,
        classifier_directory: Path,
        settings: FeatureSettings,
    ) -> None:
        news = {_digest_content(document): document for document in flatten_splits(predictions)}
        self._news_ids = {digest: document.id for digest, document in news.items()}
        self._news_texts = {document.text for document in news.values()}
        self._labels: dict[str, Sequence[str]] = {
            digest: [str(event.ground) for event in document.events or []]
            for digest, document in news.items()
        }
        self._features_directory = features_directory
        self._classifier_directory = classifier_directory
        self._settings = settings

    def featurize(self, splits: Splits, groups: Set[Group]) -> FeaturizedCorpus:
        """Return `splits` with the features of `groups`, and predicted in place of gold labels."""
        documents = flatten_splits(splits)
        if unlabeled := [doc for doc in documents if _digest_content(doc) not in self._labels]:
            self._predict_labels(unlabeled)
        labeled: Splits = {
            split: relabel_documents(members, [self._labels[_digest_content(d)] for d in members])
            for split, members in splits.items()
        }
        return FeaturizedCorpus(labeled, self.get_features(documents, groups))

    def count_origins(self, splits: Splits) -> dict[str, int]:
        """Count the documents of `splits` that are in the news corpus, and the others."""
        is_news = [_digest_content(doc) in self._news_ids for doc in flatten_splits(splits)]
        return {"in_news": sum(is_news), "others": len(is_news) - sum(is_news)}

    def get_features(self, documents: Sequence[Document], groups: Set[Group]) -> Features:
        """Return the `groups` of `documents`: stored ones for news documents, else extracted."""
        stored = read_features(self._features_directory, groups)
        news_ids = {doc.id: self._news_ids.get(_digest_content(doc)) for doc in documents}
        features = {key: stored[value] for key, value in news_ids.items() if value is not None}
        if others := [document for document in documents if document.id not in features]:
            extracted = extract_features(others, self._settings, groups)
            features.update(zip((document.id for document in others), extracted, strict=True))
        return features

    def _predict_labels(self, documents: Sequence[Document]) -> None:
        for document in documents:
            if document.text in self._news_texts:
                raise InputError(
                    f"Document {document.id!r} is also in the news corpus, with a different "
                    "headline, date, sentences or events, so it has no held-out foreground labels. "
                    "Make the two copies identical, or remove one."
                )
        classifier = load_classifier(self._classifier_directory)
        features = self.get_features(documents, classifier.needs)
        labels = classifier.label(documents, [features[document.id] for document in documents])
        self._labels.update(zip(map(_digest_content, documents), labels, strict=True))


def _digest_content(document: Document) -> str:
    """Digest all that features and labels depend on. Ids are not unique across corpora."""
    spans = [(event.start, event.end) for event in document.events or []]
    return digest_values(document.text, document.headline, document.date, document.sentences, spans)
