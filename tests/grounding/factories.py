"""Synthetic documents with foreground labels."""

from eventlens.documents import Document, Event, Sentence


def make_article(document_id, labeled_words, **fields):
    """Return a document with one sentence and one event for each (word, ground) pair."""
    text, events, sentences = "", [], []
    for word, ground in labeled_words:
        events.append(Event(start=len(text), end=len(text) + len(word), ground=ground))
        sentences.append(Sentence(start=len(text), end=len(text) + len(word) + 1))
        text += f"{word}. "
    return Document(id=document_id, text=text, events=events, sentences=sentences, **fields)
