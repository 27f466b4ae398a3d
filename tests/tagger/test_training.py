import random
from functools import partial

import pytest

from eventlens.documents import Dialogue, Document, Event, Sentence
from eventlens.evaluation.triggers import score_triggers
from eventlens.runtime.files import read_json
from eventlens.storage import read_splits
from eventlens.tagger.experiment import analyze_dialogues, run_seeds
from eventlens.tagger.settings import TaggerRun, TaggerSettings
from eventlens.tagger.tagger import Tagger
from eventlens.tagger.training import train_tagger


def make_document(text, event_type=None):
    events = [Event(start=0, end=1, type=event_type)] if event_type else []
    return Document(text=text, sentences=[Sentence(start=0, end=len(text))], events=events)


def make_synthetic_task(type_source):
    """Return sentences that start with a trigger whose type is determined by `type_source`."""
    rng = random.Random(0)
    documents, dialogues = [], {}
    for number in rng.sample(range(1000, 10000), 240):
        event_type = rng.choice("yz")
        text = f"{event_type if type_source == 'trigger' else 'x'} {' '.join(str(number))}"
        documents.append(make_document(text, event_type))
        dialogues[text] = Dialogue(replies=[f"{event_type} {event_type} {event_type}"])
    return {"train": documents[:160], "dev": documents[160:180], "test": documents[180:]}, dialogues


def make_settings(encoder, epochs):
    return TaggerSettings(
        encoder=encoder, epochs=epochs, learning_rate=3e-3, head_scale=3, dropout=0, layer_decay=1
    )


@pytest.mark.parametrize("attention", ["plain", "token", "utterance", "hybrid"])
def test_only_dialogue_variants_learn_types_from_the_dialogue(tiny_bert, attention):
    splits, dialogues = make_synthetic_task("dialogue")
    tagger, _ = train_tagger(splits, dialogues, attention, 1, "en", make_settings(tiny_bert, 24), 0)
    predicted = map(
        Document.with_events, splits["test"], tagger.detect(splits["test"], dialogues), strict=True
    )
    f1 = score_triggers(splits["test"], list(predicted))["trig_c"]["f1"]
    assert f1 < 70 if attention == "plain" else f1 > 95


@pytest.fixture(scope="module")
def trained(tiny_bert, tmp_path_factory):
    splits, _ = make_synthetic_task("trigger")
    train = partial(train_tagger, splits, None, "plain", 0, "en", make_settings(tiny_bert, 6))
    directory = tmp_path_factory.mktemp("tagger") / "plain"
    run_seeds(train, [1, 2], splits, None, directory)
    return directory, splits, train


def test_saved_tagger_reproduces_saved_predictions(trained):
    directory, splits, _ = trained
    run = TaggerRun(**read_json(directory / "run.json"))
    saved = read_splits(directory / f"seed-{run.seed}.parquet")
    predicted = Tagger.load(directory / "tagger").detect(splits["test"])
    assert predicted == [document.events for document in saved["test"]]
    assert all(predicted)


def test_same_seed_gives_the_same_curve(trained):
    directory, _, train = trained
    _, curve = train(read_json(directory / "figures.json")["seed"])
    assert curve == read_json(directory / "curve.json")


def test_sentences_without_words_have_no_events(trained):
    tagger = Tagger.load(trained[0] / "tagger")
    assert [tagged.events for tagged in tagger.tag(["", " ", "\u200b"])] == [[], [], []]
    assert tagger.tag([]) == []


def test_dialogue_analysis_counts_consistent_dialogues(trained):
    cases = [
        (make_document("y 1", "y"), ["z 1 2 3 4", "y 1 2 3 4"]),
        (make_document("y 2", "y"), ["z 1 2 3 4", ""]),
        (make_document("3"), ["", ""]),
    ]
    dialogues = {case.text: Dialogue(replies=replies) for case, replies in cases}
    plain = Tagger.load(trained[0] / "tagger")
    metrics = analyze_dialogues([case for case, _ in cases], dialogues, plain)
    assert (metrics["p_event"], metrics["p_no_event"], metrics["p_consistent"]) == (50, 100, 66.67)
    assert metrics["words_a_dialogue"] == 5
