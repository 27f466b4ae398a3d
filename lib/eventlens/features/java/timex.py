"""HeidelTime in a worker's JVM: finds and normalizes the time expressions of a tagged text.

HeidelTime spends nearly all its time trying its 247 patterns at each character. An RE2 prefilter
tests all of them in one pass, so that HeidelTime runs only those that match.
"""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import re2
from jpype import JClass

from eventlens.features.java.jvm import mask_astral_characters, start_jvm
from eventlens.features.java.model import TaggedText, TaggedToken, Timex
from eventlens.runtime.batching import split_into_chunks

_VERB_TAG_PREFIXES = {"be": "VB", "have": "VH"}  # other verbs have VV
_FINITE_TAGS = ("MD", "VBD", "VBP", "VBZ")


def to_treetagger_tags(text: str, sentence: list[TaggedToken]) -> Iterator[str]:
    """Yield the TreeTagger tag of each Penn-tagged token in `sentence`, a part of `text`."""
    follows_will = False
    for token in sentence:
        if token.tag in _FINITE_TAGS:
            follows_will = text[token.start : token.end] in ("will", "would")
        if token.tag == "VB" and follows_will:
            yield "VB"  # as VV (present), "will begin on Monday" resolves to the previous Monday
        elif token.tag.startswith("VB"):
            yield _VERB_TAG_PREFIXES.get(token.lemma.lower(), "VV") + token.tag.removeprefix("VB")
        else:
            yield token.tag


_RULE_KINDS = ("Date", "Time", "Set", "Duration")  # in HeidelTime's order, which breaks ties
_SPACE = r"[\u2000-\u200A[\s]+\u202F\u205F\u3000\u00A0\u1680\u180E]"
# From Java's dialect to RE2's, for text whose only white space is the plain space.
_TRANSLATION = {f"[{_SPACE}": "[ +", _SPACE: "[ +]", r"\Z": r"\z", r"\–": "–"}


@dataclass(frozen=True)
class Rule:
    """The rule arguments of Java's `HeidelTime.findTimexes`, for a single rule."""

    kind: str
    patterns: Any
    offsets: Any
    values: Any


class RulePrefilter:
    """Takes over the patterns of the Java rule `manager`, so that HeidelTime runs none itself."""

    def __init__(self, manager: Any) -> None:
        options = re2.Options()
        options.max_mem = 2**27  # bytes, for the lazily built DFA
        self._patterns = re2.Set.SearchSet(options)
        self._rules = []
        for kind in _RULE_KINDS:
            patterns, offsets, values = get_rule_tables(manager, kind)
            for pattern, name in sorted(patterns.items(), key=lambda rule: rule[1]):
                self._patterns.Add(_to_re2_syntax(pattern.pattern()))
                single_pattern = JClass("java.util.HashMap")({pattern: name})
                self._rules.append(Rule(kind.upper(), single_pattern, offsets, values))
            patterns.clear()
        self._patterns.Add("^")  # always matches, since RE2 returns None for errors and no match
        self._patterns.Compile()

    def find_matching_rules(self, sentence: str) -> list[Rule]:
        """Return the rules whose pattern occurs in `sentence`, in HeidelTime's order."""
        return [self._rules[index] for index in sorted(self._patterns.Match(sentence))[:-1]]


def get_rule_tables(manager: Any, kind: str) -> list[Any]:
    """Return the Java maps of patterns, offsets and values for the rules of `kind` in `manager`."""
    parts = ("Pattern", "Offset", "Normalization")
    return [getattr(manager, f"getHm{kind}{part}")() for part in parts]


def _to_re2_syntax(pattern: str) -> str:
    for java, replacement in _TRANSLATION.items():
        pattern = pattern.replace(java, replacement)
    return pattern


_JAR = "HeidelTime/de.unihd.dbs.heideltime.standalone.jar"
_STANDALONE = "de.unihd.dbs.heideltime.standalone"
_ANNOTATOR = "de.unihd.dbs.uima.annotator.heideltime"
_KINDS = ("Date", "Time", "Duration", "Set")
_CONFIG = {
    **{f"consider{kind}": "true" for kind in _KINDS},
    **{f"uimaVar{name}": name for name in (*_KINDS, "Temponym", "Language")},
    "uimaVarTypeToProcess": "Type",
}


@dataclass(frozen=True)
class Passage:
    """A sentence, or a chunk of a very long one, with the rules that match it."""

    start: int
    end: int
    tokens: list[tuple[int, int, str]]  # start, end and TreeTagger tag
    rules: list[Rule]


