"""The whole pipeline under real DVC, on tiny models, in a project made by the installed wheel."""

import json
import shutil
import sys

import pytest
from moto.server import ThreadedMotoServer
from pyarrow.fs import S3FileSystem
from ruamel.yaml import YAML

from eventlens.documents import LINK_KINDS, Document
from eventlens.storage import read_documents
from tests.pipeline.projects import Project
from tests.tiny import ROOT

VARIANTS = {"train@token", "train@utterance", "train@hybrid"}
UNCACHED = {"check", "evaluate", "publish"}  # never restored from the run cache
BUNDLE_STAGES = {"export", "annotate", "report"}
PIP_INSTALL = (sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target")
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "test-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A directory outside the checkout, in which `eventlens` is the wheel's."""
    directory = tmp_path_factory.mktemp("installed")
    outside = Project(directory, {"PYTHONPATH": str(directory / "site")})
    outside.run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", directory, ROOT)
    outside.run(*PIP_INSTALL, "site", *directory.glob("*.whl"))
    return outside


@pytest.fixture(scope="module")
def finished(installed, tiny_bert, tiny_chat_model):
    installed.run("site/bin/eventlens", "init", "demo")
    project = Project(installed.root / "demo", installed.variables)
    for name in ("mine", "links"):
        shutil.copytree(ROOT / "data/sample", project.root / "data/own" / name)
    taggers = {"encoder": tiny_bert, "epochs": 1, "min_steps": 60, "learning_rate": 3e-3}
    project.set_params(
        {
            "corpus": "mine",
            "news": "mine",
            **{f"links.{kind}": "links" for kind in LINK_KINDS},
            **{f"{who}.{key}": taggers[key] for who in ("filter", "tagger") for key in taggers},
            "generator.model": tiny_chat_model,
            "generator.reply_tokens": 4,
            "features.embedding_model": tiny_bert,
            "joint.model": tiny_bert,
            "joint.frozen_layers": 0,
            "joint.epochs": 1,
        }
    )
    ran = project.run_dvc("repro")
    stages = YAML().load(project.root / "dvc.yaml")["stages"]
    assert {name.partition("@")[0] for name in ran} == set(stages)
    project.commit()
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy of the finished project, which a test may change."""
    shutil.copytree(finished.root, tmp_path / "project")
    return Project(tmp_path / "project", dict(finished.variables))


def test_a_git_url_installs_the_same_files_as_the_wheel(installed, tmp_path):
    source = Project(tmp_path)
    listed = Project(ROOT).run("git", "ls-files", "--cached", "--others", "--exclude-standard")
    for name in listed.splitlines():
        if (ROOT / name).exists():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / name)
    source.run("git", "init")
    source.commit()
    installed.run(*PIP_INSTALL, "from-git", "--no-build-isolation", f"git+{tmp_path.as_uri()}")
    directories = ("site/eventlens", "from-git/eventlens")
    assert not installed.run("diff", "--recursive", "--exclude=__pycache__", *directories)


def test_metrics_files_agree(finished):
    detection, attention = finished.read_metrics("detection"), finished.read_metrics("attention")
    assert detection["attention"] == "hybrid"
    assert 0 < detection["test"]["trig_c"]["f1"] <= detection["test"]["trig_i"]["f1"]
    assert attention["hybrid"]["trig_c"]["f1"] == detection["test"]["trig_c"]["f1"]
    assert list(attention) == ["lexicon", "plain", "token", "utterance", "hybrid"]
    assert finished.read_metrics("grounding")["coarse"]["micro_f1"] > 0
    assert all(
        "f1" in finished.read_metrics("relations")[kind]["with_ground"] for kind in LINK_KINDS
    )
    summary = finished.read_metrics("summary")
    assert summary["trig_c"] == detection["test"]["trig_c"]["f1"]
    assert summary["joint"]["trigger"] == finished.read_metrics("joint")["test"]["mine"]["trigger"]
    report = (finished.root / "metrics/report.html").read_text(encoding="utf-8")
    assert "hybrid tagger" in report
    assert "logistic classifier" in report


def test_metrics_show_fits_in_200_columns(finished):
    lines = finished.run("dvc", "metrics", "show").splitlines()
    assert "trig_c" in lines[0]
    assert max(map(len, lines)) <= 200


def test_one_chart_has_the_curves_of_all_taggers(finished):
    plots = json.loads(finished.run("dvc", "plots", "show", "--json"))
    assert "errors" not in plots
    assert "metrics/plots/fine.csv" in plots["data"]
    [chart] = plots["data"]["metrics/plots/curves.csv"]
    variants = {point["variant"] for point in chart["content"]["data"]["values"]}
    assert variants == {"plain", "token", "utterance", "hybrid"}


def test_python_examples_of_the_released_manual_run(project):
    shutil.copy(ROOT / "tests/pipeline/released_examples.py", project.root)
    assert "Traceback" not in project.run(sys.executable, "released_examples.py")


def test_a_second_run_runs_nothing(finished):
    assert finished.run_dvc("repro") == set()


def test_moved_bundle_gives_the_annotate_stages_results(finished, installed):
    """The stage reuses the tagger's stored predictions, whereas the command runs the tagger."""

    def dump_without_scores(document):
        return document.model_dump(exclude={"events": {"__all__": {"score"}}, "meta": True})

    shutil.copytree(finished.root / "models/bundle", installed.root / "moved")
    expected = read_documents(finished.root / "data/annotated/documents.parquet")[:3]
    assert any(document.events for document in expected)
    fields = {"id", "headline", "date", "text"}
    articles = (document.model_dump_json(include=fields) for document in expected)
    (installed.root / "in.jsonl").write_text("\n".join(articles))
    arguments = ("annotate", "in.jsonl", "--model", "moved", "--out", "out.jsonl")
    installed.run("site/bin/eventlens", *arguments, EVENTLENS_SCRATCH=installed.root / "scratch")
    lines = (installed.root / "out.jsonl").read_text().splitlines()
    actual = map(Document.model_validate_json, lines)
    assert list(map(dump_without_scores, actual)) == list(map(dump_without_scores, expected))


def test_bundle_without_a_tagger_holds_only_the_joint_model(project):
    project.set_params({"export.tagger": False})
    assert project.run_dvc("repro", "annotate") == {"check", "export", "annotate"}
    names = {path.name for path in (project.root / "models/bundle").iterdir()}
    assert names == {"joint", "bundle.json", "README.md"}


def test_choosing_another_attention_trains_nothing(project):
    for name in ("token", "hybrid"):
        ran = project.run_dvc("exp", "run", "-n", name, "-S", f"attention={name}")
        assert ran <= UNCACHED | BUNDLE_STAGES
    arguments = ("dvc", "metrics", "diff", "token", "hybrid", "--json", "--all")
    change = json.loads(project.run(*arguments))["metrics/summary.json"]["trig_c"]
    scores = project.read_metrics("attention")
    assert change["old"] == scores["token"]["trig_c"]["f1"]
    assert change["new"] == scores["hybrid"]["trig_c"]["f1"]


def test_run_that_stops_at_evaluate_updates_the_summary(project):
    (project.root / "metrics/summary.json").write_text('{"trig_c": -1, "fine": 50}')
    project.run_dvc("exp", "run", "evaluate", "-S", "attention=plain")
    summary = project.read_metrics("summary")
    assert summary["trig_c"] == project.read_metrics("attention")["plain"]["trig_c"]["f1"]
    assert summary["fine"] == 50


@pytest.fixture
def s3_endpoint(monkeypatch):
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(name, value)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True).create_dir("team")
    yield endpoint
    server.stop()


