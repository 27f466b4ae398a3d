import numpy as np
import pytest

from eventlens.evaluation.grounding import FINE_LABELS
from eventlens.features.settings import FeatureSettings
from eventlens.features.tables import write_features
from eventlens.grounding.settings import LogisticSettings
from eventlens.grounding.training import train_logistic
from eventlens.relations.inputs import CorpusFeaturizer, FeaturizedCorpus
from eventlens.runtime.errors import InputError
from tests.relations.factories import make_article, make_corpus, make_features

GROUPS = {"syntax", "embeddings"}


@pytest.fixture(scope="module")
def news():
    splits = make_corpus(2, 1, 1).splits
    return FeaturizedCorpus(
        splits, {doc.id: make_features(doc, 32) for docs in splits.values() for doc in docs}
    )


@pytest.fixture(scope="module")
def featurizer(news, tiny_bert, tmp_path_factory):
    directory = tmp_path_factory.mktemp("news")
    write_features(directory, news.documents, list(news.features.values()))
    result = train_logistic(news.splits, news.features, LogisticSettings(folds=2))
    result.classifier.save(directory / "classifier")
    settings = FeatureSettings(embedding_model=tiny_bert, workers=1)
    return CorpusFeaturizer(news.splits, directory, directory / "classifier", settings)


def test_news_document_gets_its_held_out_labels_and_stored_features(news, featurizer):
    original = news.documents[0]
    copy = make_article("copy", original.text.split(), ["BFut"] * 7, original.links)
    corpus = featurizer.featurize({"train": [copy]}, GROUPS)
    assert corpus.documents == [original.model_copy(update={"id": "copy"})]
    assert np.array_equal(corpus.features["copy"].vectors, news.features[original.id].vectors)


def test_other_document_is_extracted_and_labeled_despite_a_shared_id(news, featurizer, tmp_path):
    splits = {"train": [make_article("s0", ["Ferries", "sank"]), news.documents[1]]}
    featurizer.featurize(splits, GROUPS).save(tmp_path)
    corpus = FeaturizedCorpus.load(tmp_path, GROUPS)
    assert featurizer.count_origins(splits) == {"in_news": 1, "others": 1}
    assert [event.lemma for event in corpus.features["s0"].syntax] == ["ferry", "sink"]
    assert corpus.features["s0"].vectors.shape == (2, 32)
    assert all(event.ground in FINE_LABELS for event in corpus.documents[0].events)
    assert not (tmp_path / "discourse").exists()


def test_news_text_with_different_events_is_rejected(news, featurizer):
    original = news.documents[0]
    with pytest.raises(InputError, match="no held-out foreground labels"):
        featurizer.featurize({"train": [original.with_events(original.events[:2])]}, GROUPS)
