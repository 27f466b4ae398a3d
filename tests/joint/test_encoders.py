"""Encoders other than BERT export too, and a teacher's labels fit a student's tokenizer."""

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from eventlens.documents import Document
from eventlens.inference.bundle import JOINT, PRETRAINED_DIRECTORY
from eventlens.inference.encoding import encode_document
from eventlens.inference.model import JointModel
from eventlens.joint.checkpoints import create_checkpoint, load_checkpoint
from eventlens.joint.distillation import add_teacher_targets
from eventlens.joint.export import TorchBackend
from eventlens.joint.training import encode_documents, export_model
from eventlens.text.sentences import ensure_sentences
from tests.tiny import SIZES

TEXT = "Police arrested two men in Norrby on Monday. The men had robbed a bank."


@pytest.mark.parametrize("model_type", ["roberta", "modernbert"])
def test_exported_encoder_agrees_with_torch(model_type, tiny_bert, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_bert)
    config = AutoConfig.for_model(
        model_type, vocab_size=len(tokenizer), num_attention_heads=2, pad_token_id=0, **SIZES
    )
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(tmp_path / "encoder")
    tokenizer.save_pretrained(tmp_path / "encoder")
    checkpoint = create_checkpoint(str(tmp_path / "encoder"), 256, frames={})
    exported = export_model(checkpoint, [], tmp_path / "model")
    reloaded = load_checkpoint(tmp_path / "model")
    document = ensure_sentences(Document(text=" ".join([TEXT] * 9)))
    actual = exported.run_encoder(document)
    expected = JointModel(reloaded.assets, TorchBackend(reloaded.network)).run_encoder(document)
    np.testing.assert_allclose(actual.words, expected.words, atol=1e-3)


def test_teacher_labels_raw_text_for_a_student_with_another_tokenizer(tiny_bert):
    teacher = load_checkpoint(PRETRAINED_DIRECTORY / JOINT)
    examples = encode_documents([Document(text=TEXT)], teacher.assets)
    (example,) = add_teacher_targets(examples, [teacher.network] * 2, teacher.assets)
    assert [event.text for event in example.document.events] == ["arrested", "robbed"]
    types = example.targets["type"][example.nodes.event_rows].argmax(1)
    assert [teacher.assets.config.types[index] for index in types] == ["Arrest", "Crime"]
    assert not example.targets["type"][example.nodes.time_rows].any()
    student = create_checkpoint(tiny_bert, 16, frames={}).assets
    encoding = encode_document(example.document, student.tokenizer, student.config)
    assert encoding.word_starts.tolist() == example.encoding.word_starts.tolist()
