import csv
import io
import json
import os
import re
import resource
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from eventlens import __version__
from eventlens.inference.model import JointModel
from tests.annotator.bundles import FIXTURES, STORY, make_articles, write_articles
from tests.tiny import ROOT

COMMAND = [sys.executable, "-m", "eventlens.cli"]
pytestmark = pytest.mark.usefixtures("cold_scratch")


def get_ids(lines):
    return [json.loads(line)["id"] for line in lines.splitlines()]


def start_command(*arguments, python_options=(), **streams):
    command = [COMMAND[0], *python_options, *COMMAND[1:], *arguments]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT / "lib")}, **streams)


def list_imports(*arguments):
    process = start_command(*arguments, python_options=["-Ximporttime"], stderr=subprocess.PIPE)
    lines = process.communicate()[1].decode().splitlines()
    assert process.returncode == 0
    return {line.rpartition("|")[2].strip() for line in lines}


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_help_imports_no_heavy_module():
    imported = list_imports("annotate", "--help")
    assert "typer" in imported and not imported & {"numpy", "rich", "tqdm", "eventlens.documents"}


def test_annotating_json_lines_imports_no_unused_library(tmp_path):
    imported = list_imports("annotate", write_articles(tmp_path / "in.jsonl", make_articles(1)))
    unused = {"torch", "spacy", "pyarrow", "pandas", "jinja2", "lxml", "requests", "fsspec"}
    assert "onnxruntime" in imported and not imported & unused


def test_version_is_printed(eventlens):
    assert eventlens("--version") == (0, f"eventlens {__version__}\n", "")


def test_standard_input_is_annotated_to_standard_output(eventlens, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(STORY.encode())))
    status, out, messages = eventlens("annotate", "-")
    assert status == 0 and json.loads(out)["events"]
    assert "1 article had no publication date" in messages


def test_default_model_is_the_project_bundle_if_it_exists(eventlens, chinese_bundle):
    path = write_articles("in.jsonl", [{"text": "Two people died."}])
    assert "Using the pretrained model." in eventlens("annotate", path)[2]
    Path("models").mkdir()
    Path("models/bundle").symlink_to(chinese_bundle)
    messages = eventlens("annotate", path)[2]
    assert "Using the bundle in models/bundle." in messages and "English only" in messages
    assert "Using the pretrained model." in eventlens("annotate", path, "--model", "pretrained")[2]


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet", "out.csv", "new/out.html"])
def test_each_format_is_written_and_no_text_stays_in_the_cache(eventlens, name, cold_scratch):
    write_articles("in.jsonl", make_articles(3))
    status, _, messages = eventlens("annotate", "in.jsonl", "--out", name)
    assert status == 0 and "Wrote 3 articles" in messages and Path(name).stat().st_size
    assert not any(path.is_file() for path in cold_scratch.rglob("*"))


@pytest.mark.parametrize(("table", "column"), [("events", "patient"), ("links", "label")])
def test_flat_table_is_written(eventlens, table, column):
    write_articles("in.jsonl", make_articles(1))
    assert eventlens("annotate", "in.jsonl", "--table", table, "--out", "out.csv")[0] == 0
    rows = csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert any(row[column] for row in rows)


def test_replaced_output_keeps_its_mode_and_symlink(eventlens):
    target = write_articles("private/target.jsonl", ["old"])
    target.chmod(0o600)
    Path("out.jsonl").symlink_to(target)
    eventlens("annotate", write_articles("in.jsonl", make_articles(1)), "--out", "out.jsonl")
    assert Path("out.jsonl").is_symlink() and get_ids(target.read_text()) == ["0"]
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_invalid_record_is_named_and_the_others_are_written(eventlens):
    first, last = make_articles(2)
    write_articles("in.jsonl", [first, "{oops", last])
    status, _, messages = eventlens("annotate", "in.jsonl", "--out", "out.jsonl")
    assert status == 1 and "in.jsonl, line 2" in messages
    assert get_ids(Path("out.jsonl").read_text()) == ["0", "1"]


