"""Training and cross-validation of the frame model on a FrameNet release."""

import re
import tarfile
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from eventlens.documents import Sentence, Span
from eventlens.evaluation.metrics import to_percent
from eventlens.features.frames.model import (
    ContextFeatures,
    FrameModel,
    extract_context_features,
    find_unit,
)
from eventlens.features.java.model import SplitText
from eventlens.features.parsing import Tree, make_parse_job
from eventlens.features.settings import FeatureSettings
from eventlens.runtime.errors import InputError
from eventlens.runtime.jobs import run_job
from eventlens.runtime.process import make_progress_bar

_EXAMPLE = re.compile(r"<ex>(.*?)</ex>", re.DOTALL)
_TAG = re.compile(r"<[^<>]*>")
_GLOSS = re.compile(r"[ _]*[\[(].*?[\])]")  # as in "strike [bowling].n" and "hang (on).v"
_DOWNLOAD_HINT = (
    "Run `python -m nltk.downloader framenet_v17` and pass the directory that it creates."
)


@dataclass(frozen=True)
class Target:
    """A word that evokes a frame."""

    sentence: str
    span: Span
    frame: str
    unit: str | None = None  # lemma and part of speech, such as "arrest.v"; None in examples


@dataclass(frozen=True)
class FrameNet:
    """The parts of a release that the frame model is trained on."""

    lexicon: dict[str, list[str]]  # each unit's frames
    texts: dict[str, list[Target]]  # the full-text annotation, by document
    examples: list[Target]


def read_framenet(source: Path) -> FrameNet:
    """Return the release in `source`, a directory or a tar archive."""
    if source.is_dir():
        return _read_directory(source, source)
    with tempfile.TemporaryDirectory() as directory:
        try:
            with tarfile.open(source) as archive:
                archive.extractall(directory, filter="data")
        except (tarfile.TarError, EOFError, FileNotFoundError) as error:
            raise InputError(
                f"{source} is not a directory or a valid tar archive.\n{_DOWNLOAD_HINT}"
            ) from error
        return _read_directory(Path(directory), source)


def _read_directory(directory: Path, source: Path) -> FrameNet:
    frame_files = sorted(directory.glob("**/frame/*.xml"))
    text_files = sorted(directory.glob("**/fulltext/*.xml"))
    if not frame_files or not text_files:
        raise InputError(f"{source} has no frame/ and fulltext/ directories.\n{_DOWNLOAD_HINT}")
    texts = {path.stem: list(_read_targets(_read_xml(path))) for path in text_files}
    lexicon: dict[str, set[str]] = defaultdict(set)
    examples: list[Target] = []
    for frame in map(_read_xml, frame_files):
        examples += _read_examples(frame)
        for unit in frame.iterfind("{*}lexUnit"):
            lexicon[_normalize_unit_name(unit.attrib["name"])].add(frame.attrib["name"])
    return FrameNet({unit: sorted(frames) for unit, frames in lexicon.items()}, texts, examples)


def _read_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML: {error}.\n{_DOWNLOAD_HINT}") from error


def _normalize_unit_name(name: str) -> str:
    return _GLOSS.sub("", name).lower()


def _read_targets(document: ElementTree.Element) -> Iterator[Target]:
    for sentence in document.iterfind("{*}sentence"):
        text = sentence.findtext("{*}text", "")
        for annotation in sentence.iterfind("{*}annotationSet[@frameName]"):
            labels = annotation.findall("{*}layer[@name='Target']/{*}label[@start]")
            if labels:
                start = min(int(label.attrib["start"]) for label in labels)
                end = max(int(label.attrib["end"]) for label in labels) + 1
                unit, frame = (
                    _normalize_unit_name(annotation.attrib["luName"]),
                    annotation.attrib["frameName"],
                )
                yield Target(text, Span(start=start, end=end), frame, unit)


def _read_examples(frame: ElementTree.Element) -> Iterator[Target]:
    """Parse the markup in definitions: `<ex>The police <t>arrested</t> Harry.</ex>`."""
    for definition in frame.iterfind(".//{*}definition"):
        for markup in _EXAMPLE.findall(definition.text or ""):
            prefix, _, rest = markup.partition("<t>")
            before, word, after = (
                _TAG.sub("", part) for part in (prefix, *rest.partition("</t>")[::2])
            )
            if word.strip():
                span = Span(start=len(before), end=len(before) + len(word))
                yield Target(before + word + after, span, frame.attrib["name"])


FOLD_COUNT = 5
DEV_FOLD = 0  # the features and the hyperparameters below were selected on this fold
_L2_PENALTY = 3.0
_MAX_ITERATIONS = 40
_RARE_UNIT_COUNT = 8  # units with fewer instances also train on the definitions' examples
_MAX_WEIGHTS = 250_000  # smaller weights are pruned to limit the file size

type Lexicon = dict[str, list[str]]
type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class _Instance:
    unit: str
    frame: str
    fold: int | None  # None for an example from a definition, which is never evaluated
    tree: Tree
    span: Span
    features: ContextFeatures


def train_frames(source: Path, output_path: Path) -> dict[str, Any]:
    """Cross-validate the frame model, then train it on all data.

    Args:
        source: A FrameNet release, as a directory or a tar archive.
        output_path: The file to write the model to.

    Returns:
        The cross-validated accuracies, the data size and the model size.
    """
    framenet = read_framenet(source)
    instances = _make_instances(framenet)
    if all(instance.fold is None for instance in instances):
        raise InputError(f"{source} has no full-text annotation to train on.")
    metrics = _cross_validate(instances, framenet.lexicon)
    _fit_model(instances, framenet.lexicon).save(output_path)
    return {**metrics, "documents": len(framenet.texts), "model_bytes": output_path.stat().st_size}


