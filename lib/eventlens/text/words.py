"""Word boundaries, and counts formatted with their nouns."""

import regex

# A Chinese character, a run of other letters and digits, or any other visible character.
_WORD = regex.compile(r"(?V1)\p{Han}|[[\p{L}\p{N}]--\p{Han}][[\p{L}\p{N}\p{M}]--\p{Han}]*|(?!\s)\X")


def find_word_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and end offsets of each word and punctuation mark in `text`."""
    return [match.span() for match in _WORD.finditer(text)]


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
