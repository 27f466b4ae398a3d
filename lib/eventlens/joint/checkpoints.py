"""Creating, loading and relabeling a joint network together with its assets."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel, AutoTokenizer

from eventlens.inference.config import JointConfig, ModelAssets
from eventlens.joint.export import read_exported_weights
from eventlens.joint.network import JointNetwork, build_network
from eventlens.training.encoder import get_special_token_ids
from eventlens.training.hub import load_pretrained, load_weights

WEIGHTS_FILE = "weights.safetensors"  # of a checkpoint that has not been exported

# The heads that have output rows for each label of a field of `JointConfig`.
_LABELED_HEADS = {
    "event_type": "types",
    "argument": "roles",
    "no_argument": "roles",
    "temporal": "temporal_labels",
}


@dataclass(frozen=True)
class Checkpoint:
    """A trainable joint model."""

    network: JointNetwork
    assets: ModelAssets

    def save(self, directory: Path) -> None:
        """Write the assets and the weights, in fp16, into `directory`."""
        self.assets.save(directory)
        weights = {name: tensor.half().cpu() for name, tensor in self.network.state_dict().items()}
        save_file(weights, directory / WEIGHTS_FILE)


def create_checkpoint(encoder: str, window_size: int, frames: dict[str, list[str]]) -> Checkpoint:
    """Return untrained heads on a pretrained encoder, with no types, roles or trained layers.

    Args:
        encoder: A hub name, `name@revision` or directory.
        window_size: The tokens in one encoder pass, reduced to the encoder's limit if necessary.
        frames: The candidate frames of each lower-case trigger.
    """
    encoder_config = load_pretrained(AutoConfig, encoder)
    encoder_config.attention_probs_dropout_prob = 0.0  # it rules out the CPU's fused attention
    transformer = load_weights(AutoModel, encoder, config=encoder_config)
    hub_tokenizer = load_pretrained(AutoTokenizer, encoder)
    tokenizer = Tokenizer.from_str(hub_tokenizer.backend_tokenizer.to_str())
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True
    cls_token_id, sep_token_id = get_special_token_ids(hub_tokenizer)
    frame_indices = {name: i for i, name in enumerate(sorted(set().union(*frames.values())))}
    config = JointConfig(
        encoder={
            key: value for key, value in transformer.config.to_dict().items() if key[0] != "_"
        },
        cls_token_id=cls_token_id,
        sep_token_id=sep_token_id,
        # RoBERTa reserves two positions.
        window_size=min(window_size, transformer.config.max_position_embeddings - 2),
        frames=list(frame_indices),
    )
    lexicon = {key: [frame_indices[name] for name in names] for key, names in frames.items()}
    return Checkpoint(JointNetwork(transformer, config), ModelAssets(config, tokenizer, lexicon))


def load_checkpoint(directory: Path) -> Checkpoint:
    """Load a saved checkpoint, or an exported model with its weights dequantized."""
    assets = ModelAssets.load(directory)
    network = build_network(assets.config)
    path = directory / WEIGHTS_FILE
    network.load_state_dict(load_file(path) if path.exists() else read_exported_weights(directory))
    return Checkpoint(network.eval(), assets)


def relabel_checkpoint(checkpoint: Checkpoint, **fields: Any) -> Checkpoint:
    """Return a copy of `checkpoint` whose config has these `fields`, such as `types`.

    A label that `checkpoint` already has keeps its output weights, and a new one starts at random.
    """
    old_config = checkpoint.assets.config
    config = old_config.model_copy(update=fields)
    network = build_network(config)
    weights, initial = checkpoint.network.state_dict(), network.state_dict()
    for head, field in _LABELED_HEADS.items():
        old_labels, labels = getattr(old_config, field), getattr(config, field)
        for name in (f"heads.{head}.weight", f"heads.{head}.bias"):
            rows = initial[name].unflatten(0, (max(len(labels), 1), -1))
            old_rows = weights[name].unflatten(0, (max(len(old_labels), 1), -1))
            for label in set(labels) & set(old_labels):
                rows[labels.index(label)] = old_rows[old_labels.index(label)]
            weights[name] = initial[name]
    network.load_state_dict(weights)
    return Checkpoint(network, replace(checkpoint.assets, config=config))
