import shutil
from functools import cache

import pytest
import torch

from benchmarks.generation_baseline import generate_baseline
from eventlens.dialogue import reference
from eventlens.dialogue.formats import load_layout, load_model
from eventlens.dialogue.generator import Generator
from eventlens.dialogue.role_weights import get_role_path, load_role
from eventlens.dialogue.roles import IGNORE_INDEX, compute_loss, make_example, train_roles
from eventlens.dialogue.settings import GeneratorSettings, RoleSettings
from eventlens.documents import Conversation, Turn
from eventlens.runtime.errors import ModelError
from eventlens.runtime.files import read_json

TURNS = [
    Turn(role="reader", text="the ferry sank"),
    Turn(role="reporter", text="they fled"),
    Turn(role="reader", text="who said"),
]
CONVERSATIONS = [
    Conversation(turns=[Turn(role="reader", text=f"ferry {n} sank"), *TURNS[1:]]) for n in range(5)
]
CASES = [
    ("llama", "lora"),
    ("llama", "full"),
    ("gpt2", "lora"),
    ("gpt2", "full"),
    ("bert", "lora"),
    ("cdial", "lora"),
]


def has_event(texts):
    return ["sank" in text for text in texts]


@pytest.fixture(scope="module")
def train_test_roles(make_model, tmp_path_factory):
    @cache
    def train(architecture, method, epochs=3, attempt=0):
        settings = RoleSettings(
            method=method, lora_layers=2, epochs=epochs, learning_rate=1e-2, precision="fp32"
        )
        generator = GeneratorSettings(model=make_model(architecture))
        directory = tmp_path_factory.mktemp("trained") / "roles"
        train_roles(CONVERSATIONS, has_event, "en", generator, settings).save(directory)
        return directory

    return train


def load_merged_models(generator):
    models = [load_model(generator.model, generator.layout) for _ in generator.config.roles]
    for index, model in enumerate(models):
        model.load_state_dict(
            load_role(get_role_path(generator.directory, index), model), strict=False
        )
    return models


@pytest.mark.parametrize(("architecture", "method"), CASES)
def test_saved_roles_have_the_reported_perplexity(
    train_test_roles, make_generator, architecture, method
):
    generator = make_generator(architecture, roles=train_test_roles(architecture, method))
    layout, metrics = (
        generator.layout,
        read_json(train_test_roles(architecture, method) / "figures.json")["roles"],
    )
    assert list(metrics) == ["reporter", "reader"]
    for role, model in zip(metrics, load_merged_models(generator), strict=True):
        examples = [
            make_example(conversation.turns, role, layout, 100) for conversation in CONVERSATIONS
        ]
        scores = [
            (compute_loss(model, layout, [e]) / e.target_count).exp().item() for e in examples
        ]
        perplexity = metrics[role]["perplexity"]
        assert perplexity["after"] < perplexity["before"]
        assert any(score == pytest.approx(perplexity["after"], 1e-3, 0.01) for score in scores)


@pytest.mark.parametrize(("architecture", "method"), CASES[:5])
def test_roles_alternate_like_separate_models(
    train_test_roles, make_generator, sentences, architecture, method
):
    generator = make_generator(architecture, roles=train_test_roles(architecture, method))
    models = load_merged_models(generator)
    expected = [generate_baseline(models, generator, [sentence])[0] for sentence in sentences]
    assert generator.generate_ids(sentences) == expected
    assert expected != make_generator(architecture).generate_ids(sentences)


@pytest.mark.parametrize(("architecture", "method"), [("gpt2", "full"), ("bert", "lora")])
def test_precast_weights_match_autocast(
    train_test_roles, make_generator, sentences, monkeypatch, architecture, method
):
    generator = make_generator(
        architecture, roles=train_test_roles(architecture, method), precision="bf16"
    )
    replies = generator.generate_ids(sentences)
    assert generator.backend._model.get_output_embeddings().weight.dtype == torch.bfloat16
    monkeypatch.setattr(reference, "_cast_linear_layers", lambda *_: None)
    assert Generator.load(generator.directory).generate_ids(sentences) == replies


