"""The token layout of a dialogue for each model family, and loading of generator models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import PurePath
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    BertTokenizer,
    GPT2Config,
    OpenAIGPTConfig,
    PreTrainedConfig,
)

from eventlens.dialogue.settings import Format
from eventlens.runtime.errors import ModelError
from eventlens.training.hub import load_pretrained, load_weights

_SPEAKER_TOKENS = ("[speaker1]", "[speaker2]")
_PLACEHOLDER = "EVENTLENSTURN"
_CURRENT_DATE_CALL = re.compile(r"""strftime_now\(\s*['"](?P<format>.*?)['"]\s*\)""")
_TEMPLATE_DATE = datetime(2024, 7, 26)  # replaces the current date, so replies are reproducible
_CHINESE = "[\u3000-\u9fff\uff00-\uffef]"
_SPACE_BESIDE_CHINESE = re.compile(f"(?<={_CHINESE}) | (?={_CHINESE})")


@dataclass(frozen=True)
class Layout:
    """A transcript is: prefix, sentence, separator 0, reply, separator 1, reply, separator 0..."""

    format: Format
    tokenizer: Any
    context_length: int
    prefix_ids: list[int]
    separator_ids: tuple[list[int], list[int]]
    stop_ids: list[int]  # any of these ends a reply
    speaker_ids: tuple[int, ...] = ()  # tokens that are also the token type of their turn

    @property
    def eos_id(self) -> int:
        """The stop token with which role models are trained to end a reply."""
        return _find_special_token(self.tokenizer, "eos", "sep")[0]

    def get_separator(self, turn: int) -> list[int]:
        """Return the token ids that precede the reply with the 0-based index `turn`."""
        return self.separator_ids[turn % 2]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the token ids of `texts`. A literal `<|im_end|>` is encoded as ordinary text."""
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return list(self.tokenizer(list(texts), **options)["input_ids"]) if texts else []

    def decode(self, token_ids: Sequence[int]) -> str:
        """Return the text of `token_ids`, without an incomplete UTF-8 character at either end."""
        text: str = self.tokenizer.decode(token_ids).strip("\ufffd")
        if self.tokenizer.cls_token is not None:  # BERT's tokenizer puts spaces around Chinese
            text = _SPACE_BESIDE_CHINESE.sub("", text)
        return text.strip()


def load_layout(model: str, format: Format) -> Layout:
    """Load a model's tokenizer and derive its transcript layout.

    Args:
        model: A directory, a Hub name or `name@revision`.
        format: The transcript format; "auto" infers it from the model's name and chat template.

    Returns:
        The layout, with `format` resolved.
    """
    if format == "auto" and "cdial" in PurePath(model).name.lower():
        format = "cdial"
    # CDial-GPT pairs a GPT model with BERT's tokenizer, which AutoTokenizer does not detect.
    tokenizer = load_pretrained(BertTokenizer if format == "cdial" else AutoTokenizer, model)
    context_length = getattr(_load_config(model, format), "max_position_embeddings", 2048)
    if format == "auto":
        format = "chat" if tokenizer.chat_template else "dialogpt"
    added_ids = [index for index, token in tokenizer.added_tokens_decoder.items() if token.special]
    stop_ids = sorted({*tokenizer.all_special_ids, *added_ids})
    make_layout = partial(Layout, format, tokenizer, context_length)
    if format == "chat":
        prefix_ids, to_assistant, to_user = _split_chat_template(model, tokenizer)
        return make_layout(prefix_ids, (to_assistant, to_user), stop_ids)
    if format == "cdial":
        first, second = _get_speaker_ids(model, tokenizer)
        prefix_ids, stop_ids = [tokenizer.cls_token_id, first], [*stop_ids, first, second]
        return make_layout(prefix_ids, ([second], [first]), stop_ids, (first, second))
    if format == "narrative":
        return make_layout(_find_special_token(tokenizer, "cls", "bos"), ([], []), stop_ids)
    separator = _find_special_token(tokenizer, "eos", "sep")
    return make_layout(_find_special_token(tokenizer, "cls"), (separator, separator), stop_ids)


def load_model(model: str, layout: Layout) -> Any:
    """Return the causal language model named `model`, whose layout is `layout`.

    An encoder such as BERT is loaded as a left-to-right decoder.
    """
    options: dict[str, Any] = {}
    if layout.format == "cdial":
        options["config"] = _load_config(model, layout.format)
    elif None not in (layout.tokenizer.mask_token, layout.tokenizer.cls_token):
        options["is_decoder"] = True
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # for the head of an encoder saved without one
        return load_weights(AutoModelForCausalLM, model, **options)


def _load_config(model: str, format: Format) -> Any:
    if format != "cdial":
        return load_pretrained(AutoConfig, model)
    # CDial-GPT is OpenAI GPT and CDial-GPT2 is GPT-2. Older config.json files have no model_type.
    architecture = load_pretrained(PreTrainedConfig, model).model_type or PurePath(model).name
    return load_pretrained(GPT2Config if "gpt2" in architecture.lower() else OpenAIGPTConfig, model)


def _find_special_token(tokenizer: Any, *names: str) -> list[int]:
    """Return a list with the id of the first of `names` that the tokenizer defines, if any."""
    token_ids = (getattr(tokenizer, f"{name}_token_id") for name in names)
    return [token_id for token_id in token_ids if token_id is not None][:1]


def _split_chat_template(model: str, tokenizer: Any) -> list[list[int]]:
    """Return the token ids that precede the first, second and third message, with thinking off."""
    if not tokenizer.chat_template:
        raise ModelError(f"Model {model!r} has no chat template. Set generator.format to auto.")
    messages = [{"role": role, "content": _PLACEHOLDER} for role in ("user", "assistant", "user")]
    template = _CURRENT_DATE_CALL.sub(
        lambda call: repr(_TEMPLATE_DATE.strftime(call["format"])), tokenizer.get_chat_template()
    )
    options = {"chat_template": template, "tokenize": False, "enable_thinking": False}
    render = partial(tokenizer.apply_chat_template, **options)
    parts = render(messages).split(_PLACEHOLDER)[:3]
    # A template turns thinking off by adding an empty reasoning block to the generation prompt.
    generation_prompt = render(messages[:1], add_generation_prompt=True).split(_PLACEHOLDER)[1]
    if generation_prompt.startswith(parts[1]):
        parts[1] = generation_prompt
    if re.search(r"</?think>|<\|channel\|>", template) and "</think>" not in parts[1]:
        raise ModelError(
            f"The chat template of {model!r} cannot turn reasoning off, so replies would contain "
            "only reasoning. Set generator.model to an instruct model without reasoning."
        )
    return [tokenizer.encode(part, add_special_tokens=False) for part in parts]


def _get_speaker_ids(model: str, tokenizer: Any) -> list[int]:
    vocabulary = tokenizer.get_vocab()
    if not all(token in vocabulary for token in _SPEAKER_TOKENS):
        raise ModelError(
            f"Model {model!r} has no [speaker1] and [speaker2] tokens, so it is not a CDial-GPT "
            "model. Set generator.format to chat or dialogpt."
        )
    return [vocabulary[token] for token in _SPEAKER_TOKENS]
