"""Settings of the `classify` stage, and the schema of a stored classifier.json."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from eventlens.runtime.files import read_versioned
from eventlens.runtime.settings import Settings

CONFIG_FILE = "classifier.json"


class LogisticSettings(Settings):
    """The `classify` section of params.yaml."""

    c: float = Field(0.1, gt=0)  # inverse of the L2 regularization strength
    balanced: bool = True
    folds: int = Field(5, ge=2)


class ClassifierConfig(BaseModel):
    """The content of classifier.json."""

    format: int = 1
    kind: Literal["logistic", "neural"]
    window: int = 0  # the neural classifier's window size, in tokens


def read_config(directory: Path) -> ClassifierConfig:
    """Return the configuration of the classifier stored in `directory`."""
    return read_versioned(directory / CONFIG_FILE, ClassifierConfig)
