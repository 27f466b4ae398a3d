"""Exporting a joint network to ONNX in int8, and reading the weights back for fine-tuning."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from eventlens.inference.config import ENCODER_FILE, HEADS_FILE, JointConfig
from eventlens.inference.encoding import Indices, Window
from eventlens.inference.scores import HEAD_OUTPUTS, Floats
from eventlens.joint.network import JointNetwork, build_network

# On a CPU without VNNI, two products of 8-bit values can overflow a 16-bit sum. With weights of
# 7 bits they cannot, so every CPU computes the same result.
MAX_LINEAR_WEIGHT, MAX_EMBEDDING_WEIGHT = 63, 127
MIN_QUANTIZED_SIZE = 65_536  # smaller matrices, such as the output layers, stay in fp32
_FUSED_ATTENTION = "onnx_runtime"
_FULL_ATTENTION_MODELS = {"bert", "roberta", "xlm-roberta", "camembert"}


class EncoderGraph(nn.Module):
    """The encoder as inference calls it: one window in, hidden states and probabilities out."""

    def __init__(self, network: JointNetwork) -> None:
        super().__init__()
        self.encoder = network.encoder

    def forward(self, token_ids: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor]:
        """Return [tokens, hidden] states and [tokens, 3] trigger probabilities."""
        hidden = self.encoder(token_ids[None], shapes[None])[0]
        return hidden, self.encoder.trigger(hidden).softmax(-1)


class HeadsGraph(nn.Module):
    """The heads as inference calls them: one block of nodes in, probabilities out."""

    def __init__(self, network: JointNetwork) -> None:
        super().__init__()
        self.heads = network.heads

    def forward(
        self,
        words: Tensor,
        summary: Tensor,
        node_words: Tensor,
        features: Tensor,
        argument_words: Tensor,
        frame_candidates: Tensor,
    ) -> tuple[Tensor, ...]:
        """Return the probabilities of `HEAD_OUTPUTS`, for inputs without a batch axis."""
        inputs = words, summary, node_words, features, argument_words, frame_candidates
        logits = self.heads(*(tensor[None] for tensor in inputs))
        return tuple(logits[name][0].softmax(-1) for name in HEAD_OUTPUTS)


class TorchBackend:
    """Runs the two graphs in PyTorch, unquantized, for dev scores and parity tests."""

    def __init__(self, network: JointNetwork) -> None:
        self._encoder, self._heads = EncoderGraph(network), HeadsGraph(network)

    def encode(self, window: Window) -> tuple[Floats, Floats]:
        """Return the hidden states and trigger probabilities of the tokens of `window`."""
        inputs = {"token_ids": window.token_ids, "shapes": window.shapes}
        hidden, triggers = _run_graph(self._encoder, inputs)
        return hidden, triggers

    def run_heads(self, inputs: Mapping[str, Floats | Indices]) -> dict[str, Floats]:
        """Return the probabilities for one block of nodes, by name in `HEAD_OUTPUTS`."""
        return dict(zip(HEAD_OUTPUTS, _run_graph(self._heads, inputs), strict=True))


class _Quantized(nn.Module):
    """Int8 `weight` rows with a `scale` each. Only the exporter calls the subclasses."""

    def __init__(self, weight: Tensor, limit: int) -> None:
        super().__init__()
        self.scale = nn.Buffer(weight.detach().abs().amax(1).clamp(min=1e-8) / limit)
        self.rows = nn.Buffer((weight.detach() / self.scale[:, None]).round().to(torch.int8))


class _QuantizedEmbedding(_Quantized):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__(embedding.weight, MAX_EMBEDDING_WEIGHT)

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.rows) * self.scale[ids][..., None]


class _QuantizedLinear(_Quantized):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.weight, MAX_LINEAR_WEIGHT)
        self.columns, self.bias = nn.Buffer(self.rows.T.contiguous()), linear.bias
        del self.rows

    def forward(self, inputs: Tensor) -> Tensor:
        arguments = (inputs, self.columns, self.scale, None, self.bias)
        shape = (*inputs.shape[:-1], len(self.scale))
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            arguments,
            dtype=inputs.dtype,
            shape=shape,
            version=1,
        )


def export_network(weights: Mapping[str, Tensor], config: JointConfig, directory: Path) -> None:
    """Write the network of `config` with these `weights` into `directory`, as two graphs."""
    network = build_network(config)
    network.load_state_dict(weights)
    transformer = network.encoder.transformer
    hidden_size = transformer.config.hidden_size
    if transformer.config.model_type in _FULL_ATTENTION_MODELS:
        AttentionInterface.register(_FUSED_ATTENTION, _attend_fused)
        transformer.config._attn_implementation = _FUSED_ATTENTION
    transformer.set_input_embeddings(_QuantizedEmbedding(transformer.get_input_embeddings()))
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Linear) and module.weight.numel() >= MIN_QUANTIZED_SIZE:
            network.set_submodule(name, _QuantizedLinear(module))

    def make_indices(*shape: int) -> Tensor:
        return torch.ones(shape, dtype=torch.long)

    # Each input has an example value, and the axes whose size varies.
    encoder_inputs = {"token_ids": (make_indices(9), [0]), "shapes": (make_indices(9), [0])}
    heads_inputs = {
        "words": (torch.zeros(11, hidden_size), [0]),
        "summary": (torch.zeros(hidden_size), []),
        "node_words": (make_indices(5, 2), [0]),
        "features": (make_indices(5, 3), [0]),
        "argument_words": (make_indices(5, 7), [0, 1]),
        "frame_candidates": (make_indices(5, 4), [0, 1]),
    }
    _export_graph(EncoderGraph(network), encoder_inputs, directory / ENCODER_FILE)
    _export_graph(HeadsGraph(network), heads_inputs, directory / HEADS_FILE)


def read_exported_weights(directory: Path) -> dict[str, Tensor]:
    """Return the dequantized state dict of the model that `export_network` wrote to `directory`."""
    weights = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for file in (ENCODER_FILE, HEADS_FILE)
        for tensor in onnx.load(directory / file).graph.initializer
    }
    for name in [name for name in weights if name.endswith((".rows", ".columns"))]:
        module, _, layout = name.rpartition(".")
        rows = weights.pop(name) if layout == "rows" else weights.pop(name).T
        weights[f"{module}.weight"] = rows * weights.pop(f"{module}.scale")[:, None]
    # The rest are constants, such as position ids.
    return {name: tensor for name, tensor in weights.items() if name.endswith((".weight", ".bias"))}


def _attend_fused(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, **options: Any
) -> tuple[Tensor, None]:
    inputs = [tensor.transpose(1, 2).flatten(2) for tensor in (query, key, value)]
    attributes = {"num_heads": query.shape[1], "scale": options["scaling"]}
    output = torch.onnx.ops.symbolic(
        "com.microsoft::MultiHeadAttention",
        inputs,
        attributes,
        dtype=query.dtype,
        shape=inputs[0].shape,
        version=1,
    )
    return output, None


def _export_graph(
    graph: nn.Module, inputs: dict[str, tuple[Tensor, list[int]]], path: Path
) -> None:
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            graph.eval(),
            tuple(example for example, _ in inputs.values()),
            input_names=list(inputs),
            dynamic_shapes=[
                dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _, axes in inputs.values()
            ],
            optimize=False,
            verbose=False,
        )
    assert program
    # Only operations on constants are folded, so that each weight keeps its name.
    onnxscript.optimizer.fold_constants(
        program.model,
        should_fold=lambda node: (
            not any(value and value.is_initializer() for value in node.inputs) and None
        ),
    )
    onnxscript.optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    for item in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del item.metadata_props[:]  # stack traces, with this machine's paths
    onnx.save(model, path)


@torch.no_grad()
def _run_graph(graph: nn.Module, inputs: Mapping[str, Floats | Indices]) -> list[Floats]:
    device = next(graph.parameters()).device
    outputs = graph(**{name: torch.from_numpy(array).to(device) for name, array in inputs.items()})
    return [output.cpu().numpy().astype(np.float32, copy=False) for output in outputs]
