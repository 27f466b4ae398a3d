"""Tiny models of the real architectures, made on the spot with random weights."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "intermediate_size": 64}


def make_bert(directory):
    from benchmarks import random_models  # late, so that torch sees conftest's thread count

    return random_models.make_bert(
        directory, **SIZES, num_attention_heads=2, max_position_embeddings=128
    )


def make_chat_model(directory):
    from benchmarks import random_models

    return random_models.make_chat_model(
        directory,
        vocab_size=1000,
        **SIZES,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=512,
        initializer_range=0.2,
    )
