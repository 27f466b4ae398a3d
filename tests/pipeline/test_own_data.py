"""Private corpora under real DVC: they stay out of Git, and reach temporary experiments."""

import json
import shutil

import pytest

from eventlens.cli.project import create_project
from tests.pipeline.projects import GIT_USER, Project
from tests.tiny import ROOT

TEMPORARY_RUN = ("dvc", "exp", "run", "--temp", "prepare", "-S", "corpus=private")


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, value in GIT_USER.items():
        monkeypatch.setenv(name, value)
    assert create_project(tmp_path / "project")
    own_data = tmp_path / "project/data/own"
    for name in ("private", "unused"):
        shutil.copytree(ROOT / "data/sample", own_data / name)
    (own_data / "unused/.gitignore").write_text("!*\n")
    (own_data / "loose.jsonl").write_text('{"text": "A secret."}\n')
    return Project(tmp_path / "project")


def list_own_data_in_git(project):
    """Return the files under data/own in any commit of any ref."""
    names = project.run("git", "log", "--all", "--name-only", "--format=", "--", "data/own")
    return set(names.split())


def test_pushed_experiment_holds_no_own_data(project, tmp_path):
    origin = Project(tmp_path / "origin.git")
    project.run("git", "clone", "--bare", ".", origin.root)
    project.run("dvc", "exp", "run", "prepare", "-n", "mine", "-S", "corpus=private")
    project.run("dvc", "exp", "push", "--no-cache", origin.root, "mine")
    assert "mine" in origin.run("git", "for-each-ref", "refs/exps")
    assert list_own_data_in_git(origin) == {"data/own/README.md"}
    assert "data/own" not in project.run("git", "status", "--porcelain")


def test_temporary_experiment_gets_own_data_as_its_error_advises(project):
    output = project.run(*TEMPORARY_RUN, fails=True)
    assert "`dvc add data/own/private`" in output
    assert "`-C data/own/private`" in output

    project.run(*TEMPORARY_RUN, "-C", "data/own/private")
    project.run("dvc", "add", "data/own/private")
    project.run("git", "add", "data/own/private.dvc")
    project.run(*TEMPORARY_RUN)
    assert list_own_data_in_git(project) == {"data/own/README.md", "data/own/private.dvc"}


def test_mistyped_parameter_leaves_outputs_and_lock_file_unchanged(project):
    project.run("dvc", "repro", "prepare")
    project.commit()
    output = project.run("dvc", "exp", "run", "-S", "corpus=phe", fails=True)
    assert "Accepted: sample, phee" in output
    assert project.run("git", "status", "--porcelain").split() == ["M", "params.yaml"]
    project.run("git", "checkout", "HEAD", "params.yaml")
    assert json.loads(project.run("dvc", "status", "--json", "check", "prepare")) == {}
