import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from eventlens.documents import Document
from eventlens.inference.encoding import encode_document
from eventlens.inference.scores import LEAD_SIZE, MAX_SINGLE_BLOCK, plan_blocks
from eventlens.text.sentences import ensure_sentences

FRAGMENTS = st.sampled_from(
    ["A ferry sank", ". ", "\n\n", " ", "[SEP]", "unsinkable" * 9, "渡轮", "🚨"]
)
TEXTS = st.lists(FRAGMENTS | st.text(max_size=8), max_size=60).map("".join)


def encode_text(model, text, headline=None, window_size=384):
    config = model.config.model_copy(update={"window_size": window_size})
    document = ensure_sentences(Document(text=text, headline=headline))
    return encode_document(document, model.assets.tokenizer, config)


@given(text=TEXTS, headline=st.none() | TEXTS, window_size=st.integers(16, 64))
def test_windows_cover_each_token_and_word_once(pretrained_model, text, headline, window_size):
    encoding = encode_text(pretrained_model, text, headline, window_size)
    assert sum(len(window.word_tokens) for window in encoding.windows) == len(encoding.word_starts)
    body = []
    for window in encoding.windows:
        assert len(window.token_ids) == len(window.shapes) <= window_size
        ids = window.token_ids.tolist()
        start = ids.index(pretrained_model.config.sep_token_id) + 1
        assert all(start <= position < len(ids) - 1 for position in window.word_tokens)
        body += ids[start:-1]
    expected = pretrained_model.assets.tokenizer.encode(text, add_special_tokens=False).ids
    assert body == expected or not expected or not encoding.windows


def test_format_characters_and_addresses_do_not_split_words(pretrained_model):
    words = [
        "evacu\u00adated",
        "evacu\u200bated",
        "https://news.example/ferry-sank",
        "a.b@c.example",
    ]
    text = " ".join(words)
    encoding = encode_text(pretrained_model, text)
    spans = zip(encoding.word_starts, encoding.word_ends, strict=True)
    assert [text[start:end] for start, end in spans] == words
    assert encoding.is_markup.tolist() == [False, False, True, True]


@given(st.integers(1, 2000))
def test_blocks_cover_each_node_once_and_see_the_lead(node_count):
    blocks = list(plan_blocks(node_count))
    cores = np.concatenate([block.rows[block.core] for block in blocks])
    assert cores.tolist() == list(range(node_count))
    for block in blocks:
        assert len(block.rows) <= MAX_SINGLE_BLOCK
        assert block.rows.tolist() == sorted(set(block.rows))
        assert set(range(min(LEAD_SIZE, node_count))) <= set(block.rows)
