"""Frame identification as in SEMAFOR: a log-linear model over the lexicon's candidate frames."""

import json
import lzma
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from eventlens.documents import Span
from eventlens.features.parsing import Tree, Word
from eventlens.runtime.errors import ModelError
from eventlens.runtime.files import check_format, write_atomically

_POS = {
    "VERB": "v",
    "AUX": "v",
    "NOUN": "n",
    "PROPN": "n",
    "ADJ": "a",
    "ADV": "adv",
    "ADP": "prep",
    "SCONJ": "scon",
    "NUM": "num",
    "DET": "art",
    "CCONJ": "c",
}
# For words missing from the lexicon: a suffix, and the unit suffixes to try in its place.
_SUFFIX_BACKOFFS = {
    "ize": ["ise.v"],
    "ise": ["ize.v"],
    "ization": ["isation.n", "ize.v", "ise.v"],
    "ies": ["y.n", "y.v"],  # the lemmatizer leaves capitalized words unchanged
    "es": ["e.n", "e.v", ".n", ".v"],
    "s": [".n", ".v"],
    "ication": ["y.v"],
    "ation": ["ate.v", "e.v", ".v"],
    "ion": ["e.v", ".v"],
    "ment": [".v"],
    "ance": [".v", "e.v"],
    "ure": ["e.v", ".v"],
    "al": ["e.v", ".v"],
    "ing": [".v", "e.v"],
    "ed": [".v", "e.v"],
}
_MIN_STEM_LENGTH = 4


def get_lexical_unit(word: Word) -> str:
    """Return the lexical unit name of `word`, such as "arrest.v"."""
    return f"{word.lemma}.{_POS.get(word.pos, 'n')}"


def find_unit(tree: Tree, span: Span, head: Word, lexicon: Container[str]) -> str | None:
    """Return the best lexical unit in `lexicon` for `span` of `tree` with its `head`, or `None`."""
    units = (unit for unit in _generate_candidates(tree, span, head) if unit in lexicon)
    if head.pos == "VERB":  # "stranded" and "bowled" are unrelated to the nouns strand and bowl
        units = (
            unit for unit in units if unit.endswith(".v") or " " in unit or unit == f"{head.form}.a"
        )
    return next(units, None)


def _generate_candidates(tree: Tree, span: Span, head: Word) -> Iterator[str]:
    """Yield unit names by priority: phrases, the word itself, then suffix back-offs."""
    parts_of_speech = dict.fromkeys([_POS.get(head.pos, "n"), *_POS.values()])
    for name in (*_generate_phrases(tree, span, head), head.lemma, head.form):
        yield from (f"{name}.{pos}" for pos in parts_of_speech)
    for word in (head.lemma, head.form):
        for suffix, replacements in _SUFFIX_BACKOFFS.items():
            stem = word.removesuffix(suffix)
            if stem != word and len(stem) >= _MIN_STEM_LENGTH:
                yield from (stem + replacement for replacement in replacements)


def _generate_phrases(tree: Tree, span: Span, head: Word) -> Iterator[str]:
    """Yield multiword forms: the span itself, and verb compounds ("break out", "take place")."""
    if len(tree.get_words(span)) > 1:
        before, after = tree.text[span.start : head.start], tree.text[head.end : span.end]
        for word in (head.lemma, head.form):
            yield " ".join(f"{before}{word}{after}".lower().split())
    for child in head.get_dependents("prt", "dobj"):
        if child.dep == "prt" or child.index == head.index + 1:
            yield f"{head.lemma} {child.form}"


type ContextFeatures = dict[str, float]  # a smaller value means stronger regularization

_CONTENT_POS = ("NOUN", "PROPN", "VERB", "ADJ")
_FUNCTION_DEPENDENCIES = {"punct", "det", "aux", "cc", "conj"}
_WINDOW = 12  # words on each side