def _make_instances(framenet: FrameNet) -> list[_Instance]:
    targets: list[tuple[Target, int | None]] = [
        (target, index % FOLD_COUNT)
        for index, text in enumerate(framenet.texts.values())
        for target in text
    ]
    annotated = {target.sentence for target, _ in targets}
    targets += [(item, None) for item in framenet.examples if item.sentence not in annotated]
    trees = _parse_sentences(list(dict.fromkeys(target.sentence for target, _ in targets)))
    instances = []
    for target, fold in targets:
        tree = trees[target.sentence]
        if (head := tree.find_head(target.span)) is None:
            continue
        unit = target.unit or find_unit(tree, target.span, head, framenet.lexicon)
        if unit and target.frame in framenet.lexicon.get(unit, []):
            features = extract_context_features(tree, head, unit, framenet.lexicon)
            if fold is None:
                # These features absorb the different frame prior of the examples.
                features |= {"example": 1.0, f"{unit} example": 5.0}
            instances.append(_Instance(unit, target.frame, fold, tree, target.span, features))
    return instances


def _parse_sentences(texts: list[str]) -> dict[str, Tree]:
    items = [SplitText(text=text, sentences=[Sentence(start=0, end=len(text))]) for text in texts]
    parses = run_job(make_parse_job(FeatureSettings().parser), items)
    return {text: Tree(text, parse) for text, parse in zip(texts, parses, strict=True)}


def _cross_validate(instances: list[_Instance], lexicon: Lexicon) -> dict[str, Any]:
    """Fold by document. All scores but `accuracy_own_lemmas` use the gold lexical unit."""
    outcomes: dict[str, list[bool]] = defaultdict(list)
    with make_progress_bar("frames", FOLD_COUNT, "folds") as progress:
        for fold in range(FOLD_COUNT):
            train = [instance for instance in instances if instance.fold != fold]
            model = _fit_model(train, lexicon)
            frame_counts = Counter((x.unit, x.frame) for x in train if x.fold is not None)
            for instance in (instance for instance in instances if instance.fold == fold):
                for name, is_correct in _evaluate_instance(instance, model, frame_counts).items():
                    outcomes[name].append(is_correct)
            progress.update()
    scores = {name: to_percent(sum(flags), len(flags)) for name, flags in sorted(outcomes.items())}
    return {**scores, "targets": len(outcomes["accuracy"])}


def _evaluate_instance(
    instance: _Instance, model: FrameModel, frame_counts: Counter[tuple[str, str]]
) -> dict[str, bool]:
    """Return whether the prediction is correct, for each metric that covers `instance`."""
    unit, frame = instance.unit, instance.frame
    is_correct = model.select_frame(unit, instance.features) == frame
    subsets = {
        "accuracy": True,
        "accuracy_ambiguous": len(model.lexicon[unit]) > 1,
        "accuracy_verbs": unit.endswith(".v"),
        "accuracy_outside_dev": instance.fold != DEV_FOLD,
    }
    return {
        **{name: is_correct for name, is_member in subsets.items() if is_member},
        "accuracy_own_lemmas": model.identify_frame(instance.tree, instance.span) == frame,
        "most_frequent": max(model.lexicon[unit], key=lambda name: frame_counts[unit, name])
        == frame,
    }


def _fit_model(instances: Sequence[_Instance], lexicon: Lexicon) -> FrameModel:
    """Fit on one row per candidate frame of each ambiguous instance."""
    columns: dict[tuple[str, str], int] = {}
    indices: list[int] = []
    values: list[float] = []
    row_ends, sizes, gold = [0], [], []
    unit_counts = Counter(instance.unit for instance in instances if instance.fold is not None)
    for instance in instances:
        frames = lexicon[instance.unit]
        is_redundant = instance.fold is None and unit_counts[instance.unit] >= _RARE_UNIT_COUNT
        if len(frames) == 1 or is_redundant:
            continue
        gold.append(len(row_ends) - 1 + frames.index(instance.frame))
        sizes.append(len(frames))
        for frame in frames:
            indices += [columns.setdefault((frame, key), len(columns)) for key in instance.features]
            values += instance.features.values()
            row_ends.append(len(indices))
    if not columns:
        return FrameModel(lexicon, {})
    solution = _optimize_weights(sparse.csr_array((values, indices, row_ends)), sizes, gold)
    names = list(columns)
    weights: dict[str, dict[str, int]] = defaultdict(dict)
    for column in np.argsort(-abs(solution), kind="stable")[:_MAX_WEIGHTS]:
        frame, feature = names[column]
        weights[frame][feature] = round(1000 * solution[column])
    return FrameModel(lexicon, dict(weights))


def _optimize_weights(rows: sparse.csr_array, sizes: list[int], gold: list[int]) -> Floats:
    """Maximize the L2-penalized likelihood of the `gold` rows within groups of `sizes` rows."""
    starts = np.cumsum(sizes) - sizes

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        scores = rows @ weights
        totals = np.logaddexp.reduceat(scores, starts)
        errors = np.exp(scores - np.repeat(totals, sizes))
        errors[gold] -= 1
        penalty = _L2_PENALTY / 2 * weights @ weights
        return totals.sum() - scores[gold].sum() + penalty, rows.T @ errors + _L2_PENALTY * weights

    start = np.zeros(rows.shape[1])
    best: Floats = optimize.minimize(
        compute_loss, start, jac=True, method="CG", options={"maxiter": _MAX_ITERATIONS}
    ).x
    return best
