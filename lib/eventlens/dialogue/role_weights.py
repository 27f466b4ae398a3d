"""Stored role weights: LoRA factors, or all weights after full fine-tuning."""

from functools import partial
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from eventlens.runtime.files import read_weights

ROLES_CONFIG_FILE = "roles.json"
LORA_SCALE = 2  # alpha divided by rank
_LORA_A, _LORA_B = ".lora_A.default.weight", ".lora_B.default.weight"


def get_role_path(directory: Path, index: int) -> Path:
    """Return the path in `directory` of the weights of the role with the 0-based `index`."""
    return directory / f"role-{index}.safetensors"


def save_role(path: Path, weights: dict[str, Tensor]) -> None:
    """Write a role's trained `weights` to `path`."""
    save_file({name: weight.contiguous() for name, weight in weights.items()}, path)


def load_role(path: Path, model: Any) -> dict[str, Tensor]:
    """Return the weights of `model` that the role at `path` replaces, with adapters merged."""
    stored = read_weights(path, partial(load_file, device=str(model.device)))
    adapted = [name.removesuffix(_LORA_A) for name in stored if name.endswith(_LORA_A)]
    if adapted:
        return {f"{name}.weight": _merge_adapter(model, name, stored) for name in adapted}
    # Tied weights are stored once, under their first name.
    first_names = {weight: name for name, weight in model.named_parameters()}
    weights = model.named_parameters(remove_duplicate=False)
    return {name: stored[first_names[weight]] for name, weight in weights}


def _merge_adapter(model: Any, name: str, factors: dict[str, Tensor]) -> Tensor:
    layer = model.get_submodule(name)
    delta = LORA_SCALE * factors[name + _LORA_B] @ factors[name + _LORA_A]
    merged: Tensor = layer.weight.detach() + (delta.T if isinstance(layer, Conv1D) else delta)
    return merged
