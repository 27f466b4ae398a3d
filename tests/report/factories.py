"""Small documents, stories and run results for the report's tests."""

import re

from eventlens.documents import Argument, Dialogue, Document, Event, Link, TimeExpression
from eventlens.evaluation.comparison import compare_variants
from eventlens.report.results import AttentionWeights, RunResults, SplitPredictions
from eventlens.stories.model import Claim, Disagreement, Mention, Story, StoryEvent
from eventlens.text.sentences import ensure_sentences

LINK_KINDS = {"same": "coreference", "parent-child": "subevent", "child-parent": "subevent"}
MARKUP = '</script><!--<script>document.title="ran"</script><img src=x> &amp; {{ 7 * 7 }}'


def make_document(text, links=(), fields=None, **events):
    """Each keyword is a trigger with its fields. A link is "sank before rescued", then any score.

    An event's agent, patient, place and time are given by their text.
    """

    def find_span(words):
        start, end = re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text).span()
        return {"start": start, "end": end}

    times = []

    def make_event(trigger, time=None, **values):
        roles = [role for role in ("agent", "patient", "place") if role in values]
        arguments = [Argument(role=role, **find_span(values.pop(role))) for role in roles]
        if time:
            values["time"] = len(times)
            times.append(TimeExpression(**find_span(time)))
        return Event(**find_span(trigger), **{"ground": "Foreground"} | values, arguments=arguments)

    def make_link(source, label, target, score=None):
        source, target = map(list(events).index, (source, target))
        kind = LINK_KINDS.get(label, "temporal")
        return Link(kind=kind, source=source, target=target, label=label, score=score)

    document = Document(
        text=text,
        events=[make_event(trigger, **values) for trigger, values in events.items()],
        links=[make_link(*link.split()) for link in links],
        times=times,
        **fields or {},
    )
    return ensure_sentences(document)


def make_ferry_article():
    return make_document(
        "A ferry sank off Norrby on Monday, police said.\n"
        "The sinking follows a fire. An inquiry opens in May.",
        links=["sank same sinking"],
        fields={"id": "ferry", "headline": "Ferry sinks", "date": "2021-03-02"},
        sank={"type": "Disaster", "date": "2021-03-01", "frame": "Motion", "score": 0.984}
        | {"patient": "A ferry", "place": "Norrby", "time": "Monday", "factuality": "factual"},
        said={"type": "Statement", "ground": "Other", "agent": "police"},
        sinking={"type": "Disaster"},
        fire={"type": "Disaster", "ground": "BPast"},
        inquiry={"type": "Justice", "ground": "BFut", "factuality": "planned", "date": "2021-05"},
    )


def make_collection():
    """Return three articles and their two stories. The first story has a disputed toll."""

    def make_toll_article(name, date, text, **events):
        meta = {"Source": name.title(), "URL": f"https://{name}.example/1", "notes": "private"}
        fields = {"id": name, "headline": f"{name.title()} reports", "date": date, "meta": meta}
        return make_document(text, fields=fields, **events)

    death = {"type": "Death", "date": "2021-03-01", "factuality": "factual"}
    documents = [
        make_toll_article(
            "wire",
            "2021-03-02",
            "The wreck killed 12 people.",
            killed=death | {"patient": "12 people"},
        ),
        make_toll_article(
            "courier",
            "2021-03-04",
            "In all, 14 people died. The captain was not arrested in Zürich.",
            died=death | {"patient": "14 people"},
            arrested={"type": "Arrest", "factuality": "negated", "date": "2021-03-03"},
        ),
        make_toll_article(
            "gazette", "2021-04-09", "A dam burst.", burst={"type": "Accident", "ground": "BPast"}
        ),
    ]

    def make_event(rank, *locations, **fields):
        mentions = [
            Mention(article=documents[article].id, event=index, start=event.start, end=event.end)
            for article, index in locations
            for event in [documents[article].events[index]]
        ]
        best = documents[locations[0][0]].events[locations[0][1]]
        return StoryEvent(
            **best.model_dump(include={"type", "date", "factuality", "ground"}) | fields,
            rank=rank,
            trigger=best.text,
            sentence="",
            sources=[mention.article for mention in mentions],
            mentions=mentions,
        )

    claims = [
        Claim(value="12 people", articles=["wire"]),
        Claim(value="14 people", articles=["courier"]),
    ]
    toll = make_event(1, (0, 0), (1, 0), disagreements=[Disagreement(field="count", claims=claims)])
    return documents, [
        Story(
            id="s1",
            title="Shipwreck",
            articles=["wire", "courier"],
            events=[toll, make_event(2, (1, 1))],
        ),
        Story(id="s2", title="Flood", articles=["gazette"], events=[make_event(1, (2, 0))]),
    ]


def make_run_results(gold, predicted, reply="It went down."):
    """Return the results of a run whose test split is one document."""
    splits = {"train": [gold], "dev": [gold], "test": [gold]}
    predictions = {"dev": [predicted], "test": [predicted]}
    sentence = gold.sentence_texts()[0]
    summary = {"sentence": 70.0, "plain_mean": 0.0}
    return RunResults(
        articles=[predicted],
        tagger=SplitPredictions("hybrid", "ferries", [gold], [predicted]),
        classifier=SplitPredictions("logistic", "ferries", [gold], [predicted]),
        variants=compare_variants(splits, {"plain": [splits], "hybrid": [predictions]}),
        dialogues={sentence: Dialogue(prompt="What happened?", replies=[reply, "Oh dear."])},
        attention={"hybrid": AttentionWeights({sentence: [0.7, 0.3]}, summary)},
    )