def extract_context_features(
    tree: Tree, word: Word, unit: str, lexicon: Mapping[str, list[str]]
) -> ContextFeatures:
    """Extract the features from which a target word's frame is selected.

    Args:
        tree: The parsed text.
        word: The target's head word.
        unit: Its lexical unit.
        lexicon: Each lexical unit's frames.

    Returns:
        Feature values by name: features shared by all units, and copies specific to `unit`.
    """
    related = list(_find_related_words(word))
    syntactic = list(_extract_syntactic_features(tree, word, related))
    context = (tree.get_neighbor(word, offset) for offset in range(-_WINDOW, _WINDOW + 1) if offset)
    # A related word's frames act as its semantic class: "troops" and "army" share a feature.
    classes = (
        f"{role}~{frame}"
        for role, other in related
        if other.pos in _CONTENT_POS
        for frame in lexicon.get(get_lexical_unit(other), [])[:4]
    )
    return {
        unit: 4.0,
        **dict.fromkeys(syntactic, 1.0),
        **{f"{unit} {feature}": 0.6 for feature in syntactic},
        **{f"near={other.lemma}": 1.0 for _, other in related},
        **dict.fromkeys(classes, 0.8),
        **{f"word={other.lemma}": 0.5 for other in context if other and other.pos in _CONTENT_POS},
    }


def _find_related_words(word: Word) -> Iterator[tuple[str, Word]]:
    """Yield the head and dependents of `word` with their roles, looking through prepositions."""
    if word.head:
        yield f"up:{word.dep}", word.head
        if word.dep in ("pobj", "pcomp") and word.head.head:
            yield f"up:{word.head.lemma}", word.head.head
    for child in word.children:
        if child.dep != "punct":
            yield "dobj" if child.dep == "nsubjpass" else child.dep, child
            yield from ((child.lemma, noun) for noun in child.get_dependents("pobj", "pcomp"))


def _extract_syntactic_features(
    tree: Tree, word: Word, related: list[tuple[str, Word]]
) -> Iterator[str]:
    labels = sorted({child.dep for child in word.children})
    yield from ("any", f"tag={word.tag}", f"dep={word.dep}", f"form={word.form}")
    yield "deps=" + ",".join(label for label in labels if label not in _FUNCTION_DEPENDENCIES)
    yield from (f"has={label}" for label in labels if label != "punct")
    for child in word.children:
        yield from (f"{child.dep}>{marker.lemma}" for marker in child.get_dependents("mark", "aux"))
    for role, other in related:
        yield from (f"{role}={other.lemma}", f"{role}:{other.pos}")
    for offset in (-1, 1):
        if neighbor := tree.get_neighbor(word, offset):
            yield from (f"{offset}={neighbor.form}", f"{offset}:{neighbor.tag}")


DEFAULT_MODEL_PATH = Path(__file__).with_name("framenet17.json.xz")
FORMAT = 1
ATTRIBUTION = (
    "Derived from FrameNet (Baker, Fillmore and Lowe 1998; International Computer Science "
    "Institute, Berkeley; http://framenet.icsi.berkeley.edu), licensed under CC BY 3.0. "
    "It holds FrameNet's lexicon, and weights learnt from its annotated sentences."
)


@dataclass(frozen=True)
class FrameModel:
    """A lexicon with the weights that disambiguate its lexical units."""

    lexicon: dict[str, list[str]]  # each unit's frames
    weights: dict[str, dict[str, int]]  # by frame and feature, in thousandths

    @classmethod
    def load(cls, path: Path = DEFAULT_MODEL_PATH) -> FrameModel:
        """Return the model in the file `path`, by default the shipped one."""
        try:
            stored = json.loads(lzma.decompress(path.read_bytes()))
            check_format(path, stored["format"], FORMAT)
            return cls(stored["lexicon"], stored["weights"])
        except (lzma.LZMAError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{path} is truncated or is not a frame model. Run `eventlens train-frames`."
            ) from error

    def save(self, path: Path) -> None:
        """Write the model to `path` as xz-compressed JSON."""
        stored = {"format": FORMAT, "attribution": ATTRIBUTION, **vars(self)}
        text = json.dumps(stored, sort_keys=True, separators=(",", ":"))
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(lzma.compress(text.encode()))

    def identify_frame(self, tree: Tree, span: Span) -> str | None:
        """Return the frame that `span` of `tree` evokes, or `None` if no lexical unit matches."""
        head = tree.find_head(span)
        if head is None or (unit := find_unit(tree, span, head, self.lexicon)) is None:
            return None
        if len(frames := self.lexicon[unit]) == 1:
            return frames[0]
        return self.select_frame(unit, extract_context_features(tree, head, unit, self.lexicon))

    def select_frame(self, unit: str, features: ContextFeatures) -> str:
        """Return the frame of the lexical `unit` that scores highest on `features`."""

        def score_frame(frame: str) -> float:
            weights = self.weights.get(frame, {})
            return sum(value * weights.get(feature, 0) for feature, value in features.items())

        return max(self.lexicon[unit], key=score_frame)
