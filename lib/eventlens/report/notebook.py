"""A script-free view of one document, for notebooks."""

from collections import defaultdict

from eventlens.documents import Document, Event, TextSpan
from eventlens.report.excerpts import get_paragraph_offsets, split_segments
from eventlens.report.rendering import load_template, read_assets
from eventlens.text.sentences import ensure_sentences


def render_document(document: Document) -> str:
    """Return an HTML fragment with the marked text of `document` and a table of its events.

    The fragment has no script, makes no request, and its styles apply only to itself.
    """
    events = document.events or []
    arguments = [argument for event in events for argument in event.arguments or []]
    spans: list[TextSpan] = [*events, *arguments]
    offsets = get_paragraph_offsets(ensure_sentences(document))
    paragraphs = [
        [
            (text, next((span for span in covering if isinstance(span, Event)), None), covering)
            for text, covering in paragraph
        ]
        for paragraph in split_segments(document.text, spans, offsets)
    ]
    return load_template("notebook.html").render(
        document=document,
        paragraphs=paragraphs,
        rows=[(event, _group_arguments(event)) for event in events],
        roles=sorted({argument.role for argument in arguments}),
        style=read_assets("labels.css", "notebook.css"),
    )


def _group_arguments(event: Event) -> dict[str, list[str]]:
    texts_by_role = defaultdict(list)
    for argument in event.arguments or []:
        texts_by_role[argument.role].append(argument.text)
    return dict(texts_by_role)
