"""A joint model's directory layout, label sets and decoding thresholds."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel
from tokenizers import Tokenizer

from eventlens.documents import Factuality, Ground
from eventlens.runtime.files import read_json, read_versioned, write_json

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
LEXICON_FILE = "frames.json"
ENCODER_FILE = "encoder.onnx"
HEADS_FILE = "heads.onnx"

type Layer = Literal[
    "trigger",
    "type",
    "ground",
    "factuality",
    "argument",
    "frame",
    "time",
    "coreference",
    "subevent",
    "temporal",
]
LAYERS: tuple[Layer, ...] = get_args(Layer.__value__)
GROUNDS: tuple[Ground, ...] = get_args(Ground)
FACTUALITIES: tuple[Factuality, ...] = get_args(Factuality)

type FrameLexicon = dict[str, list[int]]  # lower-case trigger -> indices into `JointConfig.frames`


class Thresholds(BaseModel):
    """The minimum probability of each kind of prediction. Training tunes them on dev."""

    trigger: float = 0.5
    argument: float = 0.5
    nonfactual: float = 0.5
    date: float = 0.5
    coreference: float = 0.5
    subevent: float = 0.5


class JointConfig(BaseModel):
    """The contents of config.json: all that inference and fine-tuning need besides the weights."""

    format: int = 2
    encoder: dict[str, Any]  # the transformers configuration
    cls_token_id: int
    sep_token_id: int
    window_size: int  # tokens in one encoder pass
    layers: list[Layer] = []  # the heads that were trained
    types: list[str] = []
    roles: list[str] = []
    frames: list[str] = []
    temporal_labels: list[str] = []
    thresholds: Thresholds = Thresholds()


@dataclass(frozen=True)
class ModelAssets:
    """The files of a model directory other than its weights."""

    config: JointConfig
    tokenizer: Tokenizer
    lexicon: FrameLexicon

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the assets of the model in `directory`."""
        config = read_versioned(directory / CONFIG_FILE, JointConfig)
        tokenizer = Tokenizer.from_buffer((directory / TOKENIZER_FILE).read_bytes())
        tokenizer.encode_special_tokens = True  # "[SEP]" in an article is text
        return cls(config, tokenizer, read_json(directory / LEXICON_FILE))

    def save(self, directory: Path) -> None:
        """Write the assets into `directory`."""
        write_json(directory / CONFIG_FILE, self.config.model_dump())
        (directory / TOKENIZER_FILE).write_bytes(self.tokenizer.to_str().encode())
        lexicon = json.dumps(self.lexicon, separators=(",", ":"), sort_keys=True)
        (directory / LEXICON_FILE).write_bytes(lexicon.encode())