def test_experiment_is_shared_with_another_clone_through_s3(project, s3_endpoint, tmp_path):
    project.run("dvc", "add", "data/own/mine", "data/own/links")
    project.run_dvc("repro")  # the new .dvc files are a change in data/own
    project.run("dvc", "remote", "add", "--default", "team", "s3://team/eventlens")
    project.run("dvc", "remote", "modify", "team", "endpointurl", s3_endpoint)
    project.commit()
    project.run("git", "clone", "--bare", ".", tmp_path / "origin.git")
    project.run("git", "remote", "add", "origin", tmp_path / "origin.git")
    project.run("dvc", "push", "--run-cache")

    ran = project.run_dvc("exp", "run", "-n", "prompt-3", "-S", "prompt=3")
    assert ran == {"generate", "analyse"} | VARIANTS | UNCACHED | BUNDLE_STAGES
    difference = project.run("dvc", "metrics", "diff", "--targets", "metrics/train.json")
    assert "metrics/train.json" in difference
    assert "error" not in difference.lower()
    project.run("dvc", "exp", "push", "--run-cache", "origin", "prompt-3")
    project.run("git", "grep", "--quiet", CREDENTIALS["AWS_SECRET_ACCESS_KEY"], fails=True)

    project.run("git", "clone", tmp_path / "origin.git", tmp_path / "other")
    other = Project(tmp_path / "other", project.variables)
    other.run("dvc", "pull", "--run-cache")
    assert other.run_dvc("repro") == set()
    assert other.run_dvc("exp", "run", "--pull", "-S", "prompt=3") <= UNCACHED
    assert other.read_metrics("attention") == project.read_metrics("attention")


def test_fewer_utterances_generate_nothing(project):
    project.set_params({"utterances": 1})
    assert project.run_dvc("repro", "train@token") == {"check", "train@token"}


def test_editing_own_corpus_reruns_only_its_dependents(project):
    path = project.root / "data/own/links/test.marked"
    path.write_text(path.read_text().replace("@headline ", "@headline Update: ", 1))
    targets = ("prepare_links@temporal", "train_plain")
    assert project.run_dvc("repro", *targets) == {"check", "prepare", "prepare_links@temporal"}
    assert "link_features" in json.loads(project.run("dvc", "status", "--json"))


def test_a_temporary_experiment_runs_its_own_library(project):
    source = project.root / "lib/eventlens/corpora/__init__.py"
    source.write_text(source.read_text() + "print('imported', __file__)\n")
    copies = ("-C", "data/own/mine", "-C", "data/own/links")
    output = project.run("dvc", "exp", "run", "--temp", "prepare", *copies)
    assert f"imported {project.root / '.dvc/tmp/exps'}" in output


def test_the_same_seed_gives_the_same_models(project, tmp_path):
    before = (project.root / "dvc.lock").read_text()
    stages = ("train_roles", "generate", "train@hybrid", "train_joint", "relations@subevent")
    arguments = ("repro", "--force", "--single-item", *stages)
    assert project.run_dvc(*arguments, EVENTLENS_SCRATCH=tmp_path / "cold") == set(stages)
    assert (project.root / "dvc.lock").read_text() == before


def test_a_stage_trains_in_two_processes(project):
    project.run(sys.executable, "-m", "stages.train", "plain", EVENTLENS_DEVICES="2")
    curve = json.loads((project.root / "models/taggers/plain/curve.json").read_text())
    assert curve[-1]["loss"] < curve[0]["loss"]
    assert "train_plain" in project.run("dvc", "status", "train_plain")