def test_incomplete_run_does_not_replace_an_output(eventlens):
    write_articles("out.jsonl", ["old"]).chmod(0o600)
    write_articles("in.jsonl", [*make_articles(1), "{"])
    status, _, messages = eventlens("annotate", "in.jsonl", "--out", "out.jsonl")
    assert status == 1 and "out.jsonl was left unchanged" in messages
    partial = Path("out.partial.jsonl")
    assert (Path("out.jsonl").read_text(), get_ids(partial.read_text())) == ("old\n", ["0"])
    assert stat.S_IMODE(partial.stat().st_mode) == 0o600


@pytest.mark.parametrize("source", ["empty.jsonl", "empty.txt", "empty.csv", "-"])
def test_empty_input_is_an_error_and_keeps_the_output(eventlens, monkeypatch, source):
    write_articles("out.jsonl", ["old"])
    with write_articles(source.replace("-", "pipe"), []).open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        status, _, messages = eventlens("annotate", source, "--out", "out.jsonl")
    assert (status, Path("out.jsonl").read_text()) == (1, "old\n") and "empty" in messages


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet", "out.csv", "out.html"])
def test_output_that_does_not_fit_is_named_and_the_old_one_is_kept(eventlens, name):
    write_articles("in.jsonl", make_articles(4))
    write_articles(name, ["old"])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status, _, messages = eventlens("annotate", "in.jsonl", "--out", name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, Path(name).read_text()) == (1, "old\n")
    assert re.search(f"error: (/.*/)?{name} cannot be written: .* Free some space", messages)
    assert ".unfinished" not in messages


def test_given_events_are_counted_and_redetect_replaces_them(eventlens):
    write_articles("in.jsonl", [{"text": STORY, "events": []}])
    _, out, messages = eventlens("annotate", "in.jsonl")
    assert json.loads(out)["events"] == [] and '1 article came with "events"' in messages
    assert json.loads(eventlens("annotate", "in.jsonl", "--redetect")[1])["events"]


def test_other_languages_are_reported(eventlens):
    status, out, messages = eventlens("annotate", FIXTURES / "inputs/other-languages.jsonl")
    assert (status, [json.loads(line)["events"] for line in out.splitlines()]) == (0, [[]] * 3)
    assert messages.count("is not in the model's language") == 3


