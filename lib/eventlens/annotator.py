"""The Python API: articles in, annotated documents out."""

import datetime
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from importlib.metadata import distributions
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from eventlens.articles.reading import Articles, ReadingSummary, convert_articles
from eventlens.articles.settings import ReadingOptions
from eventlens.documents import Document, Event
from eventlens.inference.bundle import DETECTION_ONLY, JOINT, PRETRAINED, TAGGER, Bundle
from eventlens.runtime.batching import map_in_threads
from eventlens.runtime.cache import digest_package, digest_values
from eventlens.runtime.errors import (
    ErrorHandler,
    InputError,
    WorkerError,
    raise_error,
    require_extra,
)
from eventlens.runtime.journal import ProgressJournal
from eventlens.text.language import detect_other_language
from eventlens.text.sentences import ensure_sentences
from eventlens.text.words import format_count

if TYPE_CHECKING:
    from eventlens.inference.model import JointModel
    from eventlens.paper_runner import PaperRunner

MAX_CHARACTERS = 2_000_000  # per article: about 300,000 words
MAX_DEFAULT_THREADS = 16  # bounds the memory used on a large machine
MAX_LANGUAGE_NOTES = 10  # per stream; further articles are only counted
BATCH_CHARACTERS, BATCH_DOCUMENTS = 50_000, 256  # for the papers' models
JOINT_BATCH_CHARACTERS = 20_000  # on Ray: about two seconds, so that workers finish together

_logger = logging.getLogger(__name__)
_torch_process_id: int | None = None  # the process in which the papers' models first ran