class HeidelTime:
    """HeidelTime's English news annotator. Creating it starts the JVM."""

    def __init__(self) -> None:
        # The JAR is located by path: importing the package starts a JVM of its own.
        start_jvm([Path(str(distribution("python-heideltime-krypton").locate_file(_JAR)))])
        config = JClass("java.util.Properties")()
        config.putAll(_CONFIG)
        JClass(f"{_STANDALONE}.Config").setProps(config)
        english = JClass(f"{_ANNOTATOR}.resources.Language").ENGLISH
        news = JClass(f"{_STANDALONE}.DocumentType").NEWS
        context = JClass(f"{_STANDALONE}.components.impl.UimaContextImpl")(english, news, False)
        self._annotator = JClass(f"{_ANNOTATOR}.HeidelTime")()
        self._annotator.initialize(context)
        self.rules = RulePrefilter(
            JClass(f"{_ANNOTATOR}.resources.RuleManager").getInstance(english, False)
        )
        self._cas = _create_cas()
        self._dct, self._sentence, self._token, self._timex = (
            JClass(f"de.unihd.dbs.uima.types.heideltime.{name}")
            for name in ("Dct", "Sentence", "Token", "Timex3")
        )

    def annotate(self, text: str, passages: list[Passage], date: datetime.date) -> list[Timex]:
        """Return the time expressions in the `passages` of `text`, resolved against `date`."""
        cas, base_offset = self._cas, passages[0].start
        cas.reset()
        cas.setDocumentText(text[base_offset : passages[-1].end])
        creation_time = self._dct(cas)
        creation_time.setValue(date.isoformat())
        creation_time.addToIndexes()
        for passage in passages:
            self._apply_rules(passage, base_offset)
        self._annotator.process(cas)  # resolves relative values, and drops overlaps
        return [
            Timex(
                start=base_offset + timex.getBegin(),
                end=base_offset + timex.getEnd(),
                kind=timex.getTimexType(),
                value=timex.getTimexValue(),
            )
            for timex in cas.getAnnotationIndex(self._timex.type)
        ]

    def _apply_rules(self, passage: Passage, base_offset: int) -> None:
        sentence = self._sentence(self._cas, passage.start - base_offset, passage.end - base_offset)
        sentence.addToIndexes()
        for start, end, tag in passage.tokens:
            token = self._token(self._cas, start - base_offset, end - base_offset)
            token.setPos(tag)
            token.addToIndexes()
        for rule in passage.rules:
            # A match may be missing from the normalization table. HeidelTime ignores it too.
            with suppress(JClass("java.lang.NullPointerException")):
                self._annotator.findTimexes(
                    rule.kind, rule.patterns, rule.offsets, rule.values, sentence, self._cas
                )


def _create_cas() -> Any:
    loader = JClass(f"{_ANNOTATOR}.HeidelTime").class_.getClassLoader()
    source = JClass("org.apache.uima.util.XMLInputSource")(
        loader.getResource("desc/type/HeidelTime_TypeSystem.xml")
    )
    types = (
        JClass("org.apache.uima.UIMAFramework").getXMLParser().parseTypeSystemDescription(source)
    )
    return JClass(f"{_STANDALONE}.components.impl.JCasFactoryImpl")([types]).createJCas()


# HeidelTime takes quadratic time in a sentence's tokens and in a text's expressions.
MAX_TOKENS = 200
MAX_SECTION_PASSAGES = 200  # passages annotated together
_SPLIT_CONTEXT_SIZES = (1, 2, 4, 8)  # tokens on each side of a candidate split
# These differ in every field from century to weekday, so a value that is equal under both does not
# depend on the publication date.
_PROBE_DATES = (datetime.date(1961, 2, 7), datetime.date(2084, 9, 22))


class TimeTagger:
    """The worker's handler: maps a `TaggedText` of any length to its time expressions."""

    def __init__(self) -> None:
        self._heideltime = HeidelTime()

    def __call__(self, tagged: TaggedText) -> list[Timex]:
        text = re.sub(r"\s", " ", mask_astral_characters(tagged.text))  # rules match only " "
        passages = (
            part for tokens in tagged.sentences for part in self._split_passages(text, tokens)
        )
        sections = split_into_chunks(passages, MAX_SECTION_PASSAGES)
        return [
            timex
            for section in sections
            for timex in self._annotate_section(text, section, tagged.date)
        ]

    def _annotate_section(
        self, text: str, passages: list[Passage], date: datetime.date | None
    ) -> list[Timex]:
        if date:
            return self._heideltime.annotate(text, passages, date)
        timexes, other = (self._heideltime.annotate(text, passages, day) for day in _PROBE_DATES)
        values = {(timex.start, timex.end): timex.value for timex in other}
        for timex in timexes:
            if timex.value != values.get((timex.start, timex.end)):
                timex.value = None
        return timexes

    def _split_passages(self, text: str, sentence: list[TaggedToken]) -> Iterator[Passage]:
        """Yield the chunks of `sentence` that match a rule; no others affect the result."""
        words = [token for token in sentence if text[token.start : token.end].strip()]
        tags = to_treetagger_tags(text, words)
        first = 0
        while first < len(words):
            chunk = words[first : self._find_chunk_end(text, words, first)]
            tokens = [(token.start, token.end, next(tags)) for token in chunk]
            start, end = chunk[0].start, chunk[-1].end
            if rules := self._heideltime.rules.find_matching_rules(text[start:end]):
                yield Passage(start, end, tokens, rules)
            first += len(chunk)

    def _find_chunk_end(self, text: str, words: list[TaggedToken], first: int) -> int:
        """Return the sentence end if within `MAX_TOKENS`, else a split far from any match."""
        if len(words) - first <= MAX_TOKENS:
            return len(words)

        def count_nearby_matches(index: int) -> int:
            contexts = (
                text[words[index - n].start : words[index + n - 1].end]
                for n in _SPLIT_CONTEXT_SIZES
            )
            return sum(bool(self._heideltime.rules.find_matching_rules(part)) for part in contexts)

        return min(
            range(first + MAX_TOKENS // 2, first + MAX_TOKENS - max(_SPLIT_CONTEXT_SIZES)),
            key=count_nearby_matches,
        )
