"""Stage dependencies and parameter validation, tested without running DVC."""

import pytest
from ruamel.yaml import YAML

from eventlens.runtime.errors import EventlensError
from eventlens.runtime.files import write_json
from stages import check, prepare_joint
from stages.outputs import list_joint_corpora
from tests.source_files import LIBRARY, find_reachable_files
from tests.tiny import ROOT

STAGES = YAML().load(ROOT / "dvc.yaml")["stages"]


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_depends_on_all_the_code_that_it_imports(name):
    stage = STAGES[name].get("do", STAGES[name])
    listed = [ROOT / dep.replace("${lib}", "lib/eventlens") for dep in stage["deps"]]
    listed += [ROOT / "stages" / name for name in check.CORE_SCRIPTS]
    listed += [LIBRARY / part for part in check.CORE_LIBRARY]
    script = ROOT / f"{stage['cmd'].split()[2].replace('.', '/')}.py"
    missing = [
        path for path in find_reachable_files(script) if not any(map(path.is_relative_to, listed))
    ]
    assert not sorted(str(path.relative_to(ROOT)) for path in missing)
    assert name == "check" or "${core}" in stage["deps"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"corpus": "phe"}, "Accepted: sample, phee"),
        ({"links.temporal": "hieve"}, "Accepted: sample, wikinews"),
        ({"prompt": 5}, "1 to 4"),
        ({"attention": "both"}, "'plain', 'token', 'utterance' or 'hybrid'"),
        ({"attentions": ["token"]}, "use: plain, token"),
        ({"utterances": 3}, "only 2 replies are stored"),
        ({"tagger.epoch": 3}, "no setting epoch. Accepted: epochs"),
        ({"seeds": [1, 1]}, "has a duplicate"),
        ({"joint.corpora": ["phe"]}, 'joint.corpora is "phe". Accepted: sample'),
        ({"annotate.articles": "absent"}, "Accepted: test"),
    ],
)
def test_invalid_parameter_is_rejected_with_the_accepted_values(project, values, message):
    project.set_params(values)
    with pytest.raises(EventlensError, match=message):
        check.main()
    assert not (project.root / "data").exists()


def test_without_dialogue_variants_no_generation_is_planned(project):
    project.set_params({"attentions": [], "attention": "plain"})
    check.main()
    plan = [
        (project.root / f"data/plan/{work}.json").read_text() for work in ("dialogues", "roles")
    ]
    assert plan == ["false\n", "false\n"]


def test_a_corpus_may_be_named_by_a_number(project):
    (project.root / "data/own/2021").mkdir(parents=True)
    project.set_params({"corpus": 2021, "news": 2021, "links.temporal": 2021})
    check.main()
    assert (project.root / "data/plan/core.json").exists()


def test_editing_a_local_model_changes_only_its_own_digest(project):
    def read_plan():
        check.main()
        return {path.name: path.read_bytes() for path in project.root.glob("data/plan/**/*.json")}

    weights = project.root / "data/own/encoder/model.safetensors"
    weights.parent.mkdir(parents=True)
    weights.write_text("old")
    project.set_params({"tagger.encoder": "data/own/encoder"})
    before = read_plan()
    weights.write_text("new")
    assert {name for name, _ in before.items() ^ read_plan().items()} == {"tagger.json"}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, ["sample"]),
        ({"corpus": "first", "links.temporal": "second"}, ["first", "second"]),
        ({"news": "second"}, ["sample", "second"]),
        ({"joint.corpora": ["second", "first", "second"]}, ["second", "first"]),
        ({"corpus": "chinese"}, []),
    ],
)
def test_joint_corpora_follow_the_parameters(project, values, expected):
    for name in ("sample", "own/first", "own/second", "own/chinese"):
        text, end = ("渡轮沉没了。", 2) if "chinese" in name else ("Ferries sank.", 7)
        record = {"text": text, "events": [{"start": 0, "end": end, "type": "Accident"}]}
        for split in ("train", "dev", "test"):
            write_json(project.root / "data" / name / f"{split}.json", record)
    project.set_params(values)
    prepare_joint.main()
    assert list(list_joint_corpora()) == expected
