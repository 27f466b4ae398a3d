"""The base of every settings class."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

Precision = Literal["auto", "fp32", "bf16"]  # auto: mixed precision on CUDA, fp32 on a CPU


class Settings(BaseModel):
    """Immutable settings. An unknown name is an error that lists the accepted names."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, values: Any) -> Any:
        if isinstance(values, dict) and (unknown := values.keys() - cls.model_fields.keys()):
            names, accepted = ", ".join(sorted(map(str, unknown))), ", ".join(cls.model_fields)
            raise ValueError(f"there is no setting {names}. Accepted: {accepted}.")
        return values
