"""Sentence boundaries in raw English and Chinese text, by rule and in linear time."""

import re
from collections.abc import Iterator

from eventlens.documents import Document, Sentence

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"  # for use inside [...]


def _make_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A full stop after one of these never ends a sentence.
_TITLES = _make_word_set(
    """Mr Mrs Ms Mx Messrs Mme Dr Drs Prof Rev Fr Msgr Hon Pres Gov Sen Sens Rep Reps Amb Atty Sec
    Gen Lt Col Maj Capt Cmdr Adm Sgt Cpl Pvt Pfc Spc Brig Det Insp Supt Mt Ft MR MRS DR
    v vs cf e.g i.e"""
)
# After one of these it does only if a typical first word follows.
_ABBREVIATIONS = _make_word_set(
    """Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Mon Tue Tues Wed Thu Thur Thurs Fri Sat
    Inc Corp Co Cos Ltd Bros Dept Univ Assn Jr Sr Esq St Ave Blvd Rd Ph.D etc al approx est
    Ala Ariz Ark Calif Colo Conn Del Fla Ga Ill Ind Kan Ky La Md Mass Mich Minn Miss Mo Mont Neb
    Nev Okla Ore Pa Tenn Tex Va Vt Wash Wis Wyo"""
)
_NUMBER_PREFIXES = _make_word_set("no nos vol pp fig figs art ch sec ref rs tel ext ca")
_SENTENCE_STARTERS = _make_word_set(
    """A An The This That These Those There He She It They We I You His Her Its Their Our My But
    And Or So Yet However Meanwhile Then Now Still Also In On At By For From With As After Before
    When While If Although Though Because Since Despite According Some Many Most Both All No
    Nobody Other Others Another One Two Three What Why How Who Last Earlier Later Police Officials
    Mr Mrs Ms Dr"""
)
# A line that ends in one of these continues on the next.
_CONTINUATION_WORDS = _make_word_set(
    """a an the of in on at to by for from with and or but as that than since until between last
    next this said says is are was were has have had his her its their"""
)
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"

_OPENERS = "\"'“‘«([「『（`\u200b\ufeff"
_CLOSERS = r"""(?:["'”’»)\]」』）】\u200b]|\[\d{1,3}\]| "(?=\s))*"""
_TERMINATOR = re.compile(rf"(?P<marks>[.!?…。！？]+){_CLOSERS}")
_MISSING_SPACE = re.compile(r"(?<=[a-z]{3})\.(?!Com|Net|Org)[A-Z][a-z]+[ -]")  # scraped paragraphs
_LINE = re.compile(r"([^\r\n\x85\u2028\u2029\f]*)(?:\r\n|.|\Z)", re.DOTALL)
_SPACE = re.compile(r"\s*")
_LAST_WORD = re.compile(r"[\w.]*")  # matched against reversed text
_FIRST_WORD = re.compile(rf"[{re.escape(_OPENERS)}]*(\w*)(\.?)")
_INITIALS = re.compile(r"[A-Z]|(?:[A-Za-z]\.)+[A-Za-z]")
_ATTRIBUTION = re.compile(r"(?:(?:[A-Z][\w.-]*)\s+){1,3}(?:said|says|asked|asks|shouted|wrote)[.,]")
_BULLET = re.compile(r"[-*•·▪] |#+ |\d{1,2}[.)] ")
_ITEM_NUMBER = re.compile(r"(?:\A|[.:!?\n]\s*[\r\n] *|\d\. .*\n)\d{1,2}\Z")
_WRAPPED_DATE = re.compile(rf"(?:\d(?:st|nd|rd|th)?|day)\n(?:{_MONTHS})|[\d年月]\n[\d年月日]")
_CHINESE = re.compile(f"[{HAN}]")

_CONTEXT_LENGTH = 60  # characters examined on each side of a possible boundary
_MAX_WRAP_WIDTH = 120  # longer lines are whole paragraphs
_MIN_WRAPPED_FRACTION = 0.75  # of the wrap width, filled by a wrapped line and the next word


def split_sentences(text: str) -> list[Sentence]:
    """Return the sentences of `text` in order. They cover all of it but the whitespace between."""
    ends = sorted({*_find_punctuation_boundaries(text), *_find_line_boundaries(text), len(text)})
    spans = (trim_span(text, start, end) for start, end in zip([0, *ends], ends, strict=False))
    return [sentence for sentence in spans if sentence]


