"""FrameNet 1.7 (Baker et al. 1998): the full-text annotation and the lexical units."""

import re
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from eventlens.corpora.tokens import TextBuilder, detokenize
from eventlens.documents import SPLITS, Document, Event, Split, Splits

type ReleaseFiles = dict[str, bytes]  # XML content by path, such as "frame/Arrest.xml"

FOLD_COUNT = 5
_HELD_OUT_FOLDS: dict[int, Split] = {0: "dev", 1: "test"}
_GLOSS = re.compile(r"[ _]*[\[(].*?[\])]")  # as in "strike [bowling].n" and "hang (on).v"
_POS_NAMES = {"v": "verb", "n": "noun", "a": "adj"}
_CONSONANT_Y = re.compile(r"(?<=[^aeiou])y$")


def read_release(path: Path) -> ReleaseFiles:
    """Return the frame/ and fulltext/ XML files of the zip or tar archive `path`, sorted."""
    files = {}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zip_file:
            for name in zip_file.namelist():
                if key := _get_release_key(name):
                    files[key] = zip_file.read(name)
    else:
        with tarfile.open(path) as tar_file:
            for member in tar_file:
                if (key := _get_release_key(member.name)) and (
                    file := tar_file.extractfile(member)
                ):
                    files[key] = file.read()
    return dict(sorted(files.items()))


def read_full_texts(files: ReleaseFiles) -> Splits:
    """Return the annotated texts in `files`, with one event for each frame-evoking target.

    The text at index i, in order of file name, is in fold i % 5, as in the frame model's
    cross-validation. Fold 0 is dev, fold 1 is test and the others are train. `meta` has the
    `fold`, and in `units` each event's lexical unit, such as "arrest.v".
    """
    splits: Splits = {split: [] for split in SPLITS}
    names = [name for name in files if name.startswith("fulltext/")]
    for index, name in enumerate(names):
        fold = index % FOLD_COUNT
        document = _read_full_text(PurePosixPath(name).stem, files[name], fold)
        splits[_HELD_OUT_FOLDS.get(fold, "train")].append(document)
    return splits


def build_frame_lexicon(
    files: ReleaseFiles, irregular_forms: Mapping[str, Mapping[str, Sequence[str]]] | None = None
) -> dict[str, list[str]]:
    """Map each lower-cased form of a one-word verb, noun or adjective unit to its frames.

    Args:
        files: The result of `read_release`.
        irregular_forms: Lemmas by form for "verb", "noun" and "adj", as in
            `{"verb": {"sank": ["sink"]}}`. The default is spaCy's English exception table.

    Returns:
        The sorted candidate frames of each word form.
    """
    if irregular_forms is None:
        irregular_forms = _load_irregular_forms()
    frames_by_unit: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name, content in files.items():
        if name.startswith("frame/"):
            frame = ElementTree.fromstring(content)
            for unit in frame.iterfind("{*}lexUnit"):
                lemma, _, pos = _normalize_unit(unit.attrib["name"]).rpartition(".")
                if pos in _POS_NAMES and " " not in lemma:
                    frames_by_unit[lemma, _POS_NAMES[pos]].add(frame.attrib["name"])

    lexicon: dict[str, set[str]] = defaultdict(set)
    for (lemma, pos), frames in frames_by_unit.items():
        for form in _generate_regular_forms(lemma, pos):
            lexicon[form] |= frames
    for pos in _POS_NAMES.values():
        for form, lemmas in irregular_forms.get(pos, {}).items():
            for lemma in lemmas:
                lexicon[form.lower()] |= frames_by_unit.get((lemma, pos), set())
    return {form: sorted(frames) for form, frames in sorted(lexicon.items()) if frames}


def _get_release_key(name: str) -> str | None:
    path = PurePosixPath(name)
    is_read = path.suffix == ".xml" and path.parent.name in ("frame", "fulltext")
    return f"{path.parent.name}/{path.name}" if is_read else None


def _normalize_unit(name: str) -> str:
    return _GLOSS.sub("", name).lower()


def _read_full_text(name: str, content: bytes, fold: int) -> Document:
    builder = TextBuilder()
    units: dict[tuple[int, int, str], str] = {}
    paragraph = None
    for index, sentence in enumerate(ElementTree.fromstring(content).iterfind("{*}sentence")):
        tokens = list(re.finditer(r"\S+", sentence.findtext("{*}text", "")))
        separator = " " if sentence.get("paragNo") == paragraph else "\n\n"
        paragraph = sentence.get("paragNo")
        builder.add_sentence(
            *detokenize([token[0] for token in tokens], join_hyphens=True), separator=separator
        )
        for annotation in sentence.iterfind("{*}annotationSet[@frameName]"):
            labels = annotation.findall("{*}layer[@name='Target']/{*}label[@start]")
            if offsets := _convert_target(labels, tokens, builder.token_offsets[index]):
                unit = _normalize_unit(annotation.attrib["luName"])
                units[*offsets, annotation.attrib["frameName"]] = unit
    targets = sorted(units)
    return Document(
        id=name,
        text=builder.text,
        sentences=builder.sentences,
        events=[Event(start=start, end=end, frame=frame) for start, end, frame in targets],
        meta={"fold": fold, "units": [units[target] for target in targets]},
    )


def _convert_target(
    labels: Sequence[ElementTree.Element],
    tokens: Sequence[re.Match[str]],
    token_offsets: Sequence[tuple[int, int]],
) -> tuple[int, int] | None:
    """Return the detokenized offsets of the span that covers `labels`, whose ends are inclusive."""
    if not labels:
        return None
    start = min(int(label.attrib["start"]) for label in labels)
    end = max(int(label.attrib["end"]) for label in labels) + 1
    parts = [
        (new_start + max(start - token.start(), 0), new_end - max(token.end() - end, 0))
        for token, (new_start, new_end) in zip(tokens, token_offsets, strict=True)
        if token.start() < end and start < token.end()
    ]
    return (parts[0][0], parts[-1][1]) if parts else None


def _generate_regular_forms(lemma: str, pos: str) -> Iterator[str]:
    yield lemma
    stem = _CONSONANT_Y.sub("i", lemma).removesuffix("e")
    if pos == "adj":
        if len(re.findall("[aeiou]+", stem.removesuffix("i"))) == 1:
            yield from (f"{stem}er", f"{stem}est")
        return
    takes_es = re.search(r"(?:[sxz]|[cs]h|[^aeiou]y)$", lemma)
    yield f"{stem}es" if takes_es else f"{lemma}s"
    if pos == "verb":
        yield f"{stem}ed"
        yield re.sub(r"(?<=[^eoy])e$", "", re.sub("ie$", "y", lemma)) + "ing"
        if lemma.endswith("o"):
            yield f"{lemma}es"


def _load_irregular_forms() -> dict[str, dict[str, list[str]]]:
    import spacy

    lemmatizer = spacy.load("en_core_web_sm").get_pipe("lemmatizer")
    table = lemmatizer.lookups.get_table("lemma_exc")  # type: ignore[attr-defined]
    return {pos: table[pos] for pos in _POS_NAMES.values()}
