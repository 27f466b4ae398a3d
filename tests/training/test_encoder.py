import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel, AutoTokenizer

from eventlens.training.devices import run_with_oom_retry
from eventlens.training.encoder import Encoder

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 50}


@pytest.fixture(scope="module", params=["bert", "roberta", "mpnet", "distilbert"])
def encoder(request):
    torch.manual_seed(0)
    config = AutoConfig.for_model(request.param, intermediate_size=32, **SIZES)
    return Encoder(AutoModel.from_config(config), None).eval()


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(5, 49), min_size=1, max_size=20), min_size=1, max_size=6))
@torch.no_grad()
def test_batch_matches_transformers_on_each_sequence(encoder, sequences):
    positions = [range(0, len(ids), 2) for ids in sequences]
    expected = [encoder.model(torch.tensor([ids])).last_hidden_state[0, ::2] for ids in sequences]
    torch.testing.assert_close(encoder(sequences, positions), torch.cat(expected))


def test_training_without_dropout_matches_inference(tiny_bert):
    encoder = Encoder.load(tiny_bert)
    sequences, positions = [[2, 9, 8, 7, 3], [2, 6, 5, 3]], [[1, 2], [0]]
    expected = encoder(sequences, positions)
    for module in encoder.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    torch.testing.assert_close(encoder.train()(sequences, positions), expected)


def test_lower_layers_have_lower_learning_rates(tiny_bert):
    names = ["head.weight", "encoder.model.encoder.layer.1.x", "encoder.model.encoder.layer.0.x"]
    encoder = Encoder.load(tiny_bert)
    scales = [
        encoder.get_rate_scale(name, 0.5, 10) for name in [*names, "encoder.model.embeddings.x"]
    ]
    assert scales == [10, 1, 0.5, 0.25]


def test_batch_is_split_on_out_of_memory():
    def double(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return [2 * item for item in batch]

    assert run_with_oom_retry(double, range(7)) == [0, 2, 4, 6, 8, 10, 12]


@pytest.mark.parametrize("model_type", ["bert", "modernbert", "distilbert"])
def test_lower_layers_load_save_and_run(tiny_bert, tmp_path, model_type):
    sizes = SIZES | {"num_hidden_layers": 4, "intermediate_size": 32, "pad_token_id": 0}
    model = AutoModel.from_config(AutoConfig.for_model(model_type, **sizes))
    Encoder(model, AutoTokenizer.from_pretrained(tiny_bert)).save(tmp_path / "full")
    truncated = Encoder.load(tmp_path / "full", layers=2)
    truncated.save(tmp_path / "truncated")
    reloaded, inputs = Encoder.load(tmp_path / "truncated"), ([[2, 9, 3]], [[0, 1]])
    assert reloaded.model.config.num_hidden_layers == 2
    torch.testing.assert_close(reloaded(*inputs), truncated(*inputs))
