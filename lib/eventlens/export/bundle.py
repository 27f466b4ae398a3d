"""Export of the pipeline's trained models as a format-2 bundle."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from eventlens.dialogue.settings import GeneratorConfig
from eventlens.export.card import Provenance, describe_role_models, render_model_card
from eventlens.inference.bundle import CARD, GENERATOR, JOINT, TAGGER, write_manifest
from eventlens.inference.config import CONFIG_FILE, JointConfig
from eventlens.runtime.files import read_versioned, write_atomically
from eventlens.tagger.settings import TaggerConfig


@dataclass(frozen=True)
class ModelDirectories:
    """The models to export. At least one of `joint` and `tagger` is required."""

    joint: Path | None = None
    tagger: Path | None = None
    generator: Path | None = None  # exported only if `tagger` reads dialogues


def export_bundle(directory: Path, models: ModelDirectories, provenance: Provenance) -> str | None:
    """Write a bundle with its manifest and model card, atomically.

    Args:
        directory: The bundle's directory. An existing one is replaced.
        models: The trained models.
        provenance: The corpora, scores and parameters for the model card.

    Returns:
        A notice for the user if the bundle contains role models, otherwise `None`.
    """
    joint = tagger = generator = None
    with write_atomically(directory) as temporary_path:
        if models.joint:
            joint = read_versioned(models.joint / CONFIG_FILE, JointConfig)
            _copy_directory(models.joint, temporary_path / JOINT)
        if models.tagger:
            tagger = read_versioned(models.tagger / "tagger.json", TaggerConfig)
            _copy_directory(models.tagger, temporary_path / TAGGER)
        if tagger and tagger.utterances:
            if models.generator is None:
                raise ValueError(f"The tagger in {models.tagger} needs a generator.")
            path = models.generator / "generator.json"
            generator = read_versioned(path, GeneratorConfig, key="version")
            _copy_directory(models.generator, temporary_path / GENERATOR)
        manifest = write_manifest(temporary_path, tagger.language if tagger else "en")
        card = render_model_card(manifest, joint, tagger, generator, provenance)
        (temporary_path / CARD).write_text(card, encoding="utf-8", newline="\n")
    return describe_role_models(generator)


def _copy_directory(source: Path, target: Path) -> None:
    """Copy without permissions, since files linked from DVC's cache are read-only."""
    shutil.copytree(
        source, target, ignore=shutil.ignore_patterns(".*"), copy_function=shutil.copyfile
    )
