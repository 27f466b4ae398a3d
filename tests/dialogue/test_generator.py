import dataclasses
import pickle
import shutil

import pytest
from pydantic import TypeAdapter, ValidationError

from eventlens.dialogue import generator as generation
from eventlens.dialogue.generator import (
    Generator,
    compute_generation_metrics,
    generate_dialogues,
    make_generation_job,
)
from eventlens.dialogue.settings import GeneratorSettings, Prompt, get_base_model
from eventlens.documents import Dialogue, Document, Sentence
from eventlens.runtime.errors import EventlensError
from eventlens.runtime.files import read_json, write_json


def make_documents(sentences):
    return [Document(text=text, sentences=[Sentence(start=0, end=len(text))]) for text in sentences]


@pytest.mark.parametrize(
    ("prompt", "language", "expected"),
    [
        (0, "en", "It sank."),
        (1, "en", "It sank. What happened?"),
        (3, "zh", "It sank.这句话描述了什么事件?"),
        ("Who did it?", "en", "It sank. Who did it?"),
    ],
)
def test_prompt_follows_the_sentence(make_generator, prompt, language, expected):
    generator = make_generator("gpt2", prompt, language)
    assert generator.layout.decode(generator.encode_prompts(["It sank."])[0]) == expected
    assert generator.generate(["It sank."])["It sank."].prompt == expected[8:].strip()


@pytest.mark.parametrize("prompt", [5, -1, True, 1.5, None, "", "3"])
def test_invalid_prompt_error_lists_accepted_values(prompt):
    with pytest.raises(ValidationError, match="1 to 4, or a sentence"):
        TypeAdapter(Prompt).validate_python(prompt)


@pytest.mark.parametrize(
    ("format", "language", "with_roles", "model"),
    [
        ("auto", "en", True, "SmolLM2"),
        ("auto", "zh", True, "bert-base-chinese"),
        ("auto", "zh", False, "SmolLM2"),
        ("narrative", "en", False, "gpt2"),
    ],
)
def test_default_model_depends_on_format_language_and_roles(format, language, with_roles, model):
    assert model in get_base_model(GeneratorSettings(format=format), language, with_roles)


def test_narrative_is_one_full_length_continuation(make_generator, sentences):
    generator = make_generator("gpt2", format="narrative")
    single_turn = make_generator("gpt2", format="narrative", turns=1, reply_tokens=24)
    dialogues = generator.generate_ids(sentences)
    assert {len(reply) for replies in dialogues for reply in replies} == {8}
    assert [[[*a, *b, *c]] for a, b, c in dialogues] == single_turn.generate_ids(sentences)
    assert generator.encode_prompts(sentences) == generator.layout.encode(sentences)


def test_fewer_turns_give_a_prefix_of_the_replies(make_generator, sentences):
    generator = make_generator("llama")
    expected = [replies[:1] for replies in generator.generate_ids(sentences)]
    assert generator.generate_ids(sentences, turns=1) == expected


def test_too_many_turns_raises(make_generator):
    with pytest.raises(EventlensError, match=r"Raise generator\.turns"):
        make_generator("llama").generate(["It sank."], turns=4)


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_empty_inputs_are_accepted(make_generator, architecture):
    assert make_generator(architecture, 0).generate([]) == {}
    assert len(make_generator(architecture, 0).generate([""])[""].replies) == 3


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "cdial"])
def test_long_sentence_is_truncated_and_counted(make_generator, architecture):
    generator, long_text = make_generator(architecture), "The ferry sank and " * 5000
    dialogues = generator.generate([long_text, long_text + "rose", "It sank."])
    assert dialogues[long_text] == dialogues[long_text + "rose"]
    assert compute_generation_metrics(generator, dialogues)["sentences_cut"] == 2


def test_replies_exceeding_the_context_raise(make_generator):
    with pytest.raises(EventlensError, match="context length is 128"):
        make_generator("gpt2", reply_tokens=50)


def test_directory_is_relocatable(make_generator, sentences, tmp_path):
    generator = make_generator("llama")
    moved = shutil.copytree(generator.directory, tmp_path / "moved")
    assert Generator.load(moved).generate(sentences) == generator.generate(sentences)
    files = [file for file in moved.rglob("*") if file.is_file()]
    assert not [file for file in files if bytes(tmp_path.parent) in file.read_bytes()]


def test_newer_format_raises(make_generator, tmp_path):
    config = read_json(make_generator("llama").directory / "generator.json")
    write_json(tmp_path / "generator.json", {**config, "version": 2})
    with pytest.raises(EventlensError, match="Upgrade eventlens"):
        Generator.load(tmp_path)


def test_empty_and_repeated_replies_are_counted(make_generator):
    dialogues = {"a": Dialogue(replies=["", "", "a"]), "b": Dialogue(replies=["a", "c", "c"])}
    metrics = compute_generation_metrics(make_generator("llama"), dialogues)
    assert (metrics["empty_replies"], metrics["repeated_replies"]) == (2, 2)
    assert metrics["speakers"] == "the pretrained model"


def test_interrupted_job_resumes(make_generator, sentences, cold_scratch, monkeypatch):
    generator, generate, chunks = make_generator("llama"), Generator.generate, []
    expected = generator.generate(sentences)
    job = pickle.loads(
        pickle.dumps(dataclasses.replace(make_generation_job(generator), chunk_size=2))
    )

    def generate_with_interrupt(self, chunk):
        chunks.append(chunk)
        if len(chunks) == 2:
            raise KeyboardInterrupt
        return generate(self, chunk)

    monkeypatch.setattr(generation, "make_generation_job", lambda _: job)
    monkeypatch.setattr(Generator, "generate", generate_with_interrupt)
    with pytest.raises(KeyboardInterrupt):
        generate_dialogues(generator, make_documents(sentences))
    assert generate_dialogues(generator, make_documents(sentences * 2)) == expected
    assert [len(chunk) for chunk in chunks] == [2, 2, 2, 2]


def test_changed_prompt_invalidates_cached_dialogues(make_generator, sentences, cold_scratch):
    generate_dialogues(make_generator("llama"), make_documents(sentences))
    other = make_generator("llama", 2)
    assert generate_dialogues(other, make_documents(sentences)) == other.generate(sentences)
