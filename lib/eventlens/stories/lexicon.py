"""Terms of a text, with their weights and embeddings in general news.

The weights come from a fixed table, not from the input. Otherwise the names in a story would lose
their weight when most input articles are about that story.
"""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventlens.text.sentences import HAN
from eventlens.text.time_grammar import CARDINALS

LEXICON_PATH = Path(__file__).with_name("lexicon.npz")
WORD = re.compile(rf"[{HAN}]|\d+(?:[.,]\d+)*|[^\W\d_{HAN}]+")

_SUFFIX = re.compile(r"(?:ation|ion|ment|ing|ed|e|y)$")
_NAME_FRACTION = 0.8  # a term that is capitalized more often than this is a name


class Term(NamedTuple):
    """A normalized word."""

    stem: str
    weight: float  # inverse document frequency
    is_name: bool
    is_number: bool
    row: int  # in `Lexicon.embeddings`; row 0 is all zeros


class Lexicon(NamedTuple):
    """The stored table. Row 0 stands for every stem that it lacks."""

    rows: dict[str, int]
    weights: list[float]
    capitalized_fractions: list[float]
    embeddings: NDArray[np.float32]  # unit length, or zero for names and numbers


@cache
def load_lexicon() -> Lexicon:
    """Return the lexicon that ships in the package."""
    with np.load(LEXICON_PATH) as arrays:
        return Lexicon(
            {stem: row for row, stem in enumerate(arrays["stems"].tolist())},
            arrays["weights"].tolist(),
            arrays["capitalized_fractions"].tolist(),
            normalize_rows(arrays["embeddings"].astype(np.float32)),
        )


def stem_word(word: str) -> str:
    """Return `word` in lowercase without common suffixes, or as digits if it is a number."""
    word = word.lower()
    if word[0].isdigit() or word in CARDINALS:
        return str(CARDINALS.get(word, word)).replace(",", "")
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    stem = _SUFFIX.sub("", word)
    if len(stem) < 3:
        return word
    return stem[:-1] if len(stem) > 3 and stem[-1] in (stem[-2], "i") else stem


@lru_cache(maxsize=1 << 16)
def get_term(word: str) -> Term:
    """Return the term of `word`, which is one match of `WORD`."""
    lexicon, stem = load_lexicon(), stem_word(word)
    row = lexicon.rows.get(stem, 0)
    is_name = word[0].isupper() and (not row or lexicon.capitalized_fractions[row] > _NAME_FRACTION)
    return Term(stem, lexicon.weights[row], is_name, stem[0].isdigit(), row)


def extract_terms(text: str) -> list[Term]:
    """Return the term of each word of `text`, in order."""
    return list(map(get_term, WORD.findall(text)))


def normalize_rows(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return `matrix` with each nonzero row scaled to unit length."""
    norms: NDArray[np.float32] = np.linalg.norm(matrix, axis=1, keepdims=True)
    return (matrix / np.maximum(norms, 1e-9)).astype(np.float32, copy=False)
