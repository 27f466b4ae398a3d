"""Settings of the `relations` stages."""

from typing import Any, Literal

from pydantic import Field, model_validator

from eventlens.documents import LinkKind
from eventlens.features.settings import Group
from eventlens.runtime.settings import Settings


class RelationSettings(Settings):
    """The `relations` section of params.yaml."""

    scorer: Literal["paper"] = "paper"
    reach: int = Field(128, ge=1)  # maximum distance between a pair's events, in events
    folds: int = Field(5, ge=3)

    @model_validator(mode="before")
    @classmethod
    def _reject_network_settings(cls, values: Any) -> Any:
        if isinstance(values, dict) and (
            values.get("scorer") == "network" or values.keys() & {"network", "groups", "seed"}
        ):
            raise ValueError(
                "the network scorer can no longer be trained. Set relations.scorer to paper and "
                "delete relations.network, relations.groups and relations.seed. To train a neural "
                "link model, use the train_joint stage (docs/model.md)."
            )
        return values

    def get_groups(self, kind: LinkKind) -> frozenset[Group]:
        """Return the feature groups that the scorer of `kind` reads."""
        if kind == "temporal":
            return frozenset({"syntax", "embeddings"})
        return frozenset({"syntax", "embeddings", "frames", "discourse"})
