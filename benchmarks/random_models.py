"""Models of the real architectures with random weights, and tokenizers made from the sample."""

import re
from collections import Counter
from pathlib import Path
from string import ascii_lowercase, digits, punctuation
from typing import Any

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    BertConfig,
    BertModel,
    BertTokenizer,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)

SAMPLE = Path(__file__).parents[1] / "data/sample/train.marked"
CHAT_TEMPLATE = (
    "<|im_start|>system\nBe brief.<|im_end|>\n"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def make_bert(directory: Path, **sizes: Any) -> str:
    """BERT-base, but for its vocabulary and the `sizes` that are given."""
    letters = [*ascii_lowercase, *digits]
    words = Counter(re.findall("[a-z]{2,}", SAMPLE.read_text(encoding="utf-8").lower()))
    vocabulary = [
        *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
        *letters,
        *(f"##{letter}" for letter in letters),
        *punctuation,
        *dict.fromkeys("这句话描述了什么事件发生上一的菜里有头吃坏肚子很好不新鲜，。？！"),
        *(word for word, _ in words.most_common(3000)),
    ]
    tokenizer = BertTokenizer(vocab={token: index for index, token in enumerate(vocabulary)})
    torch.manual_seed(0)
    BertModel(BertConfig(**{"vocab_size": len(vocabulary)} | sizes)).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


def make_chat_model(directory: Path, vocab_size: int, **sizes: Any) -> str:
    pieces = ByteLevelBPETokenizer()
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    text = SAMPLE.read_text(encoding="utf-8")
    pieces.train_from_iterator([text], vocab_size, show_progress=False, special_tokens=special)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, eos_token="<|im_end|>", pad_token="<|im_end|>"
    )
    tokenizer.chat_template = CHAT_TEMPLATE
    config = LlamaConfig(
        vocab_size=vocab_size, bos_token_id=1, eos_token_id=2, pad_token_id=2, **sizes
    )
    torch.manual_seed(0)
    LlamaForCausalLM(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)