class Annotator:
    """Finds, types, dates, labels and links the events of articles with a bundle's models."""

    def __init__(self, bundle: Bundle, links: bool = True, threads: int | None = None) -> None:
        if threads is None:
            threads = min(os.process_cpu_count() or 1, MAX_DEFAULT_THREADS)
        if threads < 1:
            raise InputError(f"threads must be at least 1, got {threads}.")
        self.bundle = bundle
        self._runner = _BundleRunner(bundle, links, threads)

    @classmethod
    def load(
        cls, directory: str | Path = PRETRAINED, links: bool = True, threads: int | None = None
    ) -> Self:
        """Verify a bundle. Each of its models loads when an article first needs it.

        Args:
            directory: The bundle's directory, or "pretrained" for the built-in model.
            links: Whether to add coreference, subevent and temporal links.
            threads: How many articles `stream` annotates at once. The default is one per usable
                core, up to 16. Results do not depend on it.

        Raises:
            ModelError: The bundle is missing, corrupt or of a newer format.
            MissingExtraError: The bundle needs packages that are not installed.
        """
        return cls(Bundle.open(directory), links, threads)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the models. Each worker process loads its own, and uses one thread."""
        return type(self), (self.bundle, self._runner.links, 1)

    @property
    def notice(self) -> str | None:
        """A sentence about the layers that this bundle does not produce, if there are any."""
        return None if self.bundle.manifest.language == "en" else DETECTION_ONLY

    @property
    def version(self) -> str:
        """A digest of the models, options and code that determine the results."""
        return self._runner.version

    @property
    def uses_torch(self) -> bool:
        """Whether the bundle has PyTorch models."""
        return self._runner.uses_torch

    @property
    def uses_gpu(self) -> bool:
        """Whether a model of the bundle runs on a GPU if there is one."""
        from eventlens.inference.session import has_cuda_support

        return self.uses_torch or has_cuda_support()

    def annotate(
        self,
        text: str,
        headline: str | None = None,
        date: datetime.date | str | None = None,
        events: Sequence[Event | Mapping[str, Any]] | None = None,
    ) -> Document:
        """Annotate one article.

        Args:
            text: The article's body. Offsets in the result index this string.
            headline: Context for the model. Events are not detected in it.
            date: The publication date. Without it, "on Monday" gives an event no date.
            events: Known events. They are kept and completed, and no others are detected.

        Returns:
            The article with its sentences, times, events and links.

        Raises:
            InputError: An argument is invalid, or `text` is longer than `MAX_CHARACTERS`.
        """
        article = {"text": text, "headline": headline, "date": date, "events": events}
        (document,) = self.annotate_documents(convert_articles(article))
        return document

    def stream(
        self,
        articles: Articles,
        ray: str | None = None,
        on_fault: ErrorHandler = raise_error,
        *,
        options: ReadingOptions | None = None,
        journal: ProgressJournal | None = None,
    ) -> Iterator[Document]:
        """Annotate many articles lazily, in order and in constant memory.

        Args:
            articles: A DataFrame, a `Path`, or an iterable of strings, dicts or `Document`s.
            ray: The address of a Ray cluster to run on.
            on_fault: Receives the error of each invalid article. The default raises it.
            options: Column names, the date order and other input options.
            journal: Saves progress so that an interrupted run can resume. Without it, nothing is
                written to disk.

        Yields:
            The annotated document of each valid article.
        """
        if isinstance(articles, str | Mapping | Document):
            raise InputError("`stream` takes many articles. For one, use `annotate`.")
        documents = _convert_and_log(articles, options, on_fault)
        return self.annotate_documents(documents, ray, on_fault, journal)

    def annotate_documents(
        self,
        documents: Iterable[Document],
        ray: str | None = None,
        on_fault: ErrorHandler = raise_error,
        journal: ProgressJournal | None = None,
        on_note: Callable[[str], None] = _logger.warning,
    ) -> Iterator[Document]:
        """Do what `stream` does, for `documents` that a reader has already validated.

        `on_note` receives a message for each article that is not in the bundle's language.
        """
        accepted = self._screen_documents(documents, on_fault, on_note)
        run = partial(self._run_on_cluster, ray) if ray else self._runner.run
        return journal.resume(self.version, accepted, run) if journal else run(accepted)

    def close(self) -> None:
        """Stop a format-1 bundle's JVMs now. Otherwise they stop with the annotator or Python."""
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _screen_documents(
        self, documents: Iterable[Document], on_fault: ErrorHandler, on_note: Callable[[str], None]
    ) -> Iterator[Document]:
        """Reject oversized documents, and mark those in another language as having no events."""
        expected, other_language_count = self.bundle.manifest.language, 0
        for number, document in enumerate(documents, 1):
            name = f"Article {document.id or number}"
            if len(document.text) > MAX_CHARACTERS:
                message = (
                    f"{name} has {len(document.text):,} characters, and the limit is "
                    f"{MAX_CHARACTERS:,}. Split it into its articles."
                )
                on_fault(InputError(message))
            elif document.events is None and (
                actual := detect_other_language(document.text, expected)
            ):
                other_language_count += 1
                if other_language_count <= MAX_LANGUAGE_NOTES:
                    on_note(
                        f"{name} is not in the model's language ({actual}, not {expected}), "
                        "so it has no events."
                    )
                empty = {"events": [], "links": [], "times": document.times or []}
                yield document.model_copy(update=empty)
            else:
                yield document
        if other_language_count > MAX_LANGUAGE_NOTES:
            total = format_count(other_language_count, "article")
            on_note(f"In all, {total} were not in the model's language ({expected}).")

    def _run_on_cluster(self, address: str, documents: Iterable[Document]) -> Iterator[Document]:
        from eventlens.runtime.cluster import map_chunks, wrap_as_worker_factory

        start = wrap_as_worker_factory(self._run_batch)
        limit = BATCH_CHARACTERS if self.uses_torch else JOINT_BATCH_CHARACTERS
        batches = _batch_documents(documents, limit)
        return chain.from_iterable(
            map_chunks(start, batches, address, self.uses_gpu, _describe_batch)
        )

    def _run_batch(self, documents: list[Document]) -> list[Document]:
        return list(self._runner.run(documents))


