"""The graphs that run on a GPU, executed by the CPU provider."""

import numpy as np
import onnx
import onnxruntime
import pytest

from eventlens.documents import Document
from eventlens.inference import session
from eventlens.inference.bundle import JOINT, PRETRAINED_DIRECTORY
from eventlens.inference.config import ENCODER_FILE, HEADS_FILE
from eventlens.inference.model import JointModel
from eventlens.joint.checkpoints import load_checkpoint
from eventlens.joint.export import TorchBackend
from eventlens.text.sentences import ensure_sentences

MODEL = PRETRAINED_DIRECTORY / JOINT
DOCUMENT = ensure_sentences(
    Document(text="A bomb exploded in Norrby on Monday. The blast killed nine people, police said.")
)


@pytest.mark.parametrize("name", [ENCODER_FILE, HEADS_FILE])
def test_dequantized_graph_has_no_int8_product(name):
    graph = onnx.load_from_string(session.dequantize_graph(MODEL / name)).graph
    assert not [node for node in graph.node if "Quantize" in node.op_type]


def test_dequantized_graphs_agree_with_torch(monkeypatch):
    monkeypatch.setattr(session, "CUDA", session.CPU)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    with pytest.warns(UserWarning, match="Duplicate provider"):
        actual = JointModel.load(MODEL).predict(DOCUMENT)
    checkpoint = load_checkpoint(MODEL)
    expected = JointModel(checkpoint.assets, TorchBackend(checkpoint.network)).predict(DOCUMENT)
    assert actual.scores.events.keys() == expected.scores.events.keys()
    for name, probabilities in expected.scores.events.items():
        np.testing.assert_allclose(actual.scores.events[name], probabilities, atol=1e-3)
    np.testing.assert_allclose(actual.scores.coreference, expected.scores.coreference, atol=1e-3)
