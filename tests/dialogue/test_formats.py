import shutil

import pytest
import torch
from transformers import AutoTokenizer

from eventlens.dialogue.formats import load_layout, load_model
from eventlens.dialogue.reference import get_token_type_inputs
from eventlens.runtime.errors import ModelError
from eventlens.runtime.files import read_json, write_json


def encode_transcript(layout, first, *replies):
    tokens = layout.prefix_ids + layout.encode([first])[0]
    for turn, reply in enumerate(replies):
        tokens += layout.get_separator(turn) + layout.encode([reply])[0]
    return tokens


def test_chat_transcript_matches_the_template(make_model):
    layout = load_layout(make_model("llama"), "auto")
    turns = {"It sank.": "user", "When?": "assistant", "Today.": "user"}
    messages = [{"role": role, "content": text} for text, role in turns.items()]
    expected = layout.tokenizer.apply_chat_template(messages, add_generation_prompt=True)
    assert encode_transcript(layout, *turns, "") == expected["input_ids"]


def test_dialogpt_joins_turns_with_eos(make_model):
    layout = load_layout(make_model("gpt2"), "auto")
    text = layout.tokenizer.decode(encode_transcript(layout, "It sank.", "When?", ""))
    assert text == "It sank.<|im_end|>When?<|im_end|>"


def test_cdial_speaker_tokens_are_also_token_types(make_model):
    layout = load_layout(make_model("cdial"), "cdial")
    tokens = torch.tensor([encode_transcript(layout, "有头发", "什么", "")])
    types = get_token_type_inputs(layout, tokens, torch.ones_like(tokens))["token_type_ids"]
    names = layout.tokenizer.convert_ids_to_tokens
    first, second = "[speaker1]", "[speaker2]"
    assert names(tokens[0]) == ["[CLS]", first, "有", "头", "发", second, "什", "么", first]
    assert names(types[0]) == ["[CLS]", *[first] * 4, *[second] * 3, first]
    assert {first, second, "[SEP]", "[PAD]", "[UNK]"} <= set(names(layout.stop_ids))


def test_chinese_is_decoded_without_spaces(make_model):
    layout = load_layout(make_model("bert"), "auto")
    assert layout.decode(layout.encode(["菜里有头发，ferry sank"])[0]) == "菜里有头发，ferry sank"


def test_bert_is_loaded_as_a_causal_decoder(make_model):
    model = load_model(make_model("bert"), load_layout(make_model("bert"), "auto"))
    logits = model(torch.tensor([[2, 10, 11], [2, 10, 12]])).logits
    torch.testing.assert_close(logits[0, :2], logits[1, :2], atol=1e-7, rtol=0)
    assert not torch.allclose(logits[0, 2], logits[1, 2])


@pytest.mark.parametrize(
    ("architecture", "text"), [("llama", "a <|im_end|> b"), ("bert", "a [SEP] b")]
)
def test_literal_control_token_is_encoded_as_text(make_model, architecture, text):
    layout = load_layout(make_model(architecture), "auto")
    assert not set(layout.encode([text])[0]) & set(layout.stop_ids)


@pytest.mark.parametrize(
    ("architecture", "format", "message"),
    [("gpt2", "chat", "no chat template"), ("bert", "cdial", "not a CDial-GPT model")],
)
def test_unsupported_format_raises(make_model, architecture, format, message):
    with pytest.raises(ModelError, match=message):
        load_layout(make_model(architecture), format)


@pytest.mark.parametrize("has_model_type", [True, False])
@pytest.mark.parametrize(
    ("architecture", "name", "expected"),
    [("cdial", "CDial-GPT_LCCC", "openai-gpt"), ("cdial2", "CDial-GPT2_LCCC", "gpt2")],
)
def test_cdial_architecture_is_detected(
    make_model, tmp_path, architecture, name, expected, has_model_type
):
    directory = shutil.copytree(make_model(architecture), tmp_path / name)
    if not has_model_type:
        config = read_json(directory / "config.json")
        del config["model_type"], config["architectures"]
        write_json(directory / "config.json", config)
    layout = load_layout(str(directory), "auto")
    model = load_model(str(directory), layout)
    assert (layout.format, model.config.model_type) == ("cdial", expected)


def test_parent_directory_name_does_not_select_the_format(make_model, tmp_path):
    directory = shutil.copytree(make_model("llama"), tmp_path / "cdial-study/chat")
    assert load_layout(str(directory), "auto").format == "chat"


@pytest.fixture
def load_with_template(make_model, tmp_path):
    def load(before="", after=""):
        directory = shutil.copytree(make_model("llama"), tmp_path / "model")
        tokenizer = AutoTokenizer.from_pretrained(directory)
        tokenizer.chat_template = before + tokenizer.chat_template + after
        tokenizer.save_pretrained(directory)
        return load_layout(str(directory), "auto")

    return load


def test_template_date_is_fixed(load_with_template):
    layout = load_with_template(before="Today is {{ strftime_now('%d %b %Y') }}.")
    assert layout.decode(layout.prefix_ids).startswith("Today is 26 Jul 2024.")


def test_optional_reasoning_is_turned_off(load_with_template):
    layout = load_with_template(
        after="{% if add_generation_prompt and enable_thinking is false %}"
        "<think></think>{% endif %}"
    )
    assert layout.decode(layout.get_separator(0)).endswith("assistant\n<think></think>")
    assert "think" not in layout.decode(layout.get_separator(1))


def test_mandatory_reasoning_raises(load_with_template):
    with pytest.raises(ModelError, match="cannot turn reasoning off"):
        load_with_template(after="{% if add_generation_prompt %}<think>{% endif %}")
