"""The rows of docs/results.md stay runnable, and the recorded commands match them."""

import re
import shlex

import pytest
from ruamel.yaml import YAML

from benchmarks import experiments
from benchmarks.experiments import EXPERIMENTS
from benchmarks.record import RESULTS
from eventlens.runtime.files import read_json
from stages import check


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_check_accepts_the_settings_of_each_row(project, name):
    pairs = (setting.split("=") for setting in EXPERIMENTS[name].settings.split())
    project.set_params({key: YAML().load(value) for key, value in pairs})
    check.main()
    assert (project.root / "data/plan/core.json").exists()


def test_every_recorded_experiment_is_a_row():
    groups = [
        group
        for corpus in read_json(RESULTS / "accuracy.json").values()
        for group in corpus.values()
        if isinstance(group, dict)
    ]
    # The rows leave the precision to the machine, and `classify_neural` no longer exists.
    ignored = re.compile(r" -S (classify_neural\.\S+|\w+\.precision=bf16)")
    commands = (ignored.sub("", group.get("command", "")) for group in groups)
    recorded = {command for command in commands if command.startswith("dvc exp run")}
    assert recorded
    assert recorded <= {shlex.join(row.get_command()) for row in EXPERIMENTS.values()}


def test_a_row_is_not_run_on_top_of_changed_parameters(project):
    project.run("git", "init")
    project.commit()
    project.set_params({"seeds": [1, 2]})
    changed = (project.root / "params.yaml").read_bytes()
    with pytest.raises(SystemExit, match="differs from the last commit"):
        experiments.main(["casie-small"])
    assert (project.root / "params.yaml").read_bytes() == changed
