"""Settings and stored records of generation and role training. Does not import torch."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from eventlens.documents import Language
from eventlens.runtime.errors import InputError
from eventlens.runtime.settings import Precision, Settings
from eventlens.training.settings import TrainingSettings

Format = Literal["auto", "chat", "dialogpt", "cdial", "narrative"]

GENERATOR_FORMAT = 1
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHINESE_ROLE_MODEL = "google-bert/bert-base-chinese"
NARRATIVE_MODEL = "openai-community/gpt2"

PROMPTS: dict[Language, tuple[str, ...]] = {
    "en": (
        "",
        "What happened?",
        "What happened in the previous sentence?",
        "What event does the previous sentence describe?",
        "Describe the event in the previous sentence.",
    ),
    "zh": (
        "",
        "发生了什么?",
        "这句话中发生了什么?",
        "这句话描述了什么事件?",
        "描述这句话中的事件。",
    ),
}


def _validate_prompt(prompt: Any) -> Any:
    is_numbered = type(prompt) is int and 0 <= prompt <= 4
    is_sentence = isinstance(prompt, str) and any(map(str.isalpha, prompt))
    if not (is_numbered or is_sentence):
        raise ValueError(f"use 0 (no prompt), 1 to 4, or a sentence of your own (got {prompt!r}).")
    return prompt


Prompt = Annotated[int | str, BeforeValidator(_validate_prompt)]


class GeneratorSettings(Settings):
    """The `generator` section of params.yaml."""

    model: str = "auto"
    format: Format = "auto"
    turns: int = Field(2, ge=1, le=5)
    reply_tokens: int = Field(24, ge=1)
    sentence_tokens: int = Field(256, ge=1)  # a longer sentence is truncated for the generator
    block_ngram: int = Field(3, ge=0)  # no n-gram of this size repeats; 0 disables the check
    precision: Precision = "auto"


class RoleSettings(TrainingSettings):
    """The `roles` section of params.yaml."""

    count: int = Field(2, ge=1)
    method: Literal["lora", "full"] = "lora"
    lora_rank: int = Field(16, ge=1)
    lora_layers: int = Field(10, ge=1)  # the number of top layers that get adapters
    canned_repeats: int = Field(10, ge=2)
    replies: int = Field(5, ge=1)
    max_excerpts: int | None = Field(200, ge=2)
    max_per_conversation: int | None = Field(1, ge=1)
    max_tokens: int = Field(160, ge=8)
    held_out: float = Field(0.1, gt=0, lt=1)
    epochs: int = Field(1, ge=1)
    batch_size: int = Field(4, ge=1)
    learning_rate: float = Field(1e-3, gt=0)
    seed: int = 0


class GeneratorConfig(BaseModel):
    """The schema of generator.json."""

    version: int = GENERATOR_FORMAT
    settings: GeneratorSettings  # with `model` and `format` resolved
    language: Language
    prompt: str
    roles: list[str]  # in reply order


class RolesConfig(BaseModel):
    """The schema of roles.json: the trained roles, and the base model that their weights modify."""

    roles: list[str] = []  # in reply order
    requested_model: str = ""  # as named in the settings
    pinned_model: str = ""
    model_digest: str = ""


def get_prompt_text(prompt: Prompt, language: Language) -> str:
    """Return the text of `prompt`, which is a sentence or an index in `PROMPTS[language]`."""
    return PROMPTS[language][prompt] if isinstance(prompt, int) else prompt.strip()


def get_base_model(settings: GeneratorSettings, language: Language, with_roles: bool) -> str:
    """Return the name of the pretrained generator, resolving "auto".

    Args:
        settings: Its `model` and `format` are used.
        language: The corpus's language.
        with_roles: Whether role models are trained from this model.
    """
    if settings.model != "auto":
        return settings.model
    if settings.format == "narrative":
        if language == "zh":
            raise InputError(
                "The narrative control has no default model for Chinese. "
                "Set generator.model to a Chinese GPT-2."
            )
        return NARRATIVE_MODEL
    # BERT generates useful text only after role training has fine-tuned it as a decoder.
    return CHINESE_ROLE_MODEL if language == "zh" and with_roles else CHAT_MODEL