@pytest.mark.parametrize("source", ["in/a.jsonl", "in", "link.jsonl", "-"])
def test_input_is_never_overwritten(eventlens, monkeypatch, source):
    path = write_articles("in/a.jsonl", make_articles(1))
    expected = path.read_bytes()
    Path("link.jsonl").symlink_to(path)
    with path.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        status, _, messages = eventlens("annotate", source, "--out", path)
    assert (status, path.read_bytes()) == (1, expected) and "is one of the inputs" in messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.txt"], "no file or directory absent.txt"),
        (["in.jsonl", "--out", "out.xlsx"], ".jsonl"),
        (["in.jsonl", "--out", "in.jsonl/out.csv"], "in.jsonl/out.csv cannot be written"),
        (["in.jsonl", "--date-order", "mine"], "--date-order: Input should be 'day-first'"),
        (["in.jsonl", "--text-column", "body", "--out", "out.csv"], "nothing was written"),
        (["in.jsonl", "--table", "links"], "requires --out"),
        (["in.jsonl", "--model", "absent", "--out", "out.csv"], "absent is not a bundle"),
    ],
)
def test_invalid_argument_gives_a_message_and_no_output(eventlens, arguments, message):
    path = write_articles("in.jsonl", make_articles(1))
    status, _, messages = eventlens("annotate", *arguments)
    assert (status, list(Path().iterdir())) == (1, [path]) and message in messages


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["annotate", "in.jsonl", "--ray", "auto"], "ray"),
        (["annotate", "in.jsonl", "--out", "s3://news/events/"], "s3"),
        (["train-frames", "in.jsonl", "--out", "frames.json.xz"], "papers"),
        (["init", "demo"], "papers"),
    ],
)
def test_command_names_the_extra_that_it_needs(eventlens, monkeypatch, arguments, extra):
    write_articles("in.jsonl", make_articles(1))
    for module in ("ray", "s3fs", "torch"):
        monkeypatch.setitem(sys.modules, module, None)  # so that importing it fails
    status, _, messages = eventlens(*arguments)
    assert status == 1 and f"pip install 'eventlens[{extra}]'" in messages


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_killed_run_resumes_and_leaves_no_files(
    eventlens, cold_scratch, monkeypatch, signal_number
):
    path = write_articles("in.jsonl", make_articles(4))
    arguments = ["annotate", "-", "--format", "jsonl", "--out", "out/events.jsonl"]
    with start_command(*arguments, stdin=subprocess.PIPE) as process:
        process.stdin.write(path.read_bytes().splitlines(keepends=True)[0])
        process.stdin.flush()  # and left open, so that the command waits for more
        wait_until(lambda: any(file.stat().st_size for file in cold_scratch.glob("progress/*")))
        process.send_signal(signal_number)
        process.wait(60)
    assert len(list(Path("out").iterdir())) == (signal_number == signal.SIGKILL)
    annotated_ids, annotate = [], JointModel.annotate

    def record_ids(model, documents, links):
        annotated_ids.extend(document.id for document in documents)
        return annotate(model, documents, links)

    monkeypatch.setattr(JointModel, "annotate", record_ids)
    assert eventlens("annotate", path, "--out", "out/events.jsonl")[0] == 0
    assert sorted(annotated_ids) == ["1", "2", "3"]
    (output,) = Path("out").iterdir()
    assert output.read_text() == eventlens("annotate", path)[1]
    assert not any(cold_scratch.glob("progress/*"))


def test_report_renders_saved_results_without_a_model(eventlens, monkeypatch):
    eventlens("annotate", write_articles("in.jsonl", make_articles(2)), "--out", "saved.parquet")
    monkeypatch.delattr(JointModel, "load")
    status, _, messages = eventlens("report", "saved.parquet", "--out", "page.html")
    assert status == 0 and "note" not in messages
    assert "rescuers" in Path("page.html").read_text(encoding="utf-8")


def test_score_reads_what_annotate_writes(eventlens):
    eventlens("annotate", write_articles("in.jsonl", make_articles(2)), "--out", "gold.jsonl")
    eventlens("annotate", "in.jsonl", "--out", "predicted.parquet")
    status, out, _ = eventlens("score", "gold.jsonl", "predicted.parquet")
    assert (status, json.loads(out)["trig_c"]["f1"]) == (0, 100)


def test_check_counts_a_corpus_and_fails_if_it_cannot_train(eventlens):
    status, out, _ = eventlens("check", ROOT / "data/sample")
    assert status == 0 and json.loads(out)["train"]["events"] > 0
    write_articles("own/train.jsonl", [{"text": STORY, "events": []}])
    assert eventlens("check", "own")[0] == 1
    write_articles("own/train.jsonl", ["{"])
    status, _, messages = eventlens("check", "own")
    assert status == 1 and "train.jsonl, line 1" in messages


def test_init_creates_a_committed_project(eventlens, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.org")
    assert eventlens("init", "demo")[0] == 0
    command = ["git", "-C", "demo", "ls-tree", "-r", "--name-only", "HEAD"]
    tracked = set(subprocess.check_output(command, text=True).split())
    assert tracked > {"dvc.yaml", "params.yaml", ".dvc/config", "data/sample/train.marked"}
    assert tracked > {"stages/export.py", "lib/eventlens/annotator.py", "data/own/README.md"}
    assert "lib/eventlens/pretrained/bundle.json" in tracked
    status, _, messages = eventlens("init", "demo")
    assert status == 1 and "not an empty" in messages
