"""Each event's tense, aspect, arguments and temporal signal words, from the dependency parse.

Signals follow TimeML's SIGNAL tag. The list is our own, and includes the most frequent TimeBank
signals according to Derczynski and Gaizauskas (2010).
"""

from itertools import pairwise
from typing import NamedTuple

from eventlens.documents import Document
from eventlens.features.model import Argument, Aspect, EventSyntax, Tense
from eventlens.features.parsing import Parse, Tree, Word

_BEFORE_SIGNALS = (
    "ago, ahead of, already, before, beforehand, earlier, formerly, in advance of, "
    "in anticipation of, last, once, originally, pending, preceding, previous, previously, "
    "prior, prior to, recently, shortly before, so far, till, until, yet"
)
_OVERLAP_SIGNALS = (
    "amid, as, as of, at the same time, at the time, currently, during, meanwhile, now, "
    "simultaneously, still, throughout, when, whenever, while, whilst, within"
)
_AFTER_SIGNALS = (
    "after, afterward, afterwards, again, as soon as, eventually, finally, followed, followed by, "
    "following, follows, immediately, in the wake of, later, next, shortly after, since, "
    "since then, soon, soon after, subsequent, subsequently, then, thereafter, upon"
)
SIGNALS = frozenset(f"{_BEFORE_SIGNALS}, {_OVERLAP_SIGNALS}, {_AFTER_SIGNALS}".split(", "))
_MAX_SIGNAL_WORDS = max(len(signal.split()) for signal in SIGNALS)


def find_signals(words: list[Word]) -> list[str]:
    """Return the temporal signals in `words`, in order, by greedy longest match."""
    forms = [word.form for word in words]
    results, index = [], 0
    while index < len(forms):
        phrases = (
            " ".join(forms[index : index + size]) for size in range(_MAX_SIGNAL_WORDS, 0, -1)
        )
        signal = next((phrase for phrase in phrases if phrase in SIGNALS), "")
        if signal:
            results.append(signal)
        index += signal.count(" ") + 1
    return results


_SUBJECT_DEPENDENCIES = ("nsubj", "nsubjpass", "csubj", "csubjpass", "expl")

_TENSE_OF_TAG: dict[str, Tense] = {"VBD": "past", "VBP": "present", "VBZ": "present"}
_CONTRACTIONS = {"ll": "will", "wo": "will", "d": "would", "ca": "can", "sha": "shall"}
_PROSPECTIVE_LEMMAS = {"go", "about", "due", "set"}  # is going to, is about to


class VerbForm(NamedTuple):
    """The tense, aspect, modality and voice of a verb group."""

    tense: Tense = "none"
    aspect: Aspect = "none"
    modal: str | None = None
    passive: bool = False


def get_verb_form(word: Word) -> VerbForm:
    """Return the form of the verb `word`, or of its copula if it is a predicate ("was ill")."""
    if word.dep in ("acomp", "attr") and word.head and not word.tag.startswith("VB"):
        word = word.head
    if not word.tag.startswith("VB"):
        return VerbForm()
    chain = [*_find_auxiliaries(word), word]
    modals = [member.form.lstrip("'’") for member in chain if member.tag == "MD"]
    modal = _CONTRACTIONS.get(modals[0], modals[0]) if modals else None
    passive = any(member.dep == "auxpass" for member in chain) or (
        word.tag == "VBN" and len(chain) == 1 and word.dep in ("acl", "advcl")
    )
    return VerbForm(_get_tense(chain, modal), _get_aspect(chain), modal, passive)


def is_negated(word: Word) -> bool:
    """Return whether `word` has a negation or the determiner "no" as a dependent."""
    return any(
        child.dep == "neg" or (child.dep == "det" and child.lemma == "no")
        for child in word.children
    )


def shares_subject(word: Word) -> bool:
    """Return whether `word` is a conjoined verb without a subject ("was held and charged")."""
    return (
        word.dep == "conj"
        and word.tag.startswith("VB")
        and not word.get_dependents(*_SUBJECT_DEPENDENCIES)
    )


def _find_auxiliaries(verb: Word) -> list[Word]:
    """Return the auxiliaries of `verb`, including shared ones ("will arrest and charge")."""
    while not (auxiliaries := verb.get_dependents("aux", "auxpass")):
        if not (shares_subject(verb) and verb.head and verb.head.tag == verb.tag):
            break
        verb = verb.head
    return auxiliaries


def _get_tense(chain: list[Word], modal: str | None) -> Tense:
    if modal in ("will", "shall") or (chain[0].tag == "TO" and _is_prospective(chain[-1])):
        return "future"
    return _TENSE_OF_TAG.get(chain[0].tag, "none")


