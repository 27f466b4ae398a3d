"""The papers' models in a bundle: the DESED tagger, and format 1's classifier and linker.

This is the only module through which the core reaches the papers' packages.
"""

import weakref
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING

from pydantic import BaseModel

from eventlens.documents import (
    UNTYPED,
    Document,
    Event,
    LinkKind,
    collect_sentences,
    invert_permutation,
)
from eventlens.features.settings import FeatureSettings, Group
from eventlens.inference.bundle import CLASSIFIER, GENERATOR, LINKS, TAGGER, Bundle

if TYPE_CHECKING:
    from eventlens.dialogue.generator import Generator
    from eventlens.features.extractor import FeatureExtractor
    from eventlens.features.model import DocumentFeatures
    from eventlens.grounding.classifier import GroundClassifier
    from eventlens.relations.linker import Linker
    from eventlens.tagger.tagger import Tagger


class Format1Config(BaseModel):
    """The fields of bundle.json that only format 1 has."""

    features: FeatureSettings | None = None  # None if the bundle only detects events
    groups: list[Group] = []  # the features that the classifier and the output need
    own_models: list[str] = []  # the fields of `features` that are paths within the bundle
    links: list[LinkKind] = []
    link_groups: list[Group] = []  # the features that the link models need


class PaperRunner:
    """Runs the models over a batch. Each is imported and loaded when it is first needed."""

    def __init__(self, bundle: Bundle, links: bool) -> None:
        self._directory = bundle.directory
        self._config = Format1Config.model_validate(bundle.manifest.model_extra)
        if not links:
            self._config.links, self._config.link_groups = [], []
        self._extractor: FeatureExtractor | None = None
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)

    def run(self, documents: list[Document]) -> list[Document]:
        """Return `documents`, which must have sentences, with what the models add to them."""
        if self._extractor is None and self._config.features:
            # Before the tagger, so that the JVMs start while it loads.
            self._extractor = self._start_extractor(self._config.features)
        documents = _apply_where(
            documents, lambda document: not document.has_typed_events(), self._detect_events
        )
        if self._extractor is None:
            return documents
        classify = partial(self._classify_and_link, self._extractor)
        return _apply_where(documents, lambda document: bool(document.events), classify)

    def close(self) -> None:
        """Stop the JVMs."""
        self._stack.close()
        self._extractor = None

    @cached_property
    def _tagger(self) -> Tagger:
        from eventlens.tagger.tagger import Tagger

        return Tagger.load(self._directory / TAGGER)

    @cached_property
    def _generator(self) -> Generator:
        from eventlens.dialogue.generator import Generator

        return Generator.load(self._directory / GENERATOR)

    @cached_property
    def _classifier(self) -> GroundClassifier:
        from eventlens.grounding.classifier import load_classifier

        return load_classifier(self._directory / CLASSIFIER)

    @cached_property
    def _linker(self) -> Linker:
        from eventlens.relations.linker import Linker

        return Linker.load({kind: self._directory / LINKS / kind for kind in self._config.links})

    def _start_extractor(self, settings: FeatureSettings) -> FeatureExtractor:
        from eventlens.features.extractor import FeatureExtractor

        config = self._config
        paths = {key: str(self._directory / getattr(settings, key)) for key in config.own_models}
        groups = {*config.groups, *config.link_groups}
        return self._stack.enter_context(
            FeatureExtractor(settings.model_copy(update=paths), groups)
        )

    def _detect_events(self, documents: list[Document]) -> list[Document]:
        turns = self._tagger.utterances
        dialogues = self._generator.generate(collect_sentences(documents), turns) if turns else None
        predictions = self._tagger.detect(documents, dialogues)
        return [
            document.model_copy(update={"events": _merge_types(document.events, predicted)})
            for document, predicted in zip(documents, predictions, strict=True)
        ]

    def _classify_and_link(
        self, extractor: FeatureExtractor, documents: list[Document]
    ) -> list[Document]:
        """Add frames, foreground labels and links. The models read events in text order."""
        orders = [document.get_event_order() for document in documents]
        ordered = list(map(Document.reorder_events, documents, orders, strict=True))
        features = extractor.extract(ordered)
        labels = self._classifier.label(ordered, features)
        results = []
        for document, extracted, grounds, order in zip(
            ordered, features, labels, orders, strict=True
        ):
            document = _fill_field(document, "frame", extracted.frames or [])
            document = _fill_field(document, "ground", grounds)
            if document.links is None and self._config.links:
                # The link models were trained on HeidelTime's dates. The output does not use them.
                dated = _fill_field(document, "date", _get_heideltime_dates(extracted))
                document.links = self._linker.link(dated, extracted)
            results.append(document.reorder_events(invert_permutation(order)))
        return results


def _apply_where(
    documents: list[Document],
    predicate: Callable[[Document], bool],
    transform: Callable[[list[Document]], list[Document]],
) -> list[Document]:
    """Return `documents`, with those that satisfy `predicate` transformed as one batch."""
    selected = list(filter(predicate, documents))
    transformed = iter(transform(selected) if selected else [])
    return [next(transformed) if predicate(document) else document for document in documents]


def _merge_types(given: list[Event] | None, predicted: list[Event]) -> list[Event]:
    """Keep `given` events. An untyped one takes the type of a `predicted` one that it overlaps."""
    if given is None:
        return predicted
    ends = [event.end for event in predicted]

    def get_predicted_type(event: Event) -> str:
        index = bisect_right(ends, event.start)
        overlaps = index < len(predicted) and predicted[index].start < event.end
        return (overlaps and predicted[index].type) or UNTYPED

    return [
        event.model_copy(update={"type": event.type or get_predicted_type(event)})
        for event in given
    ]


def _get_heideltime_dates(features: DocumentFeatures) -> list[str | None]:
    return [date.value for date in features.dates or []]


def _fill_field(document: Document, field: str, values: Sequence[str | None]) -> Document:
    """Return a copy in which each event whose `field` is unset has its entry of `values`."""
    events = [
        event.model_copy(update={field: getattr(event, field) or value})
        for event, value in zip(document.events or [], values, strict=True)
    ]
    return document.model_copy(update={"events": events})
