"""The event mentions of a story, each with the words and annotations that are compared."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from eventlens.documents import Document, Event, Sentence
from eventlens.links.chains import get_cluster_ids
from eventlens.stories.grouping import SparseVector, vectorize_article
from eventlens.stories.lexicon import WORD, Term, extract_terms, get_term
from eventlens.text.sentences import ensure_sentences

_MAX_CONTEXT_WORDS = 60  # on each side of a trigger, for text without sentence boundaries


@dataclass(frozen=True, slots=True)
class EventMention:
    """An event of one article."""

    document: Document
    article_index: int  # in the story
    article_vector: SparseVector
    event_index: int
    chain_id: int  # of its coreference chain in the article
    sentence_index: int
    trigger: Sequence[Term]
    head: Term  # the rarest word of the trigger
    left: Sequence[Term]  # the sentence before the trigger, nearest word first
    right: Sequence[Term]  # the sentence after the trigger
    head_coverage: float  # the fraction of the story's other articles that contain `head`

    @property
    def event(self) -> Event:
        return (self.document.events or [])[self.event_index]

    @property
    def sentence(self) -> Sentence:
        return (self.document.sentences or [])[self.sentence_index]


def collect_mentions(documents: Sequence[Document]) -> list[EventMention]:
    """Return the mentions of all events of `documents`, the articles of one story, in order."""
    article_terms = [extract_terms(document.text) for document in documents]
    frequencies = Counter(stem for terms in article_terms for stem in {t.stem for t in terms})
    mentions = []
    for article_index, (document, terms) in enumerate(zip(documents, article_terms, strict=True)):
        if not document.events:
            continue
        document = ensure_sentences(document)
        events, sentences = document.events or [], document.sentences or []
        starts = [match.start() for match in WORD.finditer(document.text)]
        vector = vectorize_article(document)
        chain_ids = get_cluster_ids(len(events), document.links or [])
        for index, sentence_index in enumerate(document.sentence_indices(events)):
            event, sentence = events[index], sentences[sentence_index]
            first, start, end, last = (
                bisect_left(starts, offset)
                for offset in (sentence.start, event.start, event.end, sentence.end)
            )
            trigger = terms[start:end] or [get_term(event.text)]
            head = max(trigger, key=lambda term: (not term.is_name, term.weight))
            mentions.append(
                EventMention(
                    document=document,
                    article_index=article_index,
                    article_vector=vector,
                    event_index=index,
                    chain_id=chain_ids[index],
                    sentence_index=sentence_index,
                    trigger=trigger,
                    head=head,
                    left=terms[max(first, start - _MAX_CONTEXT_WORDS) : start][::-1],
                    right=terms[end : min(last, end + _MAX_CONTEXT_WORDS)],
                    head_coverage=max(frequencies[head.stem] - 1, 0) / max(len(documents) - 1, 1),
                )
            )
    return mentions
