"""Settings of the feature stages."""

from typing import Literal, get_args

from pydantic import Field

from eventlens.runtime.settings import Settings

Group = Literal["syntax", "embeddings", "frames", "discourse", "dates"]
GROUPS: tuple[Group, ...] = get_args(Group)


class FeatureSettings(Settings):
    """The `features` section of params.yaml."""

    parser: str = "en_core_web_sm"  # an English spaCy pipeline, by name or directory
    embedding_model: str = "google-bert/bert-base-uncased"
    vectors: Literal["contextual", "static"] = "contextual"
    frame_model: str | None = None  # from `eventlens train-frames`; None: the shipped model
    semafor: str | None = None  # SEMAFOR's JSON output; overrides the frame model
    workers: int | None = Field(None, ge=1)  # JVMs per Java tool; None: one per core
