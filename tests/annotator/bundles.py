"""Bundles and articles for the tests of annotation."""

import json
import shutil
from pathlib import Path

from eventlens.inference.bundle import (
    GENERATOR,
    JOINT,
    PRETRAINED_DIRECTORY,
    TAGGER,
    write_manifest,
)
from eventlens.runtime.files import read_json, write_json

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1 = FIXTURES / "format-1"
BUNDLE = FORMAT_1 / "bundle"

STORY = (
    "A ferry sank near the harbour on Monday, and rescuers arrested nobody. "
    "Police said two people died after the ferry sank. The trial will begin on 4 May 2021."
)


def make_articles(count):
    return [
        {"id": str(n), "date": "2021-03-02", "text": f"{STORY} It is {n}."} for n in range(count)
    ]


def write_articles(path, records):
    """Write `records` as JSON Lines. A string is written as it is."""
    path = Path(path)
    path.parent.mkdir(exist_ok=True, parents=True)
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def make_tagger_bundle(directory, language="en"):
    """Create a format-2 bundle with the fixture's tiny DESED tagger."""
    for part in (TAGGER, GENERATOR):
        shutil.copytree(BUNDLE / part, directory / part)
    config_path = directory / TAGGER / "tagger.json"
    write_json(config_path, {**read_json(config_path), "language": language})
    if language == "en":
        shutil.copytree(PRETRAINED_DIRECTORY / JOINT, directory / JOINT)
    write_manifest(directory, language)
    return directory
