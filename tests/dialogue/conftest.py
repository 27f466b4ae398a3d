"""Tiny random models of each architecture, whose replies have different lengths."""

from functools import cache

import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM, AutoTokenizer, BertTokenizer

from eventlens.dialogue.generator import Generator
from eventlens.dialogue.settings import GeneratorSettings
from tests.training.conftest import mock_hub  # noqa: F401

GPT = {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 128}
LLAMA = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}
CONFIGS = {
    "llama": lambda **options: transformers.LlamaConfig(
        **LLAMA, tie_word_embeddings=True, **options
    ),
    "qwen2": lambda **options: transformers.Qwen2Config(**LLAMA, **options),
    "lfm2": lambda **options: transformers.Lfm2Config(
        **LLAMA, layer_types=["conv", "full_attention", "conv"], **options
    ),
    "gemma2": lambda **options: transformers.Gemma2Config(
        **LLAMA, head_dim=8, sliding_window=8, **options
    ),
    "gpt2": lambda **options: transformers.GPT2Config(**GPT, **options),
    "cdial2": lambda **options: transformers.GPT2Config(**GPT, **options),
    "cdial": lambda **options: transformers.OpenAIGPTConfig(**GPT, **options),
}


@pytest.fixture(scope="session")
def make_model(tmp_path_factory, tiny_chat_model, tiny_bert):
    @cache
    def make(architecture):
        if architecture == "bert":
            return tiny_bert
        tokenizer = AutoTokenizer.from_pretrained(tiny_chat_model)
        if architecture == "gpt2":
            tokenizer.chat_template = None
        if architecture.startswith("cdial"):
            words = AutoTokenizer.from_pretrained(tiny_bert).get_vocab()
            speakers = {"[speaker1]": len(words), "[speaker2]": len(words) + 1}
            tokenizer = BertTokenizer(vocab=words | speakers)
        torch.manual_seed(0)
        config = CONFIGS[architecture](vocab_size=len(tokenizer), initializer_range=0.2)
        model = AutoModelForCausalLM.from_config(config)
        with torch.no_grad():
            for weight in model.parameters():
                if weight.ndim == 1:  # the initial ones and zeros would mask bugs
                    weight += 0.2 * torch.randn_like(weight)
            model.get_output_embeddings().weight[tokenizer.all_special_ids] *= 3
        directory = tmp_path_factory.mktemp(architecture)
        model.save_pretrained(directory)
        tokenizer.save_pretrained(directory)
        return str(directory)

    return make


@pytest.fixture(scope="session")
def make_generator(tmp_path_factory, make_model):
    @cache
    def make(architecture, prompt=1, language="en", roles=None, **options):
        settings = GeneratorSettings(
            **{
                "model": make_model(architecture),
                "turns": 3,
                "reply_tokens": 8,
                "precision": "fp32",
            }
            | options
        )
        directory = tmp_path_factory.mktemp("created") / "generator"
        return Generator.create(directory, settings, prompt, language, roles)

    return make


@pytest.fixture(scope="session")
def sentences():
    return [
        "A ferry sank on Monday.",
        "Police arrested three men after the council voted to close the old harbour for good.",
        "No.",
        "The mayor resigned, and the mayor resigned again.",
        "Crews rescued most of them.",
        "Prices rose by 4% in March, the bank said.",
    ]
