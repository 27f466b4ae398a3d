"""Executing the joint model's two graphs with ONNX Runtime."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import onnxruntime

from eventlens.inference.config import ENCODER_FILE, HEADS_FILE
from eventlens.inference.encoding import Indices, Window
from eventlens.inference.scores import HEAD_OUTPUTS, Floats
from eventlens.runtime.errors import ModelError

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxBackend:
    """The exported graphs, on a GPU if possible. Calls release the GIL, and threads share them."""

    def __init__(self, directory: Path, threads: int) -> None:
        self._encoder = _open_session(directory / ENCODER_FILE, threads)
        self._heads = _open_session(directory / HEADS_FILE, threads)

    def encode(self, window: Window) -> tuple[Floats, Floats]:
        """Return the hidden states and trigger probabilities of the tokens of `window`."""
        inputs = {"token_ids": window.token_ids, "shapes": window.shapes}
        hidden, triggers = self._encoder.run(None, inputs)
        return hidden, triggers

    def run_heads(self, inputs: Mapping[str, Floats | Indices]) -> dict[str, Floats]:
        """Return the probabilities for one block of nodes, by name in `HEAD_OUTPUTS`."""
        return dict(zip(HEAD_OUTPUTS, self._heads.run(None, inputs), strict=True))


def has_cuda_support() -> bool:
    """Return whether onnxruntime-gpu and onnx are installed. There may still be no usable GPU."""
    return CUDA in onnxruntime.get_available_providers() and find_spec("onnx") is not None


def dequantize_graph(path: Path) -> bytes:
    """Return the graph in `path` with fp32 matrix products, since CUDA lacks the int8 operator.

    ONNX Runtime folds the conversion of each weight matrix when it loads the graph.
    """
    import onnx
    from onnx.helper import make_node

    model, nodes = onnx.load(path), []
    for node in model.graph.node:
        if node.op_type != "DynamicQuantizeMatMul":
            nodes.append(node)
            continue
        inputs, columns, scale, _, bias = [*node.input, "", ""][:5]
        (output,) = node.output
        product = f"{output}.product" if bias else output
        nodes += [
            make_node("Cast", [columns], [f"{output}.columns"], to=onnx.TensorProto.FLOAT),
            make_node("Mul", [f"{output}.columns", scale], [f"{output}.weight"]),
            make_node("MatMul", [inputs, f"{output}.weight"], [product]),
        ]
        if bias:
            nodes.append(make_node("Add", [product, bias], [output]))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())


def _open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # a plan is cached for each input shape, and few repeat
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        if has_cuda_support():
            onnxruntime.preload_dlls()  # CUDA and cuDNN, if pip installed them
            graph = dequantize_graph(path)
            session = onnxruntime.InferenceSession(graph, options, providers=[CUDA, CPU])
            if CUDA in session.get_providers():  # without a usable GPU, int8 is faster
                return session
        return onnxruntime.InferenceSession(path, options, providers=[CPU])
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise ModelError(f"{path} cannot be loaded: {error}") from error