class _BundleRunner:
    """Applies a bundle's paper models, if it has any, and then the joint model.

    | Bundle | Triggers and types | Other layers |
    |---|---|---|
    | joint/ | joint model | joint model |
    | joint/, tagger/ | DESED tagger | joint model |
    | tagger/ (Chinese) | DESED tagger | none |
    | format 1 (English) | DESED tagger | its classifier and linker, then the pretrained model |
    """

    def __init__(self, bundle: Bundle, links: bool, thread_count: int) -> None:
        self.bundle, self.links, self._thread_count = bundle, links, thread_count
        manifest = bundle.manifest
        self._is_format_1 = manifest.format == 1 and manifest.language == "en"
        self._has_joint_model = self._is_format_1 or manifest.has_part(JOINT)
        self.uses_torch = manifest.has_part(TAGGER)
        if self._is_format_1:
            require_extra("papers", f"The format-1 bundle {bundle.directory}")
        elif self.uses_torch:
            require_extra("training", f"The DESED tagger in {bundle.directory}")
        self._paper_runner: PaperRunner | None = None
        self._lock = threading.Lock()  # the papers' models are not thread-safe

    @cached_property
    def version(self) -> str:
        """A digest of the models, options and code that determine the results."""
        names = ["onnxruntime", "onnxruntime-gpu", "tokenizers"]
        names += ["torch", "transformers"] * self.uses_torch
        names += ["spacy", "en_core_web_sm"] * self._is_format_1
        versions = [package.version for name in names for package in distributions(name=name)]
        return digest_values(self.bundle.manifest, self.links, digest_package(), versions)

    def run(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Yield the annotated copy of each of `documents`, in order."""
        if self.uses_torch:
            batches = _batch_documents(documents, BATCH_CHARACTERS)
            documents = (item for batch in batches for item in self._run_paper_models(batch))
        if self._has_joint_model:
            annotate = partial(self._run_joint_model, self._joint_model)
            return map_in_threads(annotate, documents, self._thread_count)
        return iter(documents)

    def close(self) -> None:
        """Stop the JVMs of a format-1 bundle. They start again if another document needs them."""
        if self._paper_runner and _torch_process_id == os.getpid():
            with self._lock:
                self._paper_runner.close()

    @cached_property
    def _joint_model(self) -> JointModel:
        from eventlens.inference.model import JointModel

        bundle = Bundle.open(PRETRAINED) if self._is_format_1 else self.bundle
        return JointModel.load(bundle.directory / JOINT, threads=1)

    def _run_joint_model(self, model: JointModel, document: Document) -> Document:
        if document.events == [] and document.times is not None:  # as for another language
            return document
        (annotated,) = model.annotate([document], self.links and not self._is_format_1)
        if self._is_format_1:  # frames are the bundle's own, also where it found none
            for event, given in zip(annotated.events or [], document.events or [], strict=True):
                event.frame = given.frame
        return annotated

    def _run_paper_models(self, documents: list[Document]) -> list[Document]:
        documents = [ensure_sentences(document) for document in documents]
        if not self._is_format_1 and all(map(Document.has_typed_events, documents)):
            return documents  # without importing torch, which takes seconds
        _require_original_process()
        with self._lock:
            if self._paper_runner is None:
                from eventlens.paper_runner import PaperRunner

                self._paper_runner = PaperRunner(self.bundle, self.links)
            return self._paper_runner.run(documents)


def _batch_documents(
    documents: Iterable[Document], character_limit: int
) -> Iterator[list[Document]]:
    """Yield `documents` in batches. The first are small, so that the first results come early."""
    batch: list[Document] = []
    character_count, batch_size = 0, 1
    for document in documents:
        batch.append(document)
        character_count += len(document.text)
        if len(batch) == batch_size or character_count >= character_limit:
            yield batch
            batch, character_count, batch_size = [], 0, min(4 * batch_size, BATCH_DOCUMENTS)
    if batch:
        yield batch


def _require_original_process() -> None:
    """Raise in a forked child, where PyTorch's thread pool and the JVM pipes would deadlock."""
    global _torch_process_id
    _torch_process_id = _torch_process_id or os.getpid()
    if _torch_process_id != os.getpid():
        raise WorkerError(
            "A bundle with a DESED tagger cannot run in a process that was forked after its "
            'first use. Start the workers with multiprocessing.get_context("spawn").'
        )


def _convert_and_log(
    articles: Articles, options: ReadingOptions | None, on_fault: ErrorHandler
) -> Iterator[Document]:
    summary = ReadingSummary()
    yield from convert_articles(articles, options, on_fault, summary)
    for note in summary.format_notes():
        _logger.warning("%s", note)


def _describe_batch(documents: list[Document]) -> str:
    return f"the batch of articles {documents[0].id!r} to {documents[-1].id!r}"
