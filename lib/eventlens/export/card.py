"""A bundle's model card: its models, data, scores and parameters."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from eventlens.corpora.settings import SAMPLE
from eventlens.corpora.summary import CorpusSummary
from eventlens.dialogue.settings import GeneratorConfig
from eventlens.inference.bundle import DETECTION_ONLY, GENERATOR, Manifest
from eventlens.inference.config import JointConfig
from eventlens.tagger.settings import TaggerConfig

_SAMPLE_NOTE = (
    "The built-in sample is model-written and model-labelled. Scores on it only show that the "
    "pipeline works: train on a real corpus before you rely on this bundle."
)
_LICENSE_NOTE = (
    "The joint model derives from eventlens's pretrained model, which is licensed under "
    "CC BY-SA 4.0. The licences of the corpora above may also apply."
)


class Score(NamedTuple):
    """One row of the card's score table, with F1 in percent."""

    model: str
    corpus: str
    name: str
    dev: float | None
    test: float | None


@dataclass(frozen=True)
class Provenance:
    """How a bundle's models were trained and scored."""

    corpora: Sequence[CorpusSummary] = ()
    scores: Sequence[Score] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)  # nested, as in params.yaml
    derives_from_pretrained: bool = False


def render_model_card(
    manifest: Manifest,
    joint: JointConfig | None,
    tagger: TaggerConfig | None,
    generator: GeneratorConfig | None,
    provenance: Provenance,
) -> str:
    """Render a bundle's README.md.

    Args:
        manifest: The bundle's manifest.
        joint: The joint model's config, or `None` if the bundle has no joint model.
        tagger: Likewise for the tagger.
        generator: Likewise for the dialogue generator.
        provenance: The corpora, scores and parameters.

    Returns:
        The card, in Markdown.
    """
    event_counts = (
        (corpus.name, corpus.train.events, corpus.dev.events, corpus.test.events)
        for corpus in provenance.corpora
    )
    blocks = [
        "# eventlens bundle",
        f"Format {manifest.format}, language `{manifest.language}`. It holds no code.",
        "    eventlens annotate articles/ --model THIS_DIRECTORY --out events.jsonl",
        None if manifest.language == "en" else DETECTION_ONLY,
        "## Models",
        _format_table(["Part", "Description"], _describe_models(joint, tagger, generator)),
        describe_role_models(generator),
        "## Data",
        _format_table(["Corpus", "Train events", "Dev events", "Test events"], event_counts),
        _SAMPLE_NOTE if any(corpus.name == SAMPLE for corpus in provenance.corpora) else None,
        _LICENSE_NOTE if provenance.derives_from_pretrained else None,
        "## Scores",
        "F1 in percent, of each model on its own. Models and thresholds were chosen on dev.",
        _format_table(["Model", "Corpus", "Score", "Dev", "Test"], provenance.scores),
        "## Parameters",
        _format_table(["Parameter", "Value"], _flatten_parameters(provenance.parameters)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def describe_role_models(generator: GeneratorConfig | None) -> str | None:
    """Return a privacy notice about the role models of `generator`, or `None` if it has none."""
    if generator is None or not generator.roles:
        return None
    return (
        f"This bundle's {GENERATOR}/ contains role models ({', '.join(generator.roles)}), because "
        "its tagger reads dialogues. They were trained on the corpus's conversations and can "
        "reproduce parts of them, so share the bundle only where you may share those. To leave "
        "them out, set attention=plain, export.tagger=false or further_training=false."
    )


def _describe_models(
    joint: JointConfig | None, tagger: TaggerConfig | None, generator: GeneratorConfig | None
) -> Iterator[tuple[str, str]]:
    if joint:
        yield "Joint model", ", ".join(joint.layers)
        yield "Argument roles", ", ".join(joint.roles) or "none"
    if tagger:
        encoder = _hide_local_path(tagger.encoder)
        yield "Tagger", f"{tagger.attention}, from {encoder}; supplies the triggers and types"
    if type_source := tagger or joint:
        yield "Event types", ", ".join(type_source.types) or "none"
    if generator:
        yield "Dialogue generator", generator.settings.model


def _flatten_parameters(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten_parameters(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", json.dumps(_hide_local_path(value), ensure_ascii=False)


def _hide_local_path(value: Any) -> Any:
    """Reduce an absolute path to its last component, and return any other value unchanged."""
    for path_type in (PurePosixPath, PureWindowsPath):
        if isinstance(value, str) and path_type(value).is_absolute():
            return path_type(value).name
    return value


def _format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = (("" if cell is None else str(cell) for cell in line) for line in lines)
    return "\n".join(
        f"| {' | '.join(cell.replace('|', '\\|') for cell in line)} |" for line in cells
    )
