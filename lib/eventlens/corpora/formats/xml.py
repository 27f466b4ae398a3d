"""XML parsing, and HiEve (Glavaš et al. 2014): subevents and coreference, a file an article."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from eventlens.corpora.context import LabeledSpan, ReadContext
from eventlens.documents import Document, Event, Link, LinkKind
from eventlens.runtime.errors import InputError

_HIEVE_LINKS: dict[str, tuple[LinkKind, str]] = {
    "SuperSub": ("subevent", "parent-child"),
    "Coref": ("coreference", "same"),
}


def parse_xml(path: Path) -> ElementTree.Element:
    """Return the root element of `path`, or raise `InputError` if it is not well-formed."""
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is truncated or is not XML: {error}.") from error


def read_hieve(path: Path, context: ReadContext) -> Iterator[Document]:
    """Yield the HiEve article in `path`, reporting to `context`."""
    root = parse_xml(path)
    text = root.findtext("Text", "")
    with context.collect_errors(str(path)):
        events: dict[str, Event] = {}
        for mention in root.iter("EventMentionInfo"):
            start, word = int(mention.findtext("Position", "")), mention.findtext("AnchorText", "")
            trigger = LabeledSpan((start, start + len(word)), word, mention.findtext("Type", ""))
            if event := context.build_event(text, trigger, str(path)):
                events[mention.findtext("ID", "")] = event

        indices = {event_id: index for index, event_id in enumerate(events)}
        links = []
        for relation in root.iter("HierarchyRelationInfo"):
            parent, child, name = (
                relation.findtext(key, "") for key in ("SuperEventID", "SubEventID", "Type")
            )
            if parent not in indices or child not in indices or name not in _HIEVE_LINKS:
                raise ValueError(f'cannot read the "{name}" link from event {parent} to {child}.')
            kind, label = _HIEVE_LINKS[name]
            links.append(
                Link(kind=kind, source=indices[parent], target=indices[child], label=label)
            )
        yield Document(id=path.stem, text=text, events=list(events.values()), links=links)
