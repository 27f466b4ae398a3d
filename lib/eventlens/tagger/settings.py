"""The tagger's settings and stored records. This module does not import torch."""

from typing import Literal

from pydantic import BaseModel, Field

from eventlens.documents import Language
from eventlens.training.settings import TrainingSettings

DialogueAttention = Literal["token", "utterance", "hybrid"]
Attention = Literal["plain", DialogueAttention]
Decoding = Literal["spans", "argmax"]

TAGGER_FORMAT = 1
DEFAULT_ENCODERS: dict[Language, str] = {
    "en": "sentence-transformers/all-MiniLM-L6-v2",
    "zh": "google-bert/bert-base-chinese",
}


class TaggerSettings(TrainingSettings):
    """The `tagger` and `filter` sections of params.yaml."""

    encoder: str = Field("auto", min_length=1)
    layers: int = Field(0, ge=0)  # the number of lower encoder layers to keep; 0 keeps all
    max_length: int = Field(256, ge=16)
    dropout: float = Field(0.3, ge=0, lt=1)
    head_scale: float = Field(10.0, gt=0)
    learning_rate: float = Field(3e-4, gt=0)
    layer_decay: float = Field(0.8, gt=0, le=1)
    scaled_attention: bool = False
    decoding: Decoding = "spans"

    def get_encoder(self, language: Language) -> str:
        """Return the encoder's name, resolving "auto" to the default for `language`."""
        return DEFAULT_ENCODERS[language] if self.encoder == "auto" else self.encoder


class TaggerConfig(BaseModel):
    """The schema of tagger.json."""

    format: int = TAGGER_FORMAT
    encoder: str = ""  # the pretrained model that was fine-tuned
    attention: Attention
    utterances: int
    types: list[str]
    language: Language
    max_length: int
    scaled_attention: bool
    decoding: Decoding
    threshold: float = Field(0.5, gt=0)
    split_subwords: bool = False  # whether subwords that span several words are split


class TaggerRun(BaseModel):
    """The schema of run.json, which describes the seed that scored best on dev."""

    seed: int
    encoder: str
    attention_weights: dict[str, float] | None = None
