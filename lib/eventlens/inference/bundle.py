"""A bundle's directory layout and its manifest, bundle.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from eventlens.documents import Language
from eventlens.runtime.cache import digest_file
from eventlens.runtime.errors import ModelError
from eventlens.runtime.files import read_versioned, write_json

BUNDLE_FORMAT = 2
MANIFEST, CARD = "bundle.json", "README.md"
JOINT, TAGGER, GENERATOR = "joint", "tagger", "generator"
CLASSIFIER, LINKS = "classifier", "links"  # format 1 only

PRETRAINED = "pretrained"  # accepted wherever a bundle's directory is
PRETRAINED_DIRECTORY = Path(__file__).parents[1] / PRETRAINED
PROJECT_BUNDLE = "models/bundle"

DETECTION_ONLY = (
    "This bundle is for Chinese, so it only detects and types events. "
    "Foreground labels, dates, frames and links are English only."
)


class Manifest(BaseModel):
    """The contents of bundle.json. Format 1 has more fields, which its runner reads."""

    model_config = ConfigDict(extra="allow")

    format: int = BUNDLE_FORMAT
    language: Language
    files: dict[str, str]  # SHA-256 by relative path; excludes the card, which users may edit

    def has_part(self, part: str) -> bool:
        """Return whether the bundle has files in the subdirectory `part`, such as `TAGGER`."""
        return any(name.startswith(f"{part}/") for name in self.files)


@dataclass(frozen=True)
class Bundle:
    """A directory of models whose files match its manifest."""

    directory: Path
    manifest: Manifest

    @classmethod
    def open(cls, location: str | Path) -> Self:
        """Verify a bundle's format and checksums, without loading a model.

        Args:
            location: The bundle's directory, or the string "pretrained".

        Raises:
            ModelError: There is no bundle at `location`, or it is corrupt or of a newer format.
        """
        directory = PRETRAINED_DIRECTORY if location == PRETRAINED else Path(location).expanduser()
        if not (directory / MANIFEST).is_file():
            raise ModelError(
                f"{directory} is not a bundle: it has no {MANIFEST}. `dvc repro` writes one to "
                f'{PROJECT_BUNDLE}, `dvc pull` fetches a shared one, and "{PRETRAINED}" selects '
                "the built-in one."
            )
        manifest = read_versioned(directory / MANIFEST, Manifest)
        for name, expected_digest in manifest.files.items():
            path = directory / name
            if not path.is_file() or digest_file(path) != expected_digest:
                cause = "is truncated or modified" if path.is_file() else "is missing"
                raise ModelError(
                    f"The bundle is corrupt: {path} {cause}. Copy, pull or export it again."
                )
        return cls(directory.resolve(), manifest)


def get_default_location() -> str:
    """Return "models/bundle" if it exists in the working directory, otherwise "pretrained"."""
    return PROJECT_BUNDLE if Path(PROJECT_BUNDLE).exists() else PRETRAINED


def write_manifest(directory: Path, language: Language = "en") -> Manifest:
    """Write bundle.json for the files in `directory`, which makes it a format-2 bundle.

    Args:
        directory: Contains joint/, tagger/ or both, and generator/ if the tagger reads dialogue.
        language: The language of the models.

    Returns:
        The manifest that was written.
    """
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*")}
    files = {
        name: digest_file(path)
        for name, path in sorted(paths.items())
        if path.is_file() and name not in (MANIFEST, CARD)
    }
    manifest = Manifest(language=language, files=files)
    if not (manifest.has_part(JOINT) or manifest.has_part(TAGGER)):
        raise ModelError(f"{directory} contains neither {JOINT}/ nor {TAGGER}/.")
    write_json(directory / MANIFEST, manifest.model_dump())
    return manifest
