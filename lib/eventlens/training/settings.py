"""Hyperparameters shared by all training tasks."""

from pydantic import Field

from eventlens.runtime.settings import Precision, Settings


class TrainingSettings(Settings):
    """The optimizer, schedule and precision that `train_model` uses."""

    epochs: int = Field(4, ge=1)
    min_steps: int = Field(0, ge=0)  # epochs are added until training has this many steps
    batch_size: int = Field(16, ge=1)  # examples per step, summed over all devices
    learning_rate: float = Field(1.5e-4, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    warmup: float = Field(0.1, ge=0)  # below 1, a fraction of all steps; otherwise a step count
    clip: float = Field(1.0, gt=0)  # maximum gradient norm
    averaging: float = Field(0.0, ge=0, le=1)  # moving-average span, as a fraction of all steps
    precision: Precision = "auto"
