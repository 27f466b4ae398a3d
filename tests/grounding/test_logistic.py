import json
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from eventlens.documents import Document, Span
from eventlens.evaluation.grounding import score_task
from eventlens.features.java.model import DiscourseTree
from eventlens.features.model import DocumentFeatures, EventDate, EventSyntax
from eventlens.grounding.classifier import PAPER_GROUPS, build_feature_matrix, load_classifier
from eventlens.grounding.settings import LogisticSettings
from eventlens.grounding.training import predict_by_position, predict_most_frequent, train_logistic
from eventlens.runtime.errors import EventlensError, InputError
from eventlens.runtime.files import read_json
from eventlens.storage import read_splits
from tests.grounding.factories import make_article
from tests.tiny import ROOT

SIGNS = {"BPast": -1, "BFut": 1}
SETTINGS = LogisticSettings(c=10, folds=3)


def make_features(document):
    """Only the date sign identifies BPast and BFut, and only the vector identifies Other."""
    events = document.events
    return DocumentFeatures(
        syntax=[EventSyntax(0, 0.0, 0, "x", signals=["after"]) for _ in events],
        vectors=np.array([[event.ground == "Other"] for event in events], np.float32),
        frames=[None] * len(events),
        dates=[EventDate(sign=SIGNS.get(event.ground, 0)) for event in events],
        discourse=DiscourseTree(units=[Span(start=0, end=len(document.text))]),
    )


def list_grounds(documents):
    return [[event.ground for event in document.events] for document in documents]


@pytest.fixture(scope="module")
def splits():
    rng = random.Random(0)
    words = [("x", ground) for ground in ("Foreground", "BPast", "BFut", "Other")]
    labeled = [make_article(f"a{number}", rng.sample(words, 4)) for number in range(15)]
    train = [make_article("unlabeled", [("x", None)]), make_article("empty", []), *labeled[:9]]
    return {"train": train, "dev": labeled[9:12], "test": labeled[12:]}


@pytest.fixture(scope="module")
def features(splits):
    return {doc.id: make_features(doc) for documents in splits.values() for doc in documents}


@pytest.fixture(scope="module")
def output_directory(splits, features, tmp_path_factory):
    directory = tmp_path_factory.mktemp("ground") / "logistic"
    train_logistic(splits, features, SETTINGS).save(directory)
    return directory


def test_both_tasks_are_scored_under_both_protocols(output_directory):
    metrics = read_json(output_directory / "figures.json")
    for protocol in ("dev", "test", "cross_validation"):
        scores = metrics[protocol]
        assert scores["fine"]["micro_f1"] == scores["coarse"]["macro_f1"] == 100
        assert metrics["baselines"]["most_frequent"]["coarse"][protocol]["micro_f1"] == 50
    assert metrics["test"]["coarse"]["confusion"]["Background"]["Background"] == 6


def test_ablation_identifies_the_informative_groups(output_directory):
    ablation = read_json(output_directory / "figures.json")["ablation"]
    informative = {group for group in ablation if ablation[group]["fine"]["vs_all"]["high"] < 0}
    assert informative == {"semantic", "time"}


def test_feature_matrix_has_every_group(splits, features):
    matrix = build_feature_matrix(splits["dev"], [features[doc.id] for doc in splits["dev"]])
    assert {name.partition(":")[0] for name in matrix.names} == set(PAPER_GROUPS)


def test_every_event_gets_a_prediction(output_directory, splits):
    predicted = read_splits(output_directory / "predictions.parquet")["train"]
    assert list_grounds(predicted) == [["Foreground"], [], *list_grounds(splits["train"][2:])]


def test_training_documents_get_out_of_fold_predictions(splits, features):
    outlier = make_article("outlier", [("x", "BPastPres")] * 4)
    outlier_features = replace(make_features(outlier), frames=["Unique"] * 4)
    splits = splits | {"train": [outlier, *splits["train"]]}
    result = train_logistic(splits, features | {"outlier": outlier_features}, SETTINGS)
    assert result.classifier.label([outlier], [outlier_features]) == list_grounds([outlier])
    assert "BPastPres" not in list_grounds(result.predictions["train"])[0]


def test_stored_classifier_reproduces_the_stored_predictions(output_directory, splits, features):
    classifier = load_classifier(output_directory / "classifier")
    labels = classifier.label(splits["test"], [features[doc.id] for doc in splits["test"]])
    assert labels == list_grounds(read_splits(output_directory / "predictions.parquet")["test"])
    assert classifier.label([Document(text="")], [DocumentFeatures()]) == [[]]


def test_loading_imports_no_training_library(output_directory):
    script = (
        "import sys, pathlib; from eventlens.grounding.classifier import load_classifier;"
        "load_classifier(pathlib.Path(sys.argv[1]));"
        "assert not {'torch', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, output_directory / "classifier"]
    subprocess.run(command, cwd=ROOT / "lib", check=True)


def test_missing_feature_group_raises_input_error(output_directory, splits, features):
    document = splits["dev"][0]
    incomplete = replace(features[document.id], discourse=None)
    with pytest.raises(InputError, match=f"'{document.id}' has no discourse features"):
        load_classifier(output_directory / "classifier").label([document], [incomplete])


def test_split_without_labels_is_rejected(splits, features):
    with pytest.raises(EventlensError, match="dev split"):
        train_logistic(splits | {"dev": []}, features, SETTINGS)


def test_newer_format_is_rejected(tmp_path):
    (tmp_path / "classifier.json").write_text(json.dumps({"format": 2, "kind": "new"}))
    with pytest.raises(EventlensError, match="Upgrade"):
        load_classifier(tmp_path)


def test_rare_classes_are_merged_and_unlabeled_events_are_not_scored():
    document = make_article("", [("x", "BAll"), ("x", "BPresFut"), ("x", "BPast"), ("x", None)])
    labels = [["BPres", "BPres", "BFut", "Other"]]
    assert score_task([document], labels, "fine")["micro_f1"] == 66.67
    assert score_task([document], labels, "coarse")["micro_f1"] == 100


def test_baselines_use_the_training_documents():
    train = [make_article("", [("x", "Foreground"), ("x", "BPast"), ("x", "BPast")])]
    test = [make_article("", [("x", "Other")] * 4)]
    assert predict_most_frequent(train, test, "coarse") == [["Background"] * 4]
    assert predict_by_position(train, test, "fine") == [["Foreground", "BPast", "BPast", "BPast"]]
