import importlib
import os
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import psutil
import pytest
from ruamel.yaml import YAML

from eventlens.features import parsing
from eventlens.features.extractor import FeatureExtractor, extract_features
from eventlens.features.settings import GROUPS, FeatureSettings
from eventlens.features.tables import read_features, write_features
from eventlens.runtime.errors import InputError
from eventlens.runtime.files import read_json
from eventlens.storage import write_splits
from tests.features.factories import make_document

DOCUMENTS = [
    make_document(
        "A ferry [sank] on Monday after a [storm] 😀.|Police will [arrest] its captain.",
        id="ferry",
        date=date(2021, 3, 3),
    ),
    make_document("", id="empty"),
    make_document("Nothing to tell.", id="quiet"),
    make_document("[Fire]!| |Rock & <roll> [\u200b] [ended] in 1999.", id="odd"),
]


@pytest.fixture(scope="module")
def settings(tiny_bert):
    return FeatureSettings(embedding_model=tiny_bert, workers=1)


@pytest.fixture(scope="module")
def features_directory(settings, tmp_path_factory):
    """The output directory of the five feature stages."""
    root = tmp_path_factory.mktemp("project")
    YAML(typ="safe").dump({"features": settings.model_dump()}, root / "params.yaml")
    write_splits(
        root / "data/news/documents.parquet", {"train": DOCUMENTS[:2], "test": DOCUMENTS[2:]}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for stage in ("parse", "embed", "frames", "discourse", "dates"):
            importlib.import_module(f"stages.{stage}").main()
    return root / "data/features"


def assert_features_equal(actual, expected):
    for first, second in zip(actual, expected, strict=True):
        np.testing.assert_allclose(first.vectors, second.vectors, atol=1e-5)
        assert replace(first, vectors=None) == replace(second, vectors=None)


def test_stages_write_every_group(features_directory):
    ferry = read_features(features_directory, GROUPS)["ferry"]
    assert [event.tense for event in ferry.syntax] == ["past", "none", "future"]
    assert ferry.vectors.shape == (3, 32)
    assert (ferry.frames[2], ferry.dates[0].value) == ("Arrest", "2021-03-01")
    assert len(ferry.discourse.units) > 1
    assert read_json(features_directory / "dates/figures.json")["with_date"] == 33.33


def test_extractor_matches_the_stages_and_stops_its_jvms(features_directory, settings):
    before = set(psutil.Process().children())
    with FeatureExtractor(settings, GROUPS) as extractor:
        actual = [extractor.extract([document])[0] for document in DOCUMENTS]
    assert_features_equal(actual, read_features(features_directory, GROUPS).values())
    assert set(psutil.Process().children()) <= before


def test_extract_features_reuses_the_cache_of_the_stages(features_directory, settings, monkeypatch):
    monkeypatch.setattr(parsing, "_load_pipeline", lambda model: pytest.fail("spaCy was loaded"))
    actual = extract_features(DOCUMENTS, settings, GROUPS)
    assert_features_equal(actual, read_features(features_directory, GROUPS).values())


def test_only_the_requested_groups_are_loaded():
    with FeatureExtractor(FeatureSettings(embedding_model="absent"), ["frames"]) as extractor:
        [ferry] = extractor.extract(DOCUMENTS[:1])
    assert [name for name, value in vars(ferry).items() if value is not None] == ["frames"]


def test_tables_of_different_corpora_are_rejected(features_directory, tmp_path):
    syntax, frames = (
        list(read_features(features_directory, [name]).values()) for name in ("syntax", "frames")
    )
    write_features(tmp_path, DOCUMENTS, syntax)
    assert list(read_features(tmp_path, ["syntax"]).values()) == syntax
    write_features(tmp_path, DOCUMENTS[:1], frames[:1])
    with pytest.raises(InputError, match="other document ids"):
        read_features(tmp_path, ["syntax", "frames"])


def test_extraction_leaves_the_environment_and_log_levels_unchanged(tiny_bert):
    script = """
import os, sys, sklearn, spacy, torch, transformers  # these set variables of their own
from transformers import BertModel
def get_state():
    return dict(os.environ), transformers.logging.get_verbosity()
before = get_state()
from eventlens.features.extractor import FeatureExtractor
from eventlens.features.settings import FeatureSettings
from tests.features.factories import make_document
settings = FeatureSettings(embedding_model=sys.argv[1])
with FeatureExtractor(settings, ["embeddings", "dates"]) as extractor:
    extractor.extract([make_document("It [sank] in 1999.")])
assert get_state() == before
"""
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script, tiny_bert], env=environment, check=True)
