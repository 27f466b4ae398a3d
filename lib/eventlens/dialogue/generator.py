"""`Generator`, which writes a dialogue about each sentence, and its resumable job."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from eventlens.dialogue.decoding import GenerationBackend, Replies, generate_turns, get_token_budget
from eventlens.dialogue.formats import load_layout, load_model
from eventlens.dialogue.llama import LlamaBackend, is_llama_like
from eventlens.dialogue.reference import ReferenceBackend
from eventlens.dialogue.role_weights import ROLES_CONFIG_FILE, get_role_path, load_role
from eventlens.dialogue.settings import (
    GeneratorConfig,
    GeneratorSettings,
    Prompt,
    RolesConfig,
    get_base_model,
    get_prompt_text,
)
from eventlens.documents import Dialogue, Document, Language, collect_sentences
from eventlens.runtime.cache import digest_code, digest_files, digest_values
from eventlens.runtime.errors import InputError, ModelError
from eventlens.runtime.files import read_json, read_versioned, write_atomically, write_json
from eventlens.runtime.jobs import Job, run_job
from eventlens.training.devices import get_compute_dtype, run_in_batches, select_device
from eventlens.training.hub import digest_model, pin_revision, save_pretrained

_CONFIG_FILE = "generator.json"
_LOCAL_MODEL = "model"  # the subdirectory that holds a copy of a local base model
_BATCH_TOKENS = {"cpu": 16384, "cuda": 262144}  # the capacity of one batch's key/value cache


class Generator:
    """The generator stored in `directory`, as `config` describes it. Weights load on first use."""

    def __init__(self, directory: Path, config: GeneratorConfig) -> None:
        self.directory, self.config = directory, config
        self.settings = settings = config.settings
        is_local = settings.model == _LOCAL_MODEL
        self.model = str(directory / _LOCAL_MODEL) if is_local else pin_revision(settings.model)
        self.layout = load_layout(self.model, settings.format)
        space = "" if config.language == "zh" or not config.prompt else " "
        self._prompt_ids = self.layout.encode([space + config.prompt])[0]
        self.sentence_limit = min(settings.sentence_tokens, self._get_sentence_budget())

    @classmethod
    def create(
        cls,
        directory: Path,
        settings: GeneratorSettings,
        prompt: Prompt,
        language: Language,
        roles: Path | None = None,
    ) -> Generator:
        """Write a generator directory and load it.

        Args:
            directory: The output directory, which is replaced atomically.
            settings: The model and decoding settings.
            prompt: The number of one of the paper's prompts, 0 for none, or a sentence.
            language: Selects the text of a numbered prompt and the default model.
            roles: A directory written by `Roles.save`, or None for the base model alone.

        Returns:
            The new generator. It uses the commit of the base model that the roles were trained on.
        """
        trained = RolesConfig(**read_json(roles / ROLES_CONFIG_FILE)) if roles else RolesConfig()
        model = _resolve_base_model(settings, language, trained)
        layout = load_layout(model, settings.format)
        with write_atomically(directory) as temporary_path:
            temporary_path.mkdir()
            if Path(model).is_dir():
                copy = load_model(model, layout)
                save_pretrained(temporary_path / _LOCAL_MODEL, copy, layout.tokenizer)
                model = _LOCAL_MODEL
            for path in roles.glob("*.safetensors") if roles else ():
                shutil.copyfile(path, temporary_path / path.name)
            config = GeneratorConfig(
                settings=settings.model_copy(update={"model": model, "format": layout.format}),
                language=language,
                prompt="" if layout.format == "narrative" else get_prompt_text(prompt, language),
                roles=trained.roles,
            )
            write_json(temporary_path / _CONFIG_FILE, config.model_dump())
        return cls.load(directory)

    @classmethod
    def load(cls, directory: Path) -> Generator:
        """Return the generator that `create` wrote to `directory`."""
        return cls(directory, read_versioned(directory / _CONFIG_FILE, GeneratorConfig, "version"))

    def generate(self, sentences: Sequence[str], turns: int | None = None) -> dict[str, Dialogue]:
        """Generate dialogues.

        Args:
            sentences: The sentences. Duplicates are generated once.
            turns: The number of replies, from 1 to the default `settings.turns`. A smaller number
                gives a prefix of the same replies.

        Returns:
            The dialogue for each distinct sentence.
        """
        distinct, decode = list(dict.fromkeys(sentences)), self.layout.decode
        return {
            sentence: Dialogue(prompt=self.config.prompt, replies=list(map(decode, replies)))
            for sentence, replies in zip(distinct, self.generate_ids(distinct, turns), strict=True)
        }

    def generate_ids(self, sentences: Sequence[str], turns: int | None = None) -> list[Replies]:
        """Return the token ids of `turns` replies to each of `sentences`, as in `generate`."""
        turns = self.settings.turns if turns is None else turns
        if not 1 <= turns <= self.settings.turns:
            raise InputError(
                f"turns is {turns}, but the generator in {self.directory} supports 1 to "
                f"{self.settings.turns}. Raise generator.turns and run the pipeline again."
            )
        prompts = self.encode_prompts(sentences)
        token_budget = get_token_budget(self.layout, self.settings, turns)
        lengths = [len(ids) + token_budget for ids in prompts]

        def run_batch(batch: Sequence[list[int]]) -> list[Replies]:
            return generate_turns(self.backend, self.layout, self.settings, turns, batch)

        return run_in_batches(run_batch, prompts, lengths, _BATCH_TOKENS[select_device().type])

    def encode_prompts(self, sentences: Sequence[str]) -> list[list[int]]:
        """Return the token ids of the prefix, sentence and prompt for each of `sentences`."""
        return [
            [*self.layout.prefix_ids, *ids[: self.sentence_limit], *self._prompt_ids]
            for ids in self.layout.encode(sentences)
        ]

    @cached_property
    def backend(self) -> GenerationBackend:
        """The base model and the role weights, in the fastest backend that supports them."""
        model = load_model(self.model, self.layout).to(select_device())
        paths = [get_role_path(self.directory, index) for index in range(len(self.config.roles))]
        roles = [load_role(path, model) for path in paths]
        if is_llama_like(model.config):
            return LlamaBackend(model, roles, get_compute_dtype(self.settings.precision))
        return ReferenceBackend(model, roles, self.layout, self.settings.precision)

    def _get_sentence_budget(self) -> int:
        reserved = len(self.layout.prefix_ids) + len(self._prompt_ids)
        reserved += get_token_budget(self.layout, self.settings, self.settings.turns)
        if reserved >= (context_length := self.layout.context_length):
            raise InputError(
                f"The prompt and replies need {reserved} tokens, but the model's context length is "
                f"{context_length}. Shorten the prompt, or lower generator.turns or reply_tokens."
            )
        return context_length - reserved


def generate_dialogues(generator: Generator, documents: Iterable[Document]) -> dict[str, Dialogue]:
    """Run `generator` as a job, and return a dialogue for each sentence of `documents`."""
    distinct = dict.fromkeys(collect_sentences(documents))
    sentences = sorted(distinct, key=len, reverse=True)  # each chunk then has similar lengths
    return dict(zip(sentences, run_job(make_generation_job(generator), sentences), strict=True))


def make_generation_job(generator: Generator) -> Job[str, Dialogue]:
    """Return the job that runs `generator`, keyed by its files, base model, code and dtype."""
    digests = (digest_files([generator.directory]), digest_model(generator.model))
    dtype = str(get_compute_dtype(generator.settings.precision))
    return Job(
        name="generate",
        start=partial(_start_worker, generator.directory.resolve()),
        result_type=Dialogue,
        version=digest_values(digests, digest_code("dialogue", "training"), dtype),
        chunk_size=512,
        unit="sentences",
        uses_gpu=True,
    )


def compute_generation_metrics(
    generator: Generator, dialogues: Mapping[str, Dialogue]
) -> dict[str, Any]:
    """Return the settings of `generator` and counts of the sentences and replies in `dialogues`.

    A reply counts as repeated if it equals its sentence or an earlier reply in its dialogue.
    """
    replies = [reply for dialogue in dialogues.values() for reply in dialogue.replies]
    repeated_count = sum(
        bool(reply) and reply in (sentence, *dialogue.replies[:turn])
        for sentence, dialogue in dialogues.items()
        for turn, reply in enumerate(dialogue.replies)
    )
    lengths = map(len, generator.layout.encode(list(dialogues)))
    return {
        "model": generator.settings.model,
        "format": generator.layout.format,
        "prompt": generator.config.prompt,
        "speakers": ", ".join(generator.config.roles) or "the pretrained model",
        "role_models": len(generator.config.roles),
        "sentences": len(dialogues),
        "sentences_cut": sum(length > generator.sentence_limit for length in lengths),
        "replies": len(replies),
        "empty_replies": replies.count(""),
        "repeated_replies": repeated_count,
        "distinct_replies": len(set(replies)),
    }


def _resolve_base_model(settings: GeneratorSettings, language: Language, roles: RolesConfig) -> str:
    """Return the pinned base model. A branch keeps the commit that the roles were trained on."""
    name = get_base_model(settings, language, with_roles=bool(roles.roles))
    model = roles.pinned_model if name == roles.requested_model else pin_revision(name)
    if roles.roles and digest_model(model) != roles.model_digest:
        raise ModelError(
            f"The role models were trained on other base weights than those now in {model!r}. "
            "Train them again with `dvc repro --force train_roles`."
        )
    return model


@contextmanager
def _start_worker(directory: Path) -> Iterator[Callable[[list[str]], list[Dialogue]]]:
    generator = Generator.load(directory)
    yield lambda sentences: list(map(generator.generate(sentences).__getitem__, sentences))
