import shutil

import pytest

from eventlens.runtime.cache import digest_code, get_cache_directory
from eventlens.runtime.errors import EventlensError, InputError
from eventlens.runtime.jobs import run_job
from eventlens.runtime.payload import MAX_CACHED_PAYLOADS, WorkerPayload
from tests.runtime.toy_jobs import make_toy_job

pytestmark = pytest.mark.usefixtures("cold_scratch")


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/suffix.txt").write_text("!")
    return tmp_path / "model"


def test_results_are_in_order_and_the_job_starts_once(model):
    results = run_job(make_toy_job(model), list("abcab"))
    assert [result["text"] for result in results] == ["a!", "b!", "c!", "a!", "b!"]
    assert len({result["run"] for result in results}) == 1


def test_job_does_not_start_when_every_result_is_cached(model):
    expected = run_job(make_toy_job(model), list("abc"))
    shutil.rmtree(model)
    assert run_job(make_toy_job(model), list("abc")) == expected


def test_failed_run_resumes_after_its_last_finished_chunk(model):
    with pytest.raises(InputError):
        run_job(make_toy_job(model), ["a", "b", "c", "bad"])
    a, b, c = run_job(make_toy_job(model), ["a", "b", "c"])
    assert a["run"] == b["run"] != c["run"]


def test_another_version_reuses_no_result(model):
    assert run_job(make_toy_job(model, "1"), ["a"]) != run_job(make_toy_job(model, "2"), ["a"])


def test_corrupt_cache_error_gives_the_remedy(model, cold_scratch):
    run_job(make_toy_job(model), ["a"])
    (cold_scratch / "results/cache.db").write_bytes(b"not a database" * 100)
    with pytest.raises(EventlensError, match="Delete it, or set EVENTLENS_SCRATCH"):
        run_job(make_toy_job(model), ["a"])


def test_unwritable_cache_error_gives_the_path_and_remedy(model, monkeypatch):
    monkeypatch.setenv("EVENTLENS_SCRATCH", str(model / "suffix.txt/cache"))
    with pytest.raises(EventlensError, match=r"suffix\.txt/cache cannot.*EVENTLENS_SCRATCH"):
        get_cache_directory()


def test_digest_of_missing_code_is_an_error():
    with pytest.raises(EventlensError, match=r"moved\.py does not exist"):
        digest_code("documents.py", "moved.py")


def test_payload_carries_its_files(model, tmp_path):
    (tmp_path / "one.bin").write_bytes(b"\x00\x01")
    payload = WorkerPayload.pack([model, tmp_path / "one.bin", tmp_path / "absent"], bytes)
    shutil.rmtree(model)
    directory, file, absent = payload.unpack(bytes)
    assert (directory / "suffix.txt").read_text() == "!"
    assert (file.name, file.read_bytes()) == ("one.bin", b"\x00\x01")
    assert absent == tmp_path / "absent"


def test_only_the_most_recent_payloads_are_cached(model, cold_scratch):
    for suffix in map(str, range(MAX_CACHED_PAYLOADS + 2)):
        (model / "suffix.txt").write_text(suffix)
        assert (WorkerPayload.pack(model, bytes).unpack(bytes) / "suffix.txt").read_text() == suffix
    assert len(list((cold_scratch / "payloads").iterdir())) == MAX_CACHED_PAYLOADS
