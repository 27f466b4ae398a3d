import pickle

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from eventlens.documents import Document
from eventlens.features.parsing import make_parse_job, to_split_text
from eventlens.runtime.errors import InputError, ModelError
from eventlens.text.sentences import ensure_sentences
from tests.features.factories import make_document

UNUSUAL_TEXT = st.text(st.sampled_from([*"ab .&<'\n\r\t\u200b\xa0\u0301😀菜", "İ"]), max_size=40)


def find_roots(tokens):
    return [index for index, token in enumerate(tokens) if token.head == index]


def test_given_sentence_boundaries_are_kept(parse):
    first, second = parse(make_document("It rained. They left. We stayed|and ate."))
    assert len(find_roots(first)) == len(find_roots(second)) == 1
    assert [token.lemma for token in second] == ["and", "eat", "."]


def test_line_breaks_do_not_change_the_parse(parse):
    [plain] = parse(make_document("Police won't arrest the men."))
    [broken] = parse(make_document("Police\r\n  won't\xa0arrest \u200bthe men."))
    assert [token[2:] for token in broken] == [token[2:] for token in plain]


@given(UNUSUAL_TEXT)
def test_tokens_cover_all_visible_text_in_order(parse, text):
    tokens = [
        token for sentence in parse(ensure_sentences(Document(text=text))) for token in sentence
    ]
    visible = "".join(text.replace("\u200b", "").split())
    assert "".join(text[token.start : token.end] for token in tokens) == visible


def test_long_sentence_is_not_truncated(parse):
    document = make_document("the men left and " * 500 + "we sang")
    [tokens] = parse(document)
    assert len(tokens) == 2002 and len(find_roots(tokens)) == 1


def test_missing_model_error_says_how_to_install_it():
    with pytest.raises(ModelError, match="python -m spacy download en_core_web_absent"):
        make_parse_job("en_core_web_absent")


def test_model_without_a_parser_raises_model_error(tmp_path):
    spacy.blank("en").to_disk(tmp_path)
    start = pickle.loads(pickle.dumps(make_parse_job(str(tmp_path)).start))
    with pytest.raises(ModelError, match="has no lemmatizer, parser, tagger"), start():
        pass


def test_document_without_sentences_raises_input_error():
    with pytest.raises(InputError, match="'a1' has no sentences"):
        to_split_text(Document(id="a1", text="It sank."))


def test_cache_key_changes_with_the_content_of_a_model_directory(tmp_path):
    (tmp_path / "meta.json").write_text("1")
    before = make_parse_job(str(tmp_path)).version
    (tmp_path / "meta.json").write_text("2")
    assert make_parse_job(str(tmp_path)).version != before
