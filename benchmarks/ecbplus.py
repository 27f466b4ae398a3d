"""Stories on the test topics of ECB+: article grouping and cross-article event coreference.

The topic directories are not used: all articles of a split are grouped together.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from eventlens import Annotator
from eventlens.corpora.loading import load_corpus
from eventlens.documents import Document, Event, Split
from eventlens.evaluation.coreference import score_clusters
from eventlens.evaluation.metrics import to_percent
from eventlens.stories.building import prepare_articles
from eventlens.stories.grouping import group_articles
from eventlens.stories.mentions import EventMention, collect_mentions
from eventlens.stories.merging import Cluster, merge_mentions

_TFIDF_THRESHOLDS = tuple(step / 40 for step in range(2, 20))


def measure(split: Split = "test") -> dict[str, Any]:
    """Return the scores and baselines on `split`."""
    splits = load_corpus("ecbplus").splits
    gold = prepare_articles(splits[split])
    stories = collect_story_mentions(complete_gold_mentions(gold))
    clusters = [cluster for mentions in stories for cluster in merge_mentions(mentions)]
    raw = list(
        Annotator.load().stream(
            item.model_copy(update={"events": None, "links": None}) for item in gold
        )
    )
    raw_clusters = [item for story in collect_story_mentions(raw) for item in merge_mentions(story)]
    scores = score_mentions(gold, clusters)
    dev = splits["dev"]
    threshold = max(_TFIDF_THRESHOLDS, key=lambda t: _score_stories(dev, _cluster_tfidf(dev, t)))
    return {
        "ecbplus": {
            "conll_f1": scores.pop("f1"),
            **scores,
            "conll_f1_without_singletons": score_mentions(gold, clusters, 2)["f1"],
            "raw_text_conll_f1": score_mentions(gold, raw_clusters)["f1"],
            "raw_text_conll_f1_without_singletons": score_mentions(gold, raw_clusters, 2)["f1"],
            "same_lemma_conll_f1": score_mentions(gold, _cluster_lemmas(stories))["f1"],
            "story_pair_f1": _score_stories(gold, group_articles(gold)),
            "tfidf_story_pair_f1": _score_stories(gold, _cluster_tfidf(gold, threshold)),
            "articles": len(gold),
            "mentions": sum(map(len, stories)),
        }
    }


def strip_annotations(document: Document) -> Document:
    """Return `document` with the spans of its events, but no event fields and no links."""
    events = document.events or []
    return document.with_events([Event(start=e.start, end=e.end, text=e.text) for e in events])


def complete_gold_mentions(documents: Iterable[Document]) -> list[Document]:
    """Return `documents` with their gold spans, and the pretrained model's fields and links."""
    return list(Annotator.load().stream(map(strip_annotations, documents)))


def collect_story_mentions(documents: Iterable[Document]) -> list[list[EventMention]]:
    """Group `documents` as `build_stories` does, and return the mentions of each story."""
    articles = prepare_articles(documents)
    return [collect_mentions([articles[i] for i in group]) for group in group_articles(articles)]


def get_gold_cluster(mention: EventMention) -> str:
    """Return the corpus's cluster id of `mention`, which must be a gold mention."""
    return str((mention.document.meta or {})["clusters"][mention.event_index])


def score_mentions(
    gold: Sequence[Document], clusters: Iterable[Cluster], min_size: int = 1
) -> dict[str, float]:
    """Return the CoNLL scores of `clusters`, leaving out clusters below `min_size` on both sides.

    A mention matches the first unmatched `gold` mention that it overlaps, an exact match first.
    Only mentions in validated sentences are scored, because the others have no labels.
    """
    gold_clusters = defaultdict(list)
    unmatched = {}
    for document in gold:
        unmatched[document.id] = dict(enumerate(document.events or []))
        for index, cluster_id in enumerate((document.meta or {})["clusters"]):
            gold_clusters[cluster_id].append((document.id, index))

    def match_mention(mention: EventMention) -> Hashable:
        events, span = unmatched[mention.document.id], (mention.event.start, mention.event.end)
        indices = [
            i for i, event in events.items() if event.start < span[1] and span[0] < event.end
        ]
        if not indices:
            return mention.document.id, span
        index = min(indices, key=lambda i: (events[i].start, events[i].end) != span)
        del events[index]
        return mention.document.id, index

    predicted = [list(map(match_mention, filter(_is_validated, cluster))) for cluster in clusters]
    return score_clusters(
        [cluster for cluster in gold_clusters.values() if len(cluster) >= min_size],
        [cluster for cluster in predicted if len(cluster) >= min_size],
    )


def _is_validated(mention: EventMention) -> bool:
    return mention.sentence_index in (mention.document.meta or {})["validated_sentences"]


def _group_by[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _cluster_lemmas(stories: Sequence[list[EventMention]]) -> list[Cluster]:
    """Baseline: in each story, mentions corefer if spaCy gives their heads the same lemma."""
    import spacy

    nlp = spacy.load("en_core_web_sm", exclude=["ner"])
    parses: dict[tuple[str, int], Any] = {}

    def get_lemma(mention: EventMention) -> str:
        start, event = mention.sentence.start, mention.event
        if (key := (mention.document.id, start)) not in parses:
            parses[key] = nlp(mention.document.text[start : max(mention.sentence.end, event.end)])
        span = parses[key].char_span(
            event.start - start, event.end - start, alignment_mode="expand"
        )
        return str(span.root.lemma_).lower()

    return [cluster for mentions in stories for cluster in _group_by(mentions, get_lemma)]


def _cluster_tfidf(documents: Sequence[Document], threshold: float) -> list[list[int]]:
    """Baseline: average-link clustering of TF-IDF vectors, down to the similarity `threshold`."""
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True)
    vectors = vectorizer.fit_transform(document.text for document in documents)
    labels = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=1 - threshold
    ).fit_predict(1 - (vectors @ vectors.T).toarray())
    return _group_by(range(len(documents)), labels.__getitem__)


def _score_stories(documents: Sequence[Document], groups: Sequence[Sequence[int]]) -> float:
    """Return the F1 of the pairs of `documents` that `groups` put in one story."""
    story_ids = [(document.meta or {})["story"] for document in documents]

    def count_pairs(indices: Iterable[int]) -> int:
        return sum(math.comb(count, 2) for count in Counter(story_ids[i] for i in indices).values())

    predicted_count = sum(math.comb(len(group), 2) for group in groups)
    gold_count = count_pairs(range(len(documents)))
    return to_percent(2 * sum(map(count_pairs, groups)), predicted_count + gold_count)
