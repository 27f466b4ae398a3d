"""Inference with the link networks of format 1.

network_outputs.json holds the outputs of release 0.1.0. Never regenerate it to pass these tests.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from eventlens.documents import LINK_KINDS
from eventlens.features.settings import GROUPS
from eventlens.features.tables import read_features
from eventlens.links.pairs import Pairs
from eventlens.relations.linker import LinkModel
from eventlens.relations.mentions import Mentions
from eventlens.relations.network import NetworkFeaturizer
from eventlens.runtime.errors import EventlensError, ModelError
from eventlens.runtime.files import read_json
from eventlens.storage import read_documents
from tests.relations.factories import make_features
from tests.tiny import ROOT

TABLES = ROOT / "tests/fixtures/format-1/tables"
MODELS = ROOT / "tests/fixtures/format-1/bundle/links"
EXPECTED = read_json(Path(__file__).with_name("network_outputs.json"))


@pytest.fixture(scope="module")
def document():
    return read_documents(TABLES / "annotated.parquet")[0]


@pytest.fixture(scope="module")
def features(document):
    return read_features(TABLES / "features", GROUPS)[document.id]


@pytest.mark.parametrize("kind", LINK_KINDS)
def test_scores_match_the_release(document, features, kind):
    scores = LinkModel.load(MODELS / kind).score_pairs(document, features)
    np.testing.assert_allclose(scores.values, EXPECTED[kind], atol=1e-4)


def test_input_columns_of_all_groups_match_the_release(document, features):
    featurizer = NetworkFeaturizer(Mentions(document, features))
    inputs = {
        "event_inputs": featurizer.build_event_inputs(with_ground=True),
        "pair_inputs": featurizer.build_pair_inputs(Pairs.within(128, 7).both_ways()),
    }
    for name, rows in inputs.items():
        checksums = np.sin(np.arange(1, len(rows) + 1)) @ rows  # one per column
        np.testing.assert_allclose(checksums, EXPECTED[name], atol=1e-4)


def test_wrong_vector_size_raises_model_error(document):
    with pytest.raises(ModelError, match="expected 283, got 280"):
        LinkModel.load(MODELS / "subevent").score_pairs(document, make_features(document, 5))


def test_truncated_weights_are_rejected(tmp_path):
    path = shutil.copytree(MODELS / "temporal", tmp_path / "model") / "network.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(EventlensError, match=r"network\.safetensors"):
        LinkModel.load(path.parent)
