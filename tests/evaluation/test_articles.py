import pytest

from eventlens.documents import Document, Event
from eventlens.evaluation.articles import score_articles
from eventlens.runtime.errors import EventlensError


def article(text, name="", **grounds):
    events = [
        Event(start=text.index(word), end=text.index(word) + len(word), ground=ground)
        for word, ground in grounds.items()
    ]
    return Document(id=name, text=text, events=events)


def test_documents_are_paired_by_text_whatever_their_order():
    gold = [article("It sank.", sank=None), article("It burned.", burned=None)]
    assert score_articles(gold, gold[::-1])["trig_i"]["f1"] == 100


def test_ids_settle_repeated_texts():
    gold = [article("It sank.", "a", sank=None), article("It sank.", "b")]
    assert score_articles(gold, gold[::-1])["trig_i"]["f1"] == 100


def test_a_gold_document_without_a_prediction_is_named():
    with pytest.raises(EventlensError, match="Gold document a "):
        score_articles([article("It sank.", "a")], [article("It sank!", "a")])


def test_a_file_without_events_is_no_gold():
    with pytest.raises(EventlensError, match="nothing to score"):
        score_articles([Document(text="It sank.")], [article("It sank.")])


def test_end_to_end_counts_missed_and_spurious_events_but_not_unlabelled_ones():
    text = "sank burned missed extra unlabelled"
    gold = article(text, sank="Foreground", burned="BPast", missed="BPast", unlabelled=None)
    predicted = article(text, sank="Foreground", burned="BFut", extra="Other", unlabelled="Other")
    scores = score_articles([gold], [predicted])["ground"]
    assert scores["fine"]["end_to_end"] == {"precision": 33.33, "recall": 33.33, "f1": 33.33}
    assert scores["fine"]["on_found_events"]["micro_f1"] == 50
    assert scores["coarse"]["end_to_end"]["f1"] == 66.67
