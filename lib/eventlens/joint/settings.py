"""The parameters of joint training. This module does not import torch."""

from pydantic import Field

from eventlens.inference.bundle import PRETRAINED
from eventlens.training.settings import TrainingSettings


class JointSettings(TrainingSettings):
    """How to train the joint model, and from which weights."""

    model: str = PRETRAINED  # or a bundle directory, or an encoder's hub name or directory
    window_size: int = Field(384, ge=16)  # tokens; a trained joint model keeps its own
    frozen_layers: int = Field(0, ge=0)  # the lowest layers; word embeddings are always frozen
    layer_decay: float = Field(0.9, gt=0, le=1)  # a layer's rate over that of the layer above
    head_scale: float = Field(5.0, gt=0)  # the heads' rate over `learning_rate`
    batch_size: int = Field(2, ge=1)
    seed: int = 13
