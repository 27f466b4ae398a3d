"""Frame identification as a job, with our model or from SEMAFOR's output.

SEMAFOR rewrites brackets, quotes and whitespace, so sentences are matched and offsets counted on
alphanumeric characters only. The order of its output lines is irrelevant.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

from pydantic import BaseModel, ValidationError

from eventlens.documents import Document, Event, Span, collect_sentences
from eventlens.features.frames.model import DEFAULT_MODEL_PATH, FrameModel
from eventlens.features.parsing import Parse, Tree
from eventlens.features.settings import FeatureSettings
from eventlens.runtime.cache import digest_code, digest_files, digest_values
from eventlens.runtime.errors import InputError, format_validation_error
from eventlens.runtime.jobs import Job

_NON_ALPHANUMERIC = re.compile(r"-[LR][RSC]B-|[\W_]")  # -LRB- stands for (


class _Target(BaseModel):
    name: str
    spans: list[Span]  # in tokens


class _Frame(BaseModel):
    target: _Target


class _Line(BaseModel):
    tokens: list[str] = []  # a sentence that failed has only an "error"
    frames: list[_Frame] = []


class SemaforOutput:
    """The JSON Lines output of SEMAFOR in the file `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._targets: dict[str, list[tuple[int, int, str]]] = {}  # start, end, frame
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    self._add_line(line, f"{path}, line {number}")

    def get_frames(self, document: Document) -> list[str | None]:
        """Return each event's frame in `document`: that of the target with the most overlap."""
        events, sentences = document.events or [], document.sentences or []
        frames = []
        for event, index in zip(events, document.sentence_indices(events), strict=True):
            sentence = sentences[index] if sentences else event
            targets = self._get_targets(document.text[sentence.start : sentence.end], document.id)
            start = len(_normalize_text(document.text[sentence.start : event.start]))
            end = start + len(_normalize_text(event.text))
            overlaps = {
                frame: min(end, target_end) - max(start, target_start)
                for target_start, target_end, frame in targets
                if target_start < end and start < target_end
            }
            frames.append(max(overlaps, key=overlaps.__getitem__, default=None))
        return frames

    def _add_line(self, text: bytes, location: str) -> None:
        try:
            line = _Line.model_validate_json(text)
        except ValidationError as error:
            raise InputError(
                f"{location} is not SEMAFOR's JSON: {format_validation_error(error)}"
            ) from error
        offsets = list(
            accumulate((len(_normalize_text(token)) for token in line.tokens), initial=0)
        )
        spans = [(span, frame.target.name) for frame in line.frames for span in frame.target.spans]
        if not all(span.start < span.end <= len(line.tokens) for span, _ in spans):
            raise InputError(f"{location}: a target lies outside the {len(line.tokens)} tokens.")
        targets = [(offsets[span.start], offsets[span.end], frame) for span, frame in spans]
        self._targets["".join(map(_normalize_text, line.tokens))] = targets

    def _get_targets(self, sentence: str, name: str) -> list[tuple[int, int, str]]:
        targets = self._targets.get(_normalize_text(sentence))
        if targets is None:
            raise InputError(
                f'{self._path} has no result for "{textwrap.shorten(sentence, 80)}" of the '
                f'document "{name}": SEMAFOR failed on that sentence, or did not receive it.\n'
                'Run SEMAFOR on it, or add a line with its "tokens" and no frames.'
            )
        return targets


def write_sentences(path: Path, documents: Iterable[Document]) -> None:
    """Write the sentences of `documents` to `path` as SEMAFOR's input, one per line."""
    lines = (" ".join(sentence.split()) + "\n" for sentence in collect_sentences(documents))
    path.write_text("".join(lines), encoding="utf-8", newline="\n")


def _normalize_text(text: str) -> str:
    return _NON_ALPHANUMERIC.sub("", text).lower()


Frames = list[str | None]


@dataclass(frozen=True)
class ParsedDocument:
    """The input of the frames job."""

    document: Document
    parse: Parse


type FindFrames = Callable[[list[ParsedDocument]], list[Frames]]


def compute_event_frames(
    documents: Sequence[Document], parses: Sequence[Parse], find_frames: FindFrames
) -> list[Frames]:
    """Identify the frames of all events.

    Args:
        documents: Documents with sentences and events.
        parses: Each document's parse.
        find_frames: Runs the job of `make_frames_job`.

    Returns:
        For each document, each event's frame or `None`.
    """
    return find_frames(
        [
            ParsedDocument(_strip_labels(doc), parse)
            for doc, parse in zip(documents, parses, strict=True)
        ]
    )


def make_frames_job(settings: FeatureSettings) -> Job[ParsedDocument, Frames]:
    """Return the job that uses `settings.semafor`, `settings.frame_model` or the shipped model."""
    path = Path(settings.semafor or settings.frame_model or DEFAULT_MODEL_PATH).absolute()
    if not path.is_file():
        setting = "semafor" if settings.semafor else "frame_model"
        raise InputError(f"{path} does not exist. Correct features.{setting}, or set it to null.")
    start = partial(_load_semafor_output if settings.semafor else _load_frame_model, path)
    code = digest_code("features/frames", "features/parsing.py")
    version = digest_values(bool(settings.semafor), digest_files([path]), code)
    return Job("frames", start, Frames, version, chunk_size=128)


def _strip_labels(document: Document) -> Document:
    """Keep only spans, so that a change of labels does not invalidate cached frames."""
    events = [Event(start=event.start, end=event.end) for event in document.events or []]
    return Document(id=document.id, text=document.text, sentences=document.sentences, events=events)


@contextmanager
def _load_frame_model(path: Path) -> Iterator[FindFrames]:
    model = FrameModel.load(path)

    def identify_frames(item: ParsedDocument) -> Frames:
        tree = Tree(item.document.text, item.parse)
        return [model.identify_frame(tree, event) for event in item.document.events or []]

    yield lambda items: [identify_frames(item) for item in items]


@contextmanager
def _load_semafor_output(path: Path) -> Iterator[FindFrames]:
    output = SemaforOutput(path)
    yield lambda items: [output.get_frames(item.document) for item in items]
