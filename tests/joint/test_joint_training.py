"""Training, export and fine-tuning, on a tiny encoder and generated articles."""

import random

import numpy as np
import pytest
import torch

from eventlens.documents import SPLITS, Document
from eventlens.inference.bundle import JOINT, PRETRAINED_DIRECTORY, write_manifest
from eventlens.inference.model import JointModel
from eventlens.joint.checkpoints import load_checkpoint
from eventlens.joint.examples import collate_examples, make_gold_targets, split_document
from eventlens.joint.export import TorchBackend
from eventlens.joint.settings import JointSettings
from eventlens.joint.training import (
    compute_loss,
    encode_documents,
    find_labeled_layers,
    train_joint,
)
from eventlens.text.sentences import ensure_sentences

VERBS = {"arrested": "Arrest", "killed": "Death", "hit": "Attack"}


def make_article(rng):
    """Return "AGENT [never] VERB PATIENT on DAY. It VERB again." with every layer labeled."""
    agent, patient = rng.sample(["police", "people", "workers", "officials"], 2)
    verb, day, is_negated = (
        rng.choice(list(VERBS)),
        rng.choice(["Monday", "Friday"]),
        rng.random() < 0.3,
    )
    text = f"{agent} {'never ' * is_negated}{verb} {patient} on {day}. It {verb} again."

    def find_span(word, start=0):
        return {"start": text.index(word, start), "end": text.index(word, start) + len(word)}

    arguments = [find_span(agent) | {"role": "agent"}, find_span(patient) | {"role": "patient"}]
    first = find_span(verb) | {"type": VERBS[verb], "ground": "Foreground", "arguments": arguments}
    first |= {"factuality": "negated" if is_negated else "factual", "time": 0}
    first["date"] = {"Monday": "2021-03-08", "Friday": "2021-03-05"}[day]
    second = find_span(verb, first["end"]) | {
        "type": VERBS[verb],
        "ground": "BPast",
        "arguments": [],
    }
    link = {"kind": "temporal", "source": 1, "target": 0, "label": "before"}
    events = [first, second | {"factuality": "factual"}]
    return Document(
        text=text, date="2021-03-10", times=[find_span(day)], events=events, links=[link]
    )


def make_splits(convert=lambda document: document):
    rng = random.Random(0)
    return {
        split: [convert(make_article(rng)) for _ in range(48 if split == "train" else 12)]
        for split in SPLITS
    }


def make_settings(model, epochs):
    return JointSettings(
        model=str(model),
        epochs=epochs,
        batch_size=8,
        learning_rate=3e-3,
        head_scale=1,
        layer_decay=1,
    )


@pytest.fixture(scope="module")
def trained(tiny_bert, tmp_path_factory):
    bundle = tmp_path_factory.mktemp("bundle")
    result = train_joint({"news": make_splits()}, make_settings(tiny_bert, 25), bundle / JOINT)
    write_manifest(bundle)
    return bundle, result


def test_exported_model_has_learned_each_labeled_layer(trained):
    scores = trained[1].scores["test"]["news"]
    names = {"trigger", "type", "ground", "nonfactual", "argument", "date", "temporal"}
    assert scores.keys() == names | {"date_agreement"}
    assert min(scores.values()) >= 90, scores


def test_unlabeled_layers_are_not_predicted(trained):
    model = JointModel.load(trained[0] / JOINT)
    (document,) = model.annotate([Document(text="police hit workers on Monday. It hit again.")])
    assert [event.frame for event in document.events] == [None, None]
    assert {link.kind for link in document.links} == {"temporal"}


def test_fine_tuning_learns_new_labels_and_keeps_other_layers(trained, tmp_path):
    def convert(document):
        events = [
            {
                "start": event.start,
                "end": event.end,
                "type": "Legal" if event.type == "Arrest" else "Violence",
                "arguments": [a.model_copy(update={"role": "victim"}) for a in event.arguments[1:]],
            }
            for event in document.events
        ]
        return Document(text=document.text, events=events)

    result = train_joint(
        {"own": make_splits(convert)}, make_settings(trained[0], 10), tmp_path / "out"
    )
    assert result.scores["test"]["own"]["type"] >= 90
    text = "police never arrested workers on Monday. It arrested again."
    (document,) = JointModel.load(tmp_path / "out").annotate(
        [Document(text=text, date="2021-03-10")]
    )
    event = document.events[0]
    assert (event.type, event.factuality, event.date) == ("Legal", "negated", "2021-03-08")
    assert {argument.role: argument.text for argument in event.arguments} == {
        "agent": "police",
        "patient": "workers",
        "victim": "workers",
    }


def test_int8_graphs_agree_with_torch():
    checkpoint = load_checkpoint(PRETRAINED_DIRECTORY / JOINT)
    text = "A bomb exploded in Norrby on Monday. The blast killed nine people, police said. " * 3
    document = ensure_sentences(Document(text=text, headline="Bomb kills nine"))
    actual = JointModel.load(PRETRAINED_DIRECTORY / JOINT).predict(document)
    expected = JointModel(checkpoint.assets, TorchBackend(checkpoint.network)).predict(
        actual.document
    )
    assert len(actual.document.events) >= 9
    for name, probabilities in expected.scores.events.items():
        assert np.abs(actual.scores.events[name] - probabilities).mean() < 0.02, name
    for name in ("coreference", "subevent", "temporal"):
        difference = getattr(actual.scores, name) - getattr(expected.scores, name)
        assert np.abs(difference).mean() < 0.02, name


def test_padding_does_not_change_outputs(trained):
    checkpoint = load_checkpoint(trained[0] / JOINT)
    short = make_splits()["train"][0]
    long = Document(
        text="police hit workers and people on Friday. " * 9, events=[{"start": 7, "end": 10}]
    )
    examples = encode_documents([short, long], checkpoint.assets)
    with torch.no_grad():
        alone, padded = (
            checkpoint.network(collate_examples(batch, torch.device("cpu")))
            for batch in (examples[:1], examples)
        )
    for name, logits in alone.items():
        actual = padded[name].softmax(-1)[tuple(map(slice, logits.shape))]
        torch.testing.assert_close(actual, logits.softmax(-1), atol=1e-4, rtol=0)


def test_masked_layers_get_no_gradient(trained):
    checkpoint = load_checkpoint(trained[0] / JOINT)
    (example,) = encode_documents(make_splits()["train"][:1], checkpoint.assets)
    example.targets.update(make_gold_targets(example, ["ground"], checkpoint.assets.config))
    compute_loss(checkpoint.network, [example]).backward()
    heads = checkpoint.network.heads
    assert heads.ground.weight.grad.any()
    assert heads.event_type.weight.grad is checkpoint.network.encoder.trigger.weight.grad is None


def test_only_the_first_corpus_defines_triggers_and_types():
    splits = make_splits()
    others = {"ground", "factuality", "argument", "time", "temporal"}
    assert find_labeled_layers(splits, defines_triggers=False) == others
    assert find_labeled_layers(splits, defines_triggers=True) == others | {"trigger", "type"}


def test_splitting_a_long_document_keeps_its_text_and_events():
    sentence = "Police hit workers. "
    events = [{"start": start + 7, "end": start + 10} for start in range(0, 10_000, len(sentence))]
    document = Document(text=sentence * 500, events=events)
    parts = list(split_document(document))
    assert len(parts) > 1
    assert "".join(part.text for part in parts) == document.text
    assert [p.text[e.start : e.end] for p in parts for e in p.events] == ["hit"] * 500
