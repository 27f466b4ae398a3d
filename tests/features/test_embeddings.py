import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from eventlens.documents import Document, Event, Sentence
from eventlens.features import embeddings
from eventlens.features.embeddings import compute_event_vectors, make_embedding_job
from tests.features.factories import make_document


@pytest.fixture(scope="module")
def embed(tiny_bert):
    with make_embedding_job(tiny_bert).start() as run:
        yield lambda *documents: compute_event_vectors(documents, run)


@pytest.fixture(scope="module")
def compute_reference_mean(tiny_bert):
    """The mean state of a span's subwords, from the unmodified transformers model."""
    model, tokenizer = (
        AutoModel.from_pretrained(tiny_bert),
        AutoTokenizer.from_pretrained(tiny_bert),
    )

    def compute_mean(text, start, end):
        inputs = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        starts, ends = inputs.pop("offset_mapping")[0].T
        with torch.no_grad():
            states = model(**inputs).last_hidden_state[0]
        return states[(starts < end) & (ends > start)].mean(0).numpy()

    return compute_mean


def test_vector_is_the_mean_of_its_subwords_within_its_sentence(embed, compute_reference_mean):
    [vectors] = embed(make_document("Nothing here.|The ferry [zigzagged] and [sank]."))
    sentence = "The ferry zigzagged and sank."
    expected = [compute_reference_mean(sentence, 10, 19), compute_reference_mean(sentence, 24, 28)]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


def test_vectors_follow_the_event_order(embed):
    document = make_document("It [sank].|They [swam] and [lived].")
    [forwards, backwards] = embed(document, document.with_events(document.events[::-1]))
    np.testing.assert_allclose(forwards, backwards[::-1], atol=1e-5)


def test_document_without_events_has_no_rows(embed):
    assert [vectors.shape for vectors in embed(make_document(""), make_document("Quiet."))] == [
        (0, 32),
        (0, 32),
    ]


def test_long_sentence_is_encoded_in_windows(embed, compute_reference_mean):
    [vectors] = embed(make_document("[a] " + "b " * 2000 + "[c]"))
    np.testing.assert_allclose(
        vectors[0], compute_reference_mean("a" + " b" * 125, 0, 1), atol=1e-5
    )
    np.testing.assert_allclose(
        vectors[1], compute_reference_mean("b " * 125 + "c", 250, 251), atol=1e-5
    )


def test_event_without_a_subword_takes_the_next_one(embed):
    [vectors] = embed(make_document("b [\u200b] [c] d"))
    np.testing.assert_allclose(vectors[0], vectors[1], atol=1e-5)


def test_sentence_without_a_subword_gives_a_finite_vector(embed):
    [vectors] = embed(make_document("[\u200b]"))
    assert vectors.shape == (1, 32) and np.isfinite(vectors).all()


def test_trigger_across_a_sentence_boundary_is_not_truncated(embed, compute_reference_mean):
    sentences = [Sentence(start=0, end=3), Sentence(start=4, end=7)]
    [vectors] = embed(Document(text="a b c d", sentences=sentences, events=[Event(start=2, end=5)]))
    np.testing.assert_allclose(vectors[0], compute_reference_mean("a b c", 2, 5), atol=1e-5)


def test_static_vectors_ignore_the_context(embed, tiny_bert):
    document = make_document("The ferry [sank].|Shares in the bank then [sank].")
    with make_embedding_job(tiny_bert, static=True).start() as run:
        [static] = compute_event_vectors([document], run)
    np.testing.assert_array_equal(static[0], static[1])
    assert not np.allclose(*embed(document)[0])
    assert (
        make_embedding_job(tiny_bert, static=True).version != make_embedding_job(tiny_bert).version
    )


def test_special_tokens_in_the_text_are_escaped(embed):
    literal, spaced = embed(
        *(
            Document(
                text=text,
                sentences=[Sentence(start=0, end=len(text))],
                events=[Event(start=0, end=4)],
            )
            for text in ("sank [SEP]", "sank [ sep ]")
        )
    )
    np.testing.assert_allclose(literal, spaced, atol=1e-7)


def test_cache_key_changes_with_the_content_of_a_model_directory(tiny_bert, tmp_path):
    directory = shutil.copytree(tiny_bert, tmp_path / "model")
    before = make_embedding_job(str(directory)).version
    assert before == make_embedding_job(tiny_bert).version
    weights = directory / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\2\3\4")
    assert make_embedding_job(str(directory)).version != before


def test_worker_computes_in_the_dtype_of_the_cache_key(embed, tiny_bert, monkeypatch):
    document = make_document("The ferry [sank].")
    with monkeypatch.context() as patch:
        patch.setattr(embeddings, "get_compute_dtype", lambda: torch.bfloat16)
        job = make_embedding_job(tiny_bert)
    assert job.version != make_embedding_job(tiny_bert).version
    with job.start() as run:
        [vectors] = compute_event_vectors([document], run)
    assert 0 < abs(vectors - embed(document)[0]).max() < 0.1
