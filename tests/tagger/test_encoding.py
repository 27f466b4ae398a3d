import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer, XLMRobertaTokenizer

from eventlens.documents import Dialogue
from eventlens.runtime.errors import InputError
from eventlens.tagger.encoding import SentenceEncoder
from eventlens.text.words import find_word_spans


@pytest.fixture(scope="module")
def tokenizer(tiny_bert):
    return AutoTokenizer.from_pretrained(tiny_bert)


def test_word_boundaries():
    text = "cafe\u0301-bar 菜里ok\u00a0👩‍🚒 3.5"
    words = [text[start:end] for start, end in find_word_spans(text)]
    assert words == ["cafe\u0301", "-", "bar", "菜", "里", "ok", "👩‍🚒", "3", ".", "5"]


@given(st.lists(st.text("abq", min_size=1, max_size=30), max_size=60), st.integers(16, 64))
def test_windows_tag_each_word_once_at_its_first_subword(tokenizer, words, max_length):
    [sentence] = SentenceEncoder(tokenizer, max_length, 0).encode([" ".join(words)], None)
    actual = [window.joined[index] for window in sentence.windows for index in window.positions]
    assert actual == [tokenizer.encode(word, add_special_tokens=False)[0] for word in words]
    assert all(len(window.joined) <= max_length for window in sentence.windows)


def test_only_the_dialogue_is_truncated(tokenizer):
    text = " ".join("abcdefghijkl")
    dialogues = {text: Dialogue(prompt="x", replies=["y " * 40])}
    [sentence] = SentenceEncoder(tokenizer, 17, 1).encode([text], dialogues)
    [window] = sentence.windows
    tokens = tokenizer.convert_ids_to_tokens(list(window.joined))
    assert tokens == ["[CLS]", *"abcdefghijkl", "x", "[SEP]", "y", "[SEP]"]
    assert window.is_truncated
    assert window.positions == list(range(1, 13))


def test_character_without_a_subword_keeps_offsets(tokenizer):
    [sentence] = SentenceEncoder(tokenizer, 16, 0).encode(["a \u200b b"], None)
    assert sentence.words == [(0, 1), (4, 5)]


def test_literal_special_token_is_encoded_as_text(tokenizer):
    [sentence] = SentenceEncoder(tokenizer, 32, 0).encode(["a [SEP] b"], None)
    assert sentence.windows[0].joined.count(tokenizer.sep_token_id) == 1


def test_too_few_stored_replies_raises(tokenizer):
    with pytest.raises(InputError, match="needs 3 replies, but 1 are stored"):
        SentenceEncoder(tokenizer, 32, 3).encode(["a"], {"a": Dialogue(replies=["b"])})


@pytest.fixture(scope="module")
def sentencepiece_tokenizer():
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    subwords = ["▁", *"菜里有头发war-.!", "头发", "里有头", "▁菜里", "-war", "▁war", ".!"]
    return XLMRobertaTokenizer(vocab=[(token, -1.0) for token in special + subwords])


@given(st.lists(st.sampled_from([*"菜里有头发 ", "头发", "-war", " war "]), max_size=12))
def test_each_word_has_its_own_subword(sentencepiece_tokenizer, parts):
    text = "".join(parts)
    [sentence] = SentenceEncoder(sentencepiece_tokenizer, 128, 0).encode([text], None)
    positions = [position for window in sentence.windows for position in window.positions]
    assert sentence.words == find_word_spans(text)
    assert len(set(positions)) == len(positions)


@pytest.mark.parametrize(
    ("split_subwords", "expected"),
    [(True, ["▁war", "头", "发", ".!"]), (False, ["▁war", "头发", ".!"])],
)
def test_subword_splitting_follows_the_config(sentencepiece_tokenizer, split_subwords, expected):
    encoder = SentenceEncoder(sentencepiece_tokenizer, 128, 0, split_subwords)
    [sentence] = encoder.encode(["war头发.!"], None)
    assert (
        sentencepiece_tokenizer.convert_ids_to_tokens(sentence.windows[0].joined[1:-1]) == expected
    )
