"""Loading pretrained models from the Hugging Face Hub or a directory, at a fixed revision."""

import logging
import pickle
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

from eventlens.runtime.cache import digest_files, digest_values
from eventlens.runtime.errors import ModelError
from eventlens.runtime.files import read_json

logger = logging.getLogger(__name__)

# Commits of the default models, which keep runs reproducible.
PINNED_REVISIONS = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google-bert/bert-base-chinese": "8f23c25b06e129b6c986331a13d8d025a92cf0ea",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
}
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # in order of preference
_MIN_VOCABULARY_SIZE = 5  # excluding added tokens; a tokenizer built without files has fewer
_LOAD_LOCK = threading.Lock()


def pin_revision(model: str) -> str:
    """Resolve a model name to an immutable one.

    Args:
        model: A directory, a Hub name, or `name@revision` with a branch, tag or commit.

    Returns:
        `name@commit` for a Hub model. A directory is returned unchanged.
    """
    name, _, revision = model.partition("@")
    if Path(model).is_dir() or re.fullmatch("[0-9a-f]{40}", revision):
        return model
    if model in PINNED_REVISIONS:
        return f"{model}@{PINNED_REVISIONS[model]}"
    with _translate_load_errors(model):
        config_path = hf_hub_download(name, "config.json", revision=revision or None)
    return f"{name}@{Path(config_path).parent.name}"


def digest_model(model: str) -> str:
    """Return a digest of the files of `model` if it is a directory, otherwise of its commit."""
    path = Path(model)
    return digest_files([path]) if path.is_dir() else digest_values(pin_revision(model))


def load_pretrained(loader: Any, model: str, **options: Any) -> Any:
    """Load a configuration or tokenizer without running code from the model's repository.

    Args:
        loader: A transformers class, such as `AutoTokenizer`.
        model: A directory, a Hub name or `name@revision`.
        **options: Passed to `loader.from_pretrained`.

    Returns:
        The loaded object. Use `load_weights` for a model.

    Raises:
        ModelError: The model is unavailable or has no tokenizer files.
    """
    name, revision = (model, "main") if Path(model).is_dir() else pin_revision(model).split("@")
    with _translate_load_errors(model):
        loaded = loader.from_pretrained(name, revision=revision, trust_remote_code=False, **options)
        is_tokenizer = isinstance(loaded, transformers.PreTrainedTokenizerBase)
        if is_tokenizer and len(loaded) - len(loaded.added_tokens_decoder) < _MIN_VOCABULARY_SIZE:
            raise FileNotFoundError("it has no tokenizer files, such as tokenizer.json.")
    return loaded


def load_weights(loader: Any, model: str, **options: Any) -> Any:
    """Load a model in fp32, whatever dtype its checkpoint has.

    Args:
        loader: A transformers model class, such as `AutoModel`.
        model: A directory, a Hub name or `name@revision`.
        **options: Passed to `loader.from_pretrained`.

    Returns:
        The model, in eval mode.

    Raises:
        ModelError: The checkpoint is unavailable, unsafe to read, or lacks weights. Only a pooler,
            or the output head of an encoder loaded with `is_decoder=True`, may be absent.
    """
    directory = model if Path(model).is_dir() else _download_weights(model)
    # Without use_kernels=False, transformers downloads GPU kernels from the Hub and runs them.
    options |= {"dtype": torch.float32, "use_kernels": False, "output_loading_info": True}
    with _translate_load_errors(model), _hide_transformers_output():
        loaded, info = loader.from_pretrained(directory, trust_remote_code=False, **options)
    missing = sorted(name for name in info["missing_keys"] if "pooler." not in name)
    lacks_only_head = not any(name.startswith(loaded.base_model_prefix) for name in missing)
    if missing and not (options.get("is_decoder") and lacks_only_head):
        raise ModelError(
            f"The checkpoint of {model!r} lacks {len(missing)} weights of {type(loaded).__name__}, "
            f"such as {missing[0]}. Use a checkpoint written by save_pretrained for this class."
        )
    if missing:
        logger.warning("%r has no language-model head; a new one is initialized randomly.", model)
    return loaded


def save_pretrained(directory: Path, model: Any, tokenizer: Any) -> None:
    """Write `model` and `tokenizer` to `directory`, without a progress bar."""
    with _hide_transformers_output():
        model.save_pretrained(directory)
        tokenizer.save_pretrained(directory)


def _download_weights(model: str) -> Path:
    """Download a Hub model's configuration and weights, and return their directory.

    Given a Hub name with only .bin weights, transformers would send that name to a conversion
    service. It makes no request when it loads from a directory.
    """
    name, revision = pin_revision(model).split("@")

    def download(filename: str) -> Path:
        return Path(hf_hub_download(name, filename, revision=revision))

    with _translate_load_errors(model):
        directory = download("config.json").parent
        for filename in _WEIGHT_FILES:
            with suppress(EntryNotFoundError):
                return download(filename).parent
            with suppress(EntryNotFoundError):
                shards = read_json(download(f"{filename}.index.json"))["weight_map"].values()
                for shard in sorted(set(shards)):
                    download(shard)
                break
    return directory


@contextmanager
def _hide_transformers_output() -> Iterator[None]:
    """Hide progress bars and the report of unused weights, such as pretraining heads."""
    thread_id, source = threading.get_ident(), logging.getLogger("transformers.modeling_utils")

    def keep_record(record: logging.LogRecord) -> bool:
        return record.thread != thread_id or "LOAD REPORT" not in str(record.msg)

    with _LOAD_LOCK:
        source.addFilter(keep_record)
        previous_hook = transformers.logging.set_tqdm_hook(
            lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True})
        )
        try:
            yield
        finally:
            transformers.logging.set_tqdm_hook(previous_hook)
            source.removeFilter(keep_record)


@contextmanager
def _translate_load_errors(model: str) -> Iterator[None]:
    try:
        yield
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"The .bin checkpoint of {model!r} predates torch 1.6 or contains code, so it cannot "
            "be read safely. If you trust it, convert it to model.safetensors as docs/dialogue.md "
            "describes, and use that directory."
        ) from error
    except Exception as error:  # Hub, safetensors and tokenizers errors have no common subclass
        raise ModelError(
            f"Model {model!r} cannot be loaded: {error}\n"
            "Use a Hugging Face name that this machine can reach, or a complete model directory."
        ) from error
