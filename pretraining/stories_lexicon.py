"""Build the lexicon of `eventlens stories`: `python -m pretraining.stories_lexicon`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel, AutoTokenizer

from eventlens.corpora.loading import load_corpus
from eventlens.stories.lexicon import LEXICON_PATH, WORD, normalize_rows, stem_word

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
EMBEDDING_SIZE = 128
MIN_DOCUMENT_FREQUENCY = 5
UNKNOWN_DOCUMENT_FREQUENCY = 3
MAX_CAPITALIZED_FRACTION = 0.95  # a stem above it is a name, and gets no embedding
FORMS_PER_STEM = 2
QUANTIZATION_SCALE = 50
BATCH_SIZE = 256


def main() -> None:
    """Count the stems of the Wikinews training articles, embed them, and write the table."""
    texts = [document.text for document in load_corpus("wikinews_raw").splits["train"]]
    get_stem = cache(stem_word)
    word_counts: Counter[str] = Counter()
    frequencies: Counter[str] = Counter()
    for words in map(WORD.findall, texts):
        word_counts.update(words)
        frequencies.update(set(map(get_stem, words)))
    forms: dict[str, Counter[str]] = defaultdict(Counter)
    for word, count in word_counts.items():
        forms[get_stem(word)][word] = count
    stems = sorted(stem for stem, count in frequencies.items() if count >= MIN_DOCUMENT_FREQUENCY)
    capitalized = [
        sum(count for word, count in forms[stem].items() if word[0].isupper()) / forms[stem].total()
        for stem in stems
    ]
    embeddings = embed_stems(
        [
            forms[stem] if fraction < MAX_CAPITALIZED_FRACTION else Counter()
            for stem, fraction in zip(stems, capitalized, strict=True)
        ]
    )
    counts = np.array([UNKNOWN_DOCUMENT_FREQUENCY, *(frequencies[stem] for stem in stems)])
    np.savez_compressed(
        LEXICON_PATH,
        stems=["", *stems],
        weights=np.log(len(texts) / counts).astype(np.float16),
        capitalized_fractions=np.array([0, *capitalized], np.float16),
        embeddings=np.round(np.pad(embeddings, ((1, 0), (0, 0))) * QUANTIZATION_SCALE).astype(
            np.int8
        ),
    )


@torch.inference_mode()
def embed_stems(forms: Sequence[Counter[str]]) -> NDArray[np.float32]:
    """Return a PCA-reduced unit vector for each stem, from its commonest lowercase `forms`."""
    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    entries = [
        (row, word.lower(), count)
        for row, counts in enumerate(forms)
        for word, count in [item for item in counts.most_common() if item[0][0].islower()][
            :FORMS_PER_STEM
        ]
    ]
    entries.sort(key=lambda entry: len(tokenizer.tokenize(entry[1])))
    sums = np.zeros((len(forms), model.config.hidden_size), np.float32)
    for start in range(0, len(entries), BATCH_SIZE):
        rows, words, counts = zip(*entries[start : start + BATCH_SIZE], strict=True)
        inputs = tokenizer(list(words), padding=True, return_tensors="pt")
        pooled = (model(**inputs).last_hidden_state * inputs.attention_mask[..., None]).sum(1)
        np.add.at(sums, list(rows), normalize_rows(pooled.numpy()) * np.sqrt(counts)[:, None])
    vectors = normalize_rows(sums)
    is_embedded = vectors.any(axis=1)
    vectors[is_embedded] -= vectors[is_embedded].mean(axis=0)
    components = np.linalg.svd(vectors[is_embedded], full_matrices=False)[2][:EMBEDDING_SIZE]
    return normalize_rows(vectors @ components.T)


if __name__ == "__main__":
    main()
