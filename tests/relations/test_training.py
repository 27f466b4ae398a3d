from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from eventlens.documents import LINK_KINDS, Link
from eventlens.features.java.model import DiscourseTree
from eventlens.features.model import Argument
from eventlens.linear.model import FeatureMatrix
from eventlens.links.pairs import NONE, Pairs
from eventlens.relations.inputs import FeaturizedCorpus
from eventlens.relations.linker import LinkModel
from eventlens.relations.mentions import Mentions
from eventlens.relations.paper_scorer import PairFeaturizer, PaperScorer
from eventlens.relations.settings import RelationSettings
from eventlens.relations.training import predict_from_chains, score_chain_baseline, train_links
from eventlens.relations.validation import make_example, validate_in_folds
from eventlens.runtime.errors import InputError
from tests.relations.factories import SETTINGS, make_article, make_corpus, make_features, make_story


def test_pair_features_are_those_of_the_paper():
    document = make_article("a", ["evacuated", "said", "evacuation"], ["BAll", None, "BPast"])
    features = make_features(document)
    syntax = [replace(e, arguments=[Argument("object", "town", "a town")]) for e in features.syntax]
    syntax[2] = replace(syntax[2], governor=0, signals=["after"])
    units = [{"start": 0, "end": 14}, {"start": 15, "end": 25}]
    features = replace(
        features,
        syntax=syntax,
        vectors=np.array([[3, 4], [0, 1], [2, 0]], np.float32),
        frames=["Emptying", None, "Emptying"],
        discourse=DiscourseTree(units=units, labels=["Elaboration[N][S]"], depths=[0]),
    )
    featurizer = PairFeaturizer(Mentions(document, features), "subevent")
    matrix = featurizer.build_matrix(Pairs.of([(0, 2)]))
    shared = ("pos=X", "tense=none", "aspect=none", "frame=Emptying")
    assert set(matrix.names) == {
        *(f"{prefix}.{name}" for prefix in "12" for name in shared),
        *("1.ground=BPres", "2.ground=BPast", "2.signal=after", "rst=Elaboration"),
    }
    # Cosine, same frame, subjects, objects, arguments, same lemma, governs, is governed.
    np.testing.assert_allclose(matrix.dense, [[0.6, 1, 0, 1, 1, 0, 2, 0]], atol=1e-5)


@pytest.mark.parametrize("kind", LINK_KINDS)
def test_scorer_beats_the_baseline(link_results, kind):
    metrics = link_results[kind].metrics
    scores = metrics["with_ground"]
    assert scores["low"] <= scores["f1"] <= scores["high"]
    assert scores["f1"] > metrics["baseline"]["f1"]


def test_informative_labels_give_a_significant_gain(link_results):
    result = link_results["temporal"]
    assert result.metrics["gain"]["low"] > 0
    assert result.config.with_ground


def test_temporal_reach_is_limited_to_the_training_distances(link_results):
    assert link_results["temporal"].config.reach == 1


def test_all_pairs_are_scored_and_coreference_has_a_conll_score(link_results):
    metrics = link_results["coreference"].metrics
    assert (metrics["pairs"], metrics["links"]) == (6 * 21, 6)
    assert (metrics["baseline"]["precision"], metrics["baseline"]["recall"]) == (50, 100)
    assert metrics["with_ground"]["conll"]["f1"] > metrics["baseline"]["conll"]["f1"]


def test_links_beyond_reach_count_as_false_negatives():
    metrics = train_links(make_corpus(), "coreference", RelationSettings(reach=1)).metrics
    assert metrics["links"] == 6
    assert metrics["without_ground"]["recall"] < 100


def test_model_is_independent_of_the_test_split(link_results):
    actual = train_links(make_corpus(test=2), "subevent", SETTINGS)
    expected = link_results["subevent"]
    assert actual.config == expected.config
    np.testing.assert_array_equal(actual.scorer.model.weights, expected.scorer.model.weights)


def test_nested_cross_validation_never_scores_a_training_document():
    stories = map(make_story, range(6))
    examples = [make_example(s, make_features(s), "coreference", SETTINGS) for s in stories]
    was_trained_on = []

    def fit_recording_scorer(train):
        class RecordingScorer(PaperScorer):
            def score_matrix(self, matrix):
                was_trained_on.append(any(matrix is example.matrix for example in train))
                return super().score_matrix(matrix)

        matrix = FeatureMatrix.concatenate([example.matrix for example in train])
        labels = [x.gold.get(pair, NONE) for x in train for pair in x.pairs.tuples()]
        return RecordingScorer.fit("coreference", matrix, labels, with_ground=False)

    result = validate_in_folds(fit_recording_scorer, examples, [0, 1, 2] * 2)
    assert was_trained_on == [False] * 18  # each is dev data for two folds, and test data once
    assert len(result.predictions) == 6


def test_corpus_without_splits_is_cross_validated():
    metrics = train_links(make_corpus(24, 0, 0), "coreference", SETTINGS).metrics
    assert (metrics["protocol"], metrics["documents"]) == ("folds", 24)
    assert metrics["without_ground"]["f1"] > 60


def test_fewer_documents_than_folds_raise_input_error():
    with pytest.raises(InputError, match="Only 2 documents have subevent links"):
        train_links(make_corpus(2, 0, 0), "subevent", SETTINGS)


def test_documents_without_pairs_are_skipped(link_results):
    corpus, single = make_corpus(), make_article("single", ["war"], links=[])
    splits = {split: [*documents, single] for split, documents in corpus.splits.items()}
    padded = FeaturizedCorpus(splits, corpus.features | {"single": make_features(single)})
    assert train_links(padded, "temporal", SETTINGS).metrics == link_results["temporal"].metrics


@pytest.mark.parametrize("kind", LINK_KINDS)
def test_paper_scorer_round_trips(link_results, kind, tmp_path):
    result, story = link_results[kind], make_story(99)
    result.save(tmp_path)
    models = LinkModel.load(tmp_path / "model"), LinkModel(result.config, result.scorer)
    assert ("discourse" in models[0].config.groups) == (kind != "temporal")
    actual, expected = (model.score_pairs(story, make_features(story)) for model in models)
    np.testing.assert_array_equal(actual.values, expected.values)


@pytest.mark.parametrize(
    "values", [{"scorer": "network"}, {"scorer": "paper", "network": {"width": 64}, "seed": 13}]
)
def test_network_settings_are_rejected_with_the_remedy(values):
    with pytest.raises(ValidationError, match=r"Set relations\.scorer to paper.*train_joint"):
        RelationSettings(**values)


def test_chain_baseline_follows_the_paper():
    link = Link(kind="coreference", source=0, target=3, label="same")
    document = make_article("a", ["war", "say", "rain", "war"], links=[link])
    labels = predict_from_chains(document, make_features(document).syntax)
    assert labels == ["Foreground", "Other", "BPast", "Foreground"]


def test_chain_baseline_predicts_chains_if_the_corpus_has_none(link_results):
    result, news = link_results["coreference"], make_corpus()
    unlinked = [document.model_copy(update={"links": None}) for document in news.splits["test"]]
    model = LinkModel(result.config, result.scorer)
    actual = score_chain_baseline(replace(news, splits={"test": unlinked}), model)
    assert result.metrics["chain_baseline"]["chains"] == "gold"
    assert actual == result.metrics["chain_baseline"] | {"chains": "predicted"}
