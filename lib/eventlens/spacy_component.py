"""The annotator as a spaCy component: `nlp.add_pipe("eventlens")`."""

from collections.abc import Iterable, Iterator
from itertools import tee
from pathlib import Path
from shutil import copyfile
from typing import Any, Self

from spacy.language import Language
from spacy.tokens import Doc, Span

from eventlens.annotator import Annotator
from eventlens.documents import UNTYPED, Document
from eventlens.inference.bundle import (
    CARD,
    MANIFEST,
    get_default_location,
)
from eventlens.runtime.files import write_atomically

EVENT_FIELDS = ("score", "ground", "date", "frame", "factuality", "time", "arguments")
_BUNDLE = "bundle"  # the subdirectory of a saved component

for _name in ("headline", "date", "annotation"):
    if not Doc.has_extension(_name):
        Doc.set_extension(_name, default=None)
for _name in EVENT_FIELDS:
    if not Span.has_extension(_name):
        Span.set_extension(_name, default=None)


class EventComponent:
    """Reads `doc._.headline` and `doc._.date`, and fills `doc.spans[spans_key]`.

    All values that it sets are JSON types, so `doc.to_bytes()` and `DocBin` can serialize them.
    """

    def __init__(self, model: str | None, spans_key: str) -> None:
        self.spans_key = spans_key
        self._location: str | Path = model or get_default_location()
        self._annotator: Annotator | None = None

    @property
    def annotator(self) -> Annotator:
        """The annotator. It loads on first use, since `from_disk` may replace its bundle."""
        if self._annotator is None:
            self._annotator = Annotator.load(self._location)
        return self._annotator

    def __call__(self, doc: Doc) -> Doc:
        """Annotate `doc` in place and return it."""
        (annotated,) = self.pipe([doc])
        return annotated

    def pipe(self, docs: Iterable[Doc], batch_size: int | None = None) -> Iterator[Doc]:
        """Annotate `docs` in place and yield them in order. `batch_size` is ignored."""
        inputs, outputs = tee(docs)
        articles = (
            {"text": doc.text, "headline": doc._.headline, "date": doc._.date} for doc in inputs
        )
        for document, doc in zip(self.annotator.stream(articles), outputs, strict=True):
            yield self._set_annotations(doc, document)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Copy the bundle into the directory `path`, so that a saved pipeline is portable."""
        bundle = self.annotator.bundle
        with write_atomically(Path(path, _BUNDLE)) as directory:
            for name in (MANIFEST, CARD, *bundle.manifest.files):
                if (bundle.directory / name).is_file():  # the card is optional
                    (directory / name).parent.mkdir(parents=True, exist_ok=True)
                    copyfile(bundle.directory / name, directory / name)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """Use the bundle that `to_disk` saved in the directory `path`, if there is one."""
        if Path(path, _BUNDLE).exists():
            self._annotator = Annotator.load(Path(path, _BUNDLE))
        return self

    def _set_annotations(self, doc: Doc, document: Document) -> Doc:
        annotation: dict[str, Any] = document.model_dump(
            mode="json", include={"times", "events", "links"}
        )
        spans = []
        for event in annotation["events"] or []:
            # A trigger may be part of one spaCy token, as in "fire/flood".
            label = event["type"] or UNTYPED
            span = doc.char_span(event["start"], event["end"], label, alignment_mode="expand")
            assert span is not None  # "expand" always finds tokens
            for field in EVENT_FIELDS:
                span._.set(field, event[field])
            spans.append(span)
        doc.spans[self.spans_key] = spans
        doc._.annotation = annotation
        doc._.date = document.date and document.date.isoformat()  # msgpack has no date type
        doc._.headline = document.headline
        return doc


@Language.factory("eventlens", default_config={"model": None, "spans_key": "events"})
def make_component(nlp: Language, name: str, model: str | None, spans_key: str) -> EventComponent:
    """Create the component.

    Args:
        nlp: The pipeline.
        name: The component's name in it.
        model: A bundle's directory or "pretrained". The default is models/bundle if it exists,
            otherwise the pretrained bundle.
        spans_key: The key of the events in `doc.spans`.
    """
    return EventComponent(model, spans_key)
