import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from eventlens.documents import LINK_KINDS
from eventlens.links.chains import group_chains, merge_mentions
from eventlens.relations.linker import Linker
from eventlens.relations.mentions import Mentions
from eventlens.runtime.errors import EventlensError, InputError
from eventlens.runtime.files import write_json
from tests.relations.factories import make_article, make_features, make_story
from tests.tiny import ROOT


@pytest.fixture(scope="module", params=["paper", "network"])
def directories(request, link_results, tmp_path_factory):
    if request.param == "network":
        return {kind: ROOT / "tests/fixtures/format-1/bundle/links" / kind for kind in LINK_KINDS}
    root = tmp_path_factory.mktemp("links")
    for kind, result in link_results.items():
        result.save(root / kind)
    return {kind: root / kind / "model" for kind in LINK_KINDS}


@pytest.fixture(scope="module")
def linker(directories):
    return Linker.load(directories)


def make_long_article(event_count):
    words = [f"{i // 50}{word}" for i in range(event_count // 2) for word in ("war", "fled")]
    return make_article("long", words, ["Foreground", "BPast"] * (event_count // 2))


def test_subevent_links_agree_with_the_foreground_labels(linker):
    for story in map(make_story, range(100, 120)):
        links = linker.link(story, make_features(story))
        grounds = {
            chain[0]: merge_mentions([story.events[index] for index in chain]).ground
            for chain in group_chains(len(story.events), links)
        }
        assert all(grounds[x.source] == grounds[x.target] for x in links if x.kind == "subevent")


def test_only_the_loaded_kinds_are_predicted(directories):
    linker = Linker.load({"coreference": directories["coreference"]})
    model = linker.models["coreference"]
    model.config.threshold = 0
    links = linker.link(make_story(1), make_features(make_story(1)))
    assert {link.kind for link in links} == {"coreference"}


@pytest.mark.parametrize("words", [[], ["war"]])
def test_fewer_than_two_events_have_no_links(linker, words):
    document = make_article("a", words)
    assert linker.link(document, make_features(document)) == []


def test_scores_are_independent_of_batching(linker):
    document, model = make_long_article(150), linker.models["subevent"]
    features = make_features(document).select_groups(model.config.groups, document.id)
    scores = model.score_pairs(document, features)
    (expected,) = model.scorer.score_batches(Mentions(document, features), [scores.pairs])
    np.testing.assert_allclose(scores.values, expected, atol=1e-4)


def test_time_and_link_count_are_linear_in_the_event_count(linker):
    seconds = []
    for event_count in (150, 900):
        document = make_long_article(event_count)
        features, start = make_features(document), time.process_time()
        links = linker.link(document, features)
        seconds.append(time.process_time() - start)
        assert len(links) <= 13 * event_count
    assert seconds[1] < 20 * seconds[0]  # the pairs within reach grow 10-fold, all pairs 36-fold


def test_missing_feature_group_raises_input_error(linker):
    with pytest.raises(InputError, match="no embeddings features"):
        linker.link(make_story(1), replace(make_features(make_story(1)), vectors=None))


def test_newer_format_is_rejected(tmp_path):
    write_json(tmp_path / "model.json", {"format": 2})
    with pytest.raises(EventlensError, match="Upgrade eventlens"):
        Linker.load({"temporal": tmp_path})


def test_linker_imports_no_training_library():
    code = "import sys, eventlens.relations.linker; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" in modules
    assert not {"torch", "sklearn", "scipy", "spacy"} & {*modules}