def _is_prospective(infinitive: Word) -> bool:
    head = infinitive.head
    if not head or infinitive.dep != "xcomp" or head.lemma not in _PROSPECTIVE_LEMMAS:
        return False
    copulas = head.get_dependents("aux", "auxpass") or ([head.head] if head.head else [])
    return any(word.lemma == "be" and word.tag in ("VBZ", "VBP") for word in copulas)


def _get_aspect(chain: list[Word]) -> Aspect:
    perfect = any(
        member.lemma in ("have", "'ve", "’ve") or (member.dep == "aux" and following.tag == "VBN")
        for member, following in pairwise(chain)
    )
    progressive = any(member.tag == "VBG" for member in chain[1:])
    if perfect:
        return "perfect_progressive" if progressive else "perfect"
    return "progressive" if progressive else "none"


_ROLES = {
    "nsubj": "subject",
    "poss": "subject",
    "nsubjpass": "object",
    "dobj": "object",
    "attr": "object",
    "oprd": "object",
    "dative": "recipient",
    "compound": "modifier",
    "nmod": "modifier",
    "npadvmod": "modifier",
    "amod": "modifier",
    "nummod": "modifier",
}
_PREMODIFIERS = ("det", "amod", "compound", "nmod", "nummod", "poss", "quantmod")
_RELATIVE_PRONOUNS = {"who", "whom", "which", "that"}
_MAX_DISTANCE = 10  # limits a noun's premodifiers, and the verbs searched for an implied subject


def compute_event_syntax(document: Document, parse: Parse) -> list[EventSyntax]:
    """Return the syntactic features of each event of `document`, given its `parse`."""
    events = document.events or []
    tree = Tree(document.text, parse)
    heads = [tree.find_head(event) for event in events]
    event_indices = {head: index for index, head in enumerate(heads) if head}
    last_sentence = max(len(parse) - 1, 1)
    results, previous_end = [], 0
    for event, head, sentence in zip(events, heads, document.sentence_indices(events), strict=True):
        index, position = tree.find_index(event.start), sentence / last_sentence
        signals = find_signals(tree.words[tree.find_index(previous_end) : index])
        previous_end = event.end
        if head is None:
            lemma = event.text.strip().lower()
            results.append(EventSyntax(sentence, position, index, lemma, signals=signals))
            continue
        results.append(
            EventSyntax(
                sentence,
                position,
                head.index,
                head.lemma,
                head.pos,
                head.tag,
                **get_verb_form(head)._asdict(),
                negated=is_negated(head),
                dependency=head.dep,
                marker=_find_marker(head),
                governor=next(
                    (
                        event_indices[ancestor]
                        for ancestor in head.iter_ancestors()
                        if ancestor in event_indices
                    ),
                    None,
                ),
                arguments=[
                    _make_argument(tree, role, word) for role, word in _find_arguments(head)
                ],
                signals=signals,
            )
        )
    return results


def _find_marker(word: Word) -> str | None:
    if word.dep in ("pobj", "pcomp") and word.head:
        return word.head.form
    markers = (
        child for child in word.children if child.dep == "mark" or child.tag in ("TO", "WRB")
    )
    return next((marker.form for marker in markers), None)


def _find_arguments(word: Word) -> list[tuple[str, Word]]:
    results = _find_implied_subject(word)
    for child in word.children:
        if objects := child.get_dependents("pobj"):
            role = "subject" if child.dep == "agent" else child.form
            results += [(role, noun) for noun in objects]
        elif child.dep in _ROLES:
            is_relative = word.dep == "relcl" and child.form in _RELATIVE_PRONOUNS
            results.append((_ROLES[child.dep], word.head if is_relative and word.head else child))
    return results


def _find_implied_subject(verb: Word) -> list[tuple[str, Word]]:
    """Return the implicit subject of a verb without one: "police tried to arrest", "a man held"."""
    role = "object" if get_verb_form(verb).passive else "subject"
    for _ in range(_MAX_DISTANCE):
        if (
            verb.get_dependents(*_SUBJECT_DEPENDENCIES)
            or verb.head is None
            or not verb.tag.startswith("VB")
        ):
            break
        if verb.dep == "acl":
            return [(role, verb.head)]
        if not (shares_subject(verb) or verb.dep in ("xcomp", "advcl")):
            break
        controllers = verb.head.get_dependents("dobj") if verb.dep == "xcomp" else []
        if nouns := controllers or verb.head.get_dependents("nsubj", "nsubjpass"):
            return [(role, nouns[0])]
        verb = verb.head
    return []


def _make_argument(tree: Tree, role: str, noun: Word) -> Argument:
    first = noun
    while (modifiers := first.get_dependents(*_PREMODIFIERS)) and (
        noun.index - _MAX_DISTANCE <= modifiers[0].index < first.index
    ):
        first = modifiers[0]
    return Argument(role, noun.lemma, tree.text[first.start : noun.end])