def test_each_role_learns_its_replies_and_stop_token(train_test_roles, make_generator):
    generator = make_generator(
        "llama", 0, roles=train_test_roles("llama", "full", epochs=30), turns=2
    )
    dialogue = generator.generate(["ferry 2 sank"])["ferry 2 sank"]
    assert dialogue.replies == ["they fled", "who said"]


def test_same_seed_gives_identical_files(train_test_roles):
    first, second = train_test_roles("llama", "lora"), train_test_roles("llama", "lora", attempt=1)
    for name in ("figures.json", "role-0.safetensors", "curves/reader.json"):
        assert (first / name).read_bytes() == (second / name).read_bytes()


def test_only_the_tokens_of_the_role_are_targets(make_model):
    layout = load_layout(make_model("llama"), "auto")
    example = make_example(TURNS, "reporter", layout, 100)
    targets = [label for label in example.labels if label != IGNORE_INDEX]
    assert layout.tokenizer.decode(targets) == "they fled<|im_end|>"
    assert example.tokens[1 - len(targets) :] == targets[:-1]


def test_truncated_example_has_no_stop_target(make_model):
    layout = load_layout(make_model("gpt2"), "auto")
    excerpt = [TURNS[0], Turn(role="reporter", text="they fled " * 50)]
    example = make_example(excerpt, "reporter", layout, 20)
    assert (
        example.is_truncated and len(example.tokens) == 20 and layout.eos_id not in example.labels
    )


def test_loss_is_independent_of_padding(make_model):
    layout = load_layout(make_model("llama"), "auto")
    model = load_model(make_model("llama"), layout)
    examples = [make_example(TURNS, role, layout, 100) for role in ("reporter", "reader")]
    expected = sum(compute_loss(model, layout, [example]) for example in examples)
    torch.testing.assert_close(compute_loss(model, layout, examples), expected)


@pytest.mark.parametrize(
    ("conversations", "format", "reason"),
    [
        ([], "auto", "no conversations"),
        (CONVERSATIONS, "narrative", "narrative control"),
        ([Conversation(turns=TURNS[1:])] * 3, "auto", "no role replies to an event"),
    ],
)
def test_untrained_result_has_a_reason(make_model, conversations, format, reason):
    generator = GeneratorSettings(model=make_model("llama"), format=format)
    roles = train_roles(conversations, has_event, "en", generator, RoleSettings())
    assert not roles.models and not roles.metrics["trained"]
    assert reason in roles.metrics["reason"]


def test_truncated_role_file_raises(train_test_roles, make_generator, tmp_path):
    generator = make_generator("llama", roles=train_test_roles("llama", "lora"))
    path = get_role_path(shutil.copytree(generator.directory, tmp_path / "copy"), 1)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ModelError, match=r"role-1\.safetensors is truncated"):
        Generator.load(path.parent).generate(["It sank."])


def test_changed_base_model_raises(make_model, tmp_path):
    base = shutil.copytree(make_model("llama"), tmp_path / "base")
    settings = GeneratorSettings(model=str(base))
    train_roles(CONVERSATIONS, has_event, "en", settings, RoleSettings()).save(tmp_path / "roles")
    shutil.copytree(make_model("qwen2"), base, dirs_exist_ok=True)
    with pytest.raises(ModelError, match="trained on other base weights"):
        Generator.create(tmp_path / "generator", settings, 1, "en", tmp_path / "roles")


def test_roles_keep_their_base_commit_when_the_branch_moves(make_model, mock_hub, tmp_path):
    commit = mock_hub.publish(make_model("llama"))
    settings = GeneratorSettings(model=f"{mock_hub.name}@main")
    train_roles(CONVERSATIONS, has_event, "en", settings, RoleSettings()).save(tmp_path / "roles")
    mock_hub.publish(make_model("qwen2"))
    generator = Generator.create(tmp_path / "generator", settings, 1, "en", tmp_path / "roles")
    assert generator.settings.model == f"{mock_hub.name}@{commit}"
