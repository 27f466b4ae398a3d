"""The parameters of release 0.1 keep their keys, and its manual's settings are still accepted."""

import shlex

import pytest
from ruamel.yaml import YAML

from eventlens.runtime.files import read_json
from stages import check
from stages.common import get_param
from tests.tiny import ROOT

RELEASED_DEFAULTS = read_json(ROOT / "tests/fixtures/released/params.json")
MANUAL_SETTINGS = [
    "further_training=false prompt=0",
    "\"prompt='Who did what, and when?'\"",
    "generator.format=narrative attention=token",
    "corpus=fosaed generator.model=thu-coai/CDial-GPT_LCCC-large roles.max_excerpts=null",
    "corpus=phee news=wikinews seeds=[1,2,3]",
    "links.temporal=wikinews links.subevent=hieve links.coreference=hieve relations.scorer=paper",
    "features.vectors=static features.semafor=data/own/semafor.json",
    "features.frame_model=data/own/frames.json.xz",
    "tagger.head_scale=1 tagger.layer_decay=1 tagger.warmup=0 tagger.averaging=0 "
    "tagger.decoding=argmax generator.turns=5 utterances=3 filter.layers=0 roles.method=full "
    "roles.warmup=5000 roles.max_per_conversation=null",
]


def test_released_keys_keep_their_defaults(project):
    assert {key: get_param(key, object) for key in RELEASED_DEFAULTS} == RELEASED_DEFAULTS


@pytest.mark.parametrize("settings", MANUAL_SETTINGS)
def test_check_accepts_the_released_manuals_settings(project, settings):
    pairs = (setting.split("=") for setting in shlex.split(settings))
    project.set_params({key: YAML().load(value) for key, value in pairs})
    check.main()
    assert (project.root / "data/plan/core.json").exists()