def ensure_sentences(document: Document) -> Document:
    """Return `document` if it has sentences, otherwise a copy with those of `split_sentences`."""
    if document.sentences:
        return document
    return document.model_copy(update={"sentences": split_sentences(document.text)})


def trim_span(text: str, start: int, end: int) -> Sentence | None:
    """Return `text[start:end]` as a sentence without outer whitespace, or `None` if blank."""
    substring = text[start:end]
    first, last = end - len(substring.lstrip()), start + len(substring.rstrip())
    return Sentence(start=first, end=last) if first < last else None


def _find_punctuation_boundaries(text: str) -> Iterator[int]:
    is_lowercase = text.islower()
    for stop in _TERMINATOR.finditer(text):
        before = text[max(stop.start() - _CONTEXT_LENGTH, 0) : stop.start()]
        gap = _match_always(_SPACE, text, stop.end())
        after = text[gap.end() : gap.end() + _CONTEXT_LENGTH]
        has_space = gap[0] or _MISSING_SPACE.match(text, stop.start())
        if _is_chinese_boundary(stop["marks"], before, after) or (
            has_space and _is_english_boundary(stop[0], before, after, is_lowercase)
        ):
            yield stop.end()


def _is_chinese_boundary(marks: str, before: str, after: str) -> bool:
    if after.startswith(tuple("，、；,;")):
        return False
    if marks[-1] in "。！？":
        return True
    return marks[-1] in "!?" and bool(_CHINESE.match(before[-1:]))


def _is_english_boundary(stop: str, before: str, after: str, is_lowercase: bool) -> bool:
    last = _get_last_word(before)
    following, dot = _match_always(_FIRST_WORD, after).groups()
    if after.startswith(tuple(".,;:!?")) or (following.islower() and not is_lowercase):
        return False
    if stop != ".":
        return not (stop[0] in "!?" and _ATTRIBUTION.match(after))
    if is_lowercase and last not in _ABBREVIATIONS and last not in _TITLES:
        last = last.capitalize()
    if last in _TITLES:
        return False
    if last in _ABBREVIATIONS or _INITIALS.fullmatch(last):
        return following in _SENTENCE_STARTERS and not (dot and len(following) == 1)
    if last.lower() in _NUMBER_PREFIXES and following[:1].isdigit():
        return False
    return not _ITEM_NUMBER.search(before)


def _find_line_boundaries(text: str) -> Iterator[int]:
    """Yield the end offsets of paragraphs, headings and list items, but not of wrapped lines."""
    matches = list(_LINE.finditer(text))
    lines = ["", *(match[1].strip() for match in matches), ""]
    for match, previous, line, following in zip(matches, lines, lines[1:], lines[2:], strict=False):
        if line and (not following or _is_hard_line_break(previous, line, following)):
            yield match.end(1)


def _is_hard_line_break(previous: str, line: str, following: str) -> bool:
    if _BULLET.match(following) and (line[-1] in ":.!?" or _BULLET.match(line)):
        return True
    first = _match_always(_FIRST_WORD, following[:_CONTEXT_LENGTH])[1]
    if not (first[:1].isupper() or _CHINESE.match(first)):
        return False
    if (
        line[-1] in ".,;-–—&，、；"
        or _get_last_word(line[-_CONTEXT_LENGTH:]) in _CONTINUATION_WORDS
    ):
        return False  # a full stop is judged with the other stops
    if _WRAPPED_DATE.search(f"{line[-4:]}\n{following[:4]}"):
        return False
    width = max(len(previous), len(line), len(following))
    filled = len(line) + (0 if _CHINESE.match(first) else 1 + len(first))
    return width > _MAX_WRAP_WIDTH or filled < _MIN_WRAPPED_FRACTION * width


def _get_last_word(text: str) -> str:
    return _match_always(_LAST_WORD, text[::-1])[0][::-1]


def _match_always(pattern: re.Pattern[str], text: str, start: int = 0) -> re.Match[str]:
    """Match a `pattern` that also matches the empty string, and so cannot fail."""
    match = pattern.match(text, start)
    assert match
    return match
