"""Documents for the feature tests."""

import re

from eventlens.documents import Document, Event, Sentence


def make_document(markup, **fields):
    """Return the document of `markup`, in which `|` separates sentences and `[...]` is an event."""
    text, sentences, events = "", [], []
    for sentence in filter(None, markup.split("|")):
        text += " " * bool(text)
        start = len(text)
        for index, part in enumerate(re.split(r"[\[\]]", sentence)):
            if index % 2:
                events.append(Event(start=len(text), end=len(text) + len(part)))
            text += part
        sentences.append(Sentence(start=start, end=len(text)))
    return Document(text=text, sentences=sentences, events=events, **fields)
