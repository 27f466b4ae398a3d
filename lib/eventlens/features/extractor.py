"""Extraction of several feature groups in one call, with the jobs that the stages use."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

from eventlens.documents import Document
from eventlens.features.dates import compute_event_dates
from eventlens.features.frames.jobs import compute_event_frames, make_frames_job
from eventlens.features.java.discourse import discourse_job
from eventlens.features.java.heideltime import heideltime_job
from eventlens.features.model import DocumentFeatures
from eventlens.features.parsing import make_parse_job, to_split_text
from eventlens.features.settings import FeatureSettings, Group
from eventlens.features.syntax import compute_event_syntax
from eventlens.runtime.jobs import Job, run_job

type Runner = Callable[[list[Any]], list[Any]]  # a started job
type Submit = Callable[..., Callable[[], Any]]  # schedules a call, returns a getter of its result

_PARSE_GROUPS: frozenset[Group] = frozenset({"syntax", "frames", "dates"})
_JAVA_GROUPS: frozenset[Group] = frozenset({"discourse", "dates"})


class FeatureExtractor:
    """A context manager that keeps models and JVMs loaded between calls, and caches no results.

    The JVMs start on entry and run in the background. Python models are loaded on first use.

    Args:
        settings: The models to use.
        groups: The feature groups to extract.
    """

    def __init__(self, settings: FeatureSettings, groups: Iterable[Group]) -> None:
        self.settings = settings
        self.groups = frozenset(groups)
        self._stack = ExitStack()
        self._runners: dict[Group, Runner] = {}

    def __enter__(self) -> Self:
        # Entered first so that it exits last, after the JVMs that its threads may be waiting for.
        self._executor = self._stack.enter_context(ThreadPoolExecutor(len(_JAVA_GROUPS)))
        try:
            for group in self.groups & _JAVA_GROUPS:
                self._get_runner(group)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._runners.clear()
        self._stack.close()

    def extract(self, documents: Sequence[Document]) -> list[DocumentFeatures]:
        """Return the features of each of `documents`, which must have sentences and events."""
        return _extract_groups(documents, self.groups, self._get_runner, self._submit)

    def _get_runner(self, group: Group) -> Runner:
        if group not in self._runners:
            job = _make_job(group, self.settings)
            self._runners[group] = self._stack.enter_context(job.start())
        return self._runners[group]

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        return self._executor.submit(function, *arguments).result


def extract_features(
    documents: Sequence[Document], settings: FeatureSettings, groups: Iterable[Group]
) -> list[DocumentFeatures]:
    """Extract features one tool at a time, through the result cache that the stages use.

    Args:
        documents: Documents with sentences and events.
        settings: The models to use.
        groups: The feature groups to extract.

    Returns:
        Each document's features.
    """

    def get_runner(group: Group) -> Runner:
        return partial(run_job, _make_job(group, settings))

    return _extract_groups(documents, frozenset(groups), get_runner, partial)


def _make_job(group: Group, settings: FeatureSettings) -> Job[Any, Any]:
    match group:
        case "syntax":
            return make_parse_job(settings.parser)
        case "embeddings":
            from eventlens.features.embeddings import make_embedding_job  # imports torch

            return make_embedding_job(settings.embedding_model, settings.vectors == "static")
        case "frames":
            return make_frames_job(settings)
        case "discourse":
            return discourse_job(settings.workers)
        case "dates":
            return heideltime_job(settings.workers)


def _extract_groups(
    documents: Sequence[Document],
    groups: frozenset[Group],
    get_runner: Callable[[Group], Runner],
    submit: Submit,
) -> list[DocumentFeatures]:
    texts = [to_split_text(document) for document in documents]
    pending, columns = {}, dict[str, Sequence[Any]]()
    if "discourse" in groups:
        pending["discourse"] = submit(get_runner("discourse"), texts)
    parses = get_runner("syntax")(texts) if groups & _PARSE_GROUPS else []
    if "dates" in groups:
        pending["dates"] = submit(compute_event_dates, documents, parses, get_runner("dates"))
    if "syntax" in groups:
        columns["syntax"] = list(map(compute_event_syntax, documents, parses, strict=True))
    if "frames" in groups:
        columns["frames"] = compute_event_frames(documents, parses, get_runner("frames"))
    if "embeddings" in groups:
        from eventlens.features.embeddings import compute_event_vectors

        columns["vectors"] = compute_event_vectors(documents, get_runner("embeddings"))
    columns |= {name: get_result() for name, get_result in pending.items()}
    return [
        DocumentFeatures(**{name: values[index] for name, values in columns.items()})
        for index in range(len(documents))
    ]
