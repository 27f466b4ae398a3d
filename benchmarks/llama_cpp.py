"""The llama.cpp baseline: the same fp32 weights, served on loopback with prompt caching."""

import json
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from eventlens.dialogue.decoding import Replies
from eventlens.dialogue.generator import Generator
from eventlens.dialogue.llama_layers import interleave_rotary_pairs

SLOTS = 32  # the number of dialogues decoded concurrently
_SLOT_TOKENS = 256


def is_installed() -> bool:
    """Return whether llama-server and the gguf package are available."""
    return bool(shutil.which("llama-server") and find_spec("gguf"))


@contextmanager
def start_server(
    model: Any, generator: Generator
) -> Iterator[Callable[[Sequence[str]], list[Replies]]]:
    """Serve `model`, and yield its `generator.generate_ids`, which blocks no n-grams."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def generate_replies(transcript: list[int]) -> Replies:
        replies = []
        for turn in range(generator.settings.turns):
            transcript = transcript + generator.layout.get_separator(turn)
            request = {"prompt": transcript, "n_predict": generator.settings.reply_tokens}
            request |= {"samplers": ["top_k"], "top_k": 1, "return_tokens": True}
            tokens = _send_request(port, "POST", "/completion", request)["tokens"]
            replies.append([token for token in tokens if token not in generator.layout.stop_ids])
            transcript += replies[-1]
        return replies

    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(SLOTS) as pool:
        _write_gguf(Path(directory, "model.gguf"), model, generator.layout.tokenizer)
        options = (
            f"-m model.gguf --host 127.0.0.1 --port {port} -t {torch.get_num_threads()} "
            f"-np {SLOTS} -c {SLOTS * _SLOT_TOKENS} --cache-ram 0 --offline --log-disable"
        )
        with subprocess.Popen(["llama-server", *options.split()], cwd=directory) as server:
            try:
                while not _is_ready(port):
                    if server.poll() is not None:
                        raise RuntimeError(f"llama-server exited with status {server.returncode}.")
                    time.sleep(0.5)
                yield lambda sentences: list(
                    pool.map(generate_replies, generator.encode_prompts(sentences))
                )
            finally:
                server.kill()


def _send_request(port: int, method: str, path: str, body: Any = None) -> Any:
    connection = HTTPConnection("127.0.0.1", port, timeout=600)
    connection.request(method, path, body and json.dumps(body))
    return json.load(connection.getresponse())


def _is_ready(port: int) -> bool:
    try:
        return bool(_send_request(port, "GET", "/health").get("status") == "ok")
    except ConnectionError:
        return False


def _write_gguf(path: Path, model: Any, tokenizer: Any) -> None:
    """Write a SmolLM2 `model` and its `tokenizer` to `path` in GGUF format."""
    import gguf

    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(range(config.vocab_size))))
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if "q_proj" in name or "k_proj" in name:
            weight = interleave_rotary_pairs(weight, config.head_dim)
        values = weight.detach().cpu().numpy()
        writer.add_tensor(str(names.get_name(name, (".weight",))), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
