"""Detokenization, so that a model trained on a tokenized corpus fits raw articles."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from eventlens.documents import Sentence
from eventlens.text.sentences import HAN, trim_span

_TREEBANK_ESCAPES = {
    **{"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"},
    **{"``": '"', "''": '"', "`": "'"},
}
_NO_SPACE_AFTER = re.compile(r"[(\[{“‘#]|[A-Z]{0,2}[$£€¥₽]")
_NO_SPACE_BEFORE = re.compile(
    r"[.,;:!?%)\]}”’®]|[!?]+|n['’]t|['’](?:s|re|ve|m|ll|d)", re.IGNORECASE
)
_CJK_CHARACTER = re.compile(f"[{HAN}\u3000-\u303f\uff00-\uffef]")

type Offsets = tuple[int, int]


@dataclass
class TextBuilder:
    """Concatenates sentences, and records the character offsets of their tokens."""

    text: str = ""
    sentences: list[Sentence] = field(default_factory=list)
    token_offsets: list[list[Offsets]] = field(default_factory=list)  # by sentence

    def add_sentence(self, text: str, offsets: Iterable[Offsets], separator: str = " ") -> None:
        """Append `separator` and `text`, whose tokens lie at `offsets` within `text`."""
        if self.text and text:
            self.text += separator
        shift = len(self.text)
        self.text += text
        self.token_offsets.append([(shift + start, shift + end) for start, end in offsets])
        if sentence := trim_span(self.text, shift, len(self.text)):
            self.sentences.append(sentence)

    def get_offsets(self, sentence_index: int, start: int, end: int) -> Offsets:
        """Return the character offsets of tokens `start` to `end` (exclusive) of a sentence.

        Raises:
            ValueError: `sentence_index` or the token range is out of bounds.
        """
        if not 0 <= sentence_index < len(self.token_offsets):
            raise ValueError(
                f"a span is in sentence {sentence_index}, but the document has "
                f"{len(self.token_offsets)} sentences, indexed from 0."
            )
        tokens = self.token_offsets[sentence_index]
        if not 0 <= start < end <= len(tokens):
            raise ValueError(
                f"a span is given at tokens {start}:{end}, but the sentence has {len(tokens)} "
                "tokens, indexed from 0."
            )
        nonempty = [token for token in tokens[start:end] if token[0] < token[1]] or [tokens[start]]
        return nonempty[0][0], nonempty[-1][1]


def detokenize(
    tokens: Sequence[str], join_hyphens: bool = False, attached_indices: Container[int] = ()
) -> tuple[str, list[Offsets]]:
    """Join tokens into ordinary text.

    Args:
        tokens: One sentence. Penn Treebank escapes are undone.
        join_hyphens: Whether the tokenizer split words at hyphens; the Treebank's does not.
        attached_indices: Further tokens that take no space before them.

    Returns:
        The text, and each token's offsets in it. A blank token has an empty span.
    """
    text, offsets = "", []
    attach_next, in_quotation = True, False
    for index, token in enumerate(map(str.strip, tokens)):
        word = _TREEBANK_ESCAPES.get(token, token)
        opens_quotation = token == "`" or (word == '"' and token != "''" and not in_quotation)
        if word == '"':
            in_quotation = opens_quotation
        elif word.startswith('"'):  # the tokenizer left the quotation mark on its word
            in_quotation = not word.endswith('"')
        is_infix = word == "/" or (join_hyphens and word == "-")
        is_suffix = (
            (word in "\"'" and not opens_quotation)
            or _NO_SPACE_BEFORE.fullmatch(word)
            or index in attached_indices
        )
        if not (
            attach_next or is_infix or is_suffix or _CJK_CHARACTER.search(text[-1:] + word[:1])
        ):
            text += " "
        offsets.append((len(text), len(text) + len(word)))
        text += word
        if word:
            attach_next = opens_quotation or is_infix or bool(_NO_SPACE_AFTER.fullmatch(word))
    return text, offsets


def align_tokens(tokens: Sequence[str], text: str | None) -> tuple[str, list[Offsets]]:
    """Return `text` and the offsets of `tokens` in it, or detokenize them if they differ."""
    if text is None or "".join(text.split()) != "".join(tokens):
        return detokenize(tokens)
    offsets, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0:
            return detokenize(tokens)
        end = start + len(token)
        offsets.append((start, end))
    return text, offsets
