"""Synthetic documents whose links follow from their words, with synthetic features."""

import random
import zlib

import numpy as np

from eventlens.documents import Document, Link
from eventlens.features.java.model import DiscourseTree
from eventlens.features.model import Argument, DocumentFeatures, EventDate, EventSyntax
from eventlens.links.closure import compute_transitive_closure
from eventlens.relations.inputs import FeaturizedCorpus
from eventlens.relations.settings import RelationSettings

SUBEVENTS = {"war": ["shelled", "fled"], "match": ["scored", "fouled"]}
SETTINGS = RelationSettings(folds=3)


def make_article(document_id, words, grounds=None, links=None):
    """Return a document in which each of `words` is an event and a sentence."""
    starts = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist()
    spans = [{"start": starts[i], "end": starts[i] + len(word)} for i, word in enumerate(words)]
    grounds = grounds or [None] * len(words)
    events = [{**span, "ground": ground} for span, ground in zip(spans, grounds, strict=True)]
    text = " ".join(words)
    return Document(id=document_id, text=text, sentences=spans, events=events, links=links)


def make_features(document, hidden_size=8):
    """Return features in which each word has its own vector, frame and subject."""
    words = [event.text for event in document.events]
    seeds = [zlib.crc32(word.encode()) for word in words]
    vectors = [np.random.default_rng(seed).normal(size=hidden_size) for seed in seeds]
    return DocumentFeatures(
        syntax=[
            EventSyntax(i, i / len(words), i, word, arguments=[Argument("subject", word, word)])
            for i, word in enumerate(words)
        ],
        vectors=np.array(vectors, np.float32).reshape(-1, hidden_size),
        frames=words,
        dates=[EventDate()] * len(words),
        discourse=DiscourseTree(),
    )


def make_story(seed):
    """Return a story whose topic word corefers and is the parent of its `SUBEVENTS`.

    The temporal links between adjacent events follow from the foreground labels alone.
    """
    rng = random.Random(seed)
    topic = rng.choice(sorted(SUBEVENTS))
    words = rng.sample([topic, topic, *SUBEVENTS[topic], "said", "said", "rained"], 7)
    grounds = rng.choices(["Foreground", "BPast"], k=len(words))
    first, second = (index for index, word in enumerate(words) if word == topic)
    links = [Link(kind="coreference", source=first, target=second, label="same")]
    for index, word in enumerate(words):
        if word in SUBEVENTS[topic]:
            links.append(Link(kind="subevent", source=index, target=first, label="child-parent"))
        if index:
            label = "before" if grounds[index] == "BPast" else "after"
            links.append(Link(kind="temporal", source=index, target=index - 1, label=label))
    return make_article(f"s{seed}", words, grounds, compute_transitive_closure(links))


def make_corpus(train=60, dev=6, test=6):
    """Return a corpus with the given number of stories in each split."""
    stories = [make_story(seed) for seed in range(train + dev + test)]
    parts = stories[:train], stories[train : train + dev], stories[train + dev :]
    splits = dict(zip(("train", "dev", "test"), parts, strict=True))
    return FeaturizedCorpus(splits, {story.id: make_features(story) for story in stories})
