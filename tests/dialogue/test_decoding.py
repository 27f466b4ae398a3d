import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.generation_baseline import generate_baseline
from eventlens.dialogue import generator as generator_module
from eventlens.dialogue import llama
from eventlens.dialogue.decoding import Transcripts
from eventlens.dialogue.formats import load_model


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("llama", {}),
        ("llama", {"block_ngram": 0}),
        ("llama", {"format": "dialogpt", "block_ngram": 2}),
        ("qwen2", {}),
        ("gpt2", {}),
        ("lfm2", {}),
        ("gemma2", {}),
        ("bert", {}),
    ],
)
def test_replies_match_transformers(make_generator, sentences, architecture, options):
    generator = make_generator(architecture, **options)
    model = load_model(generator.model, generator.layout)
    expected = [generate_baseline([model], generator, [sentence])[0] for sentence in sentences]
    assert generator.generate_ids(sentences) == expected


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "lfm2"])
def test_fixture_replies_have_different_lengths(make_generator, sentences, architecture):
    dialogues = make_generator(architecture).generate_ids(sentences)
    assert len({len(reply) for replies in dialogues for reply in replies}) > 1


@pytest.mark.parametrize(
    ("architecture", "is_llama"), [("llama", True), ("qwen2", True), ("gpt2", False)]
)
def test_backend_is_selected_by_architecture(make_generator, architecture, is_llama):
    assert isinstance(make_generator(architecture).backend, llama.LlamaBackend) == is_llama


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "cdial"])
def test_replies_are_independent_of_the_batch(make_generator, sentences, architecture):
    generator = make_generator(architecture)
    expected = {sentence: generator.generate([sentence])[sentence] for sentence in sentences}
    assert generator.generate(sentences) == expected


@pytest.mark.parametrize("architecture", ["gpt2", "bert"])
def test_reference_backend_prefills_once_per_turn(make_generator, sentences, architecture):
    generator, lengths = make_generator(architecture), []
    embeddings = generator.backend._model.get_input_embeddings()
    with embeddings.register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].shape[1])):
        generator.generate(sentences)
    assert sum(length > 1 for length in lengths) == 3 < len(lengths)


def test_batch_and_prefill_sizes_do_not_change_replies(make_generator, sentences, monkeypatch):
    expected = make_generator("llama").generate(sentences)
    monkeypatch.setitem(llama._PREFILL_TOKENS, "cpu", 20)
    monkeypatch.setitem(generator_module._BATCH_TOKENS, "cpu", 300)
    assert make_generator("llama").generate(sentences) == expected


def test_batch_is_split_on_out_of_memory(make_generator, sentences, monkeypatch):
    generator, generate_turns, sizes = make_generator("llama"), generator_module.generate_turns, []
    expected = generator.generate(sentences)

    def generate_with_memory_limit(*arguments):
        sizes.append(len(arguments[-1]))
        if sizes[-1] > 3:
            raise torch.OutOfMemoryError
        return generate_turns(*arguments)

    monkeypatch.setattr(generator_module, "generate_turns", generate_with_memory_limit)
    assert generator.generate(sentences) == expected
    assert sizes == [6, 3, 3]


def test_bf16_first_tokens_mostly_match_fp32(make_generator, sentences):
    fp32, bf16 = (
        make_generator("llama", precision=precision).generate_ids(sentences, turns=1)
        for precision in ("fp32", "bf16")
    )
    assert sum(a[0][:1] == b[0][:1] for a, b in zip(fp32, bf16, strict=True)) >= 4


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=12), min_size=1, max_size=4),
    st.integers(1, 4),
)
def test_banned_tokens_are_exactly_those_that_repeat_an_ngram(rows, size):
    transcripts = Transcripts(rows, prefix_length=0, token_budget=1, device=torch.device("cpu"))
    indices, tokens = transcripts.find_banned_tokens(transcripts.rows, size)
    expected = {
        (index, token)
        for index, row in enumerate(rows)
        for token in range(3)
        if any(
            row[start : start + size] == [*row, token][-size:]
            for start in range(len(row) - size + 1)
        )
    }
    assert set(zip(indices.tolist(), tokens.tolist(), strict=True)) == expected
