"""On a real two-node Ray cluster and an S3 server, both on loopback. The tests share them."""

import ipaddress
import json
import os
import socket
import threading
from pathlib import Path
from unittest import mock

import fsspec
import psutil
import pytest
from moto.server import ThreadedMotoServer

from benchmarks.loopback import NODE, loopback_cluster
from eventlens.dialogue.generator import Generator, generate_dialogues
from eventlens.documents import Document
from eventlens.features.extractor import FeatureExtractor, extract_features
from eventlens.features.settings import FeatureSettings
from eventlens.runtime.cluster import map_chunks
from eventlens.runtime.errors import InputError, WorkerError
from eventlens.runtime.jobs import run_job
from eventlens.storage import read_documents, write_documents
from tests.annotator.bundles import BUNDLE, STORY, make_articles
from tests.runtime.toy_jobs import make_toy_job
from tests.tiny import ROOT

pytestmark = pytest.mark.usefixtures("cold_scratch")


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    aws = {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    with mock.patch.dict(os.environ, environment | aws, clear=True):
        fsspec.get_filesystem_class("s3").clear_instance_cache()  # none with another endpoint
        filesystem = fsspec.filesystem("s3", use_listings_cache=False)
        filesystem.mkdir("news")
        yield filesystem
        filesystem.clear_instance_cache()
    server.stop()


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    """The nodes inherit the S3 settings, can import the toy job, and have their own cache."""
    node_environment = {
        "PYTHONPATH": str(ROOT),
        "EVENTLENS_SCRATCH": str(tmp_path_factory.mktemp("nodes")),
    }
    with mock.patch.dict(os.environ, node_environment), loopback_cluster(2) as started:
        yield started


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/suffix.txt").write_text("!")
    return tmp_path / "model"


def list_workers():
    return list(filter(is_worker, psutil.Process().children(recursive=True)))


def is_worker(process):
    try:
        return "ray::MapWorker" in " ".join(process.cmdline())
    except psutil.Error:
        return False


def test_address_without_a_cluster_is_rejected_immediately(model, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("EVENTLENS_RAY", "{}:{}".format(*closed.getsockname()))
        with pytest.raises(WorkerError, match="No Ray cluster can be reached"):
            run_job(make_toy_job(model), ["a"])


@pytest.mark.parametrize(
    ("source", "out"), [("s3://typo/raw", "out/"), ("in.txt", "s3://typo/events/")]
)
def test_mistyped_s3_bucket_is_an_error_and_is_not_created(s3, eventlens, source, out):
    Path("in.txt").write_text(STORY)
    status, _, messages = eventlens("annotate", source, "--out", out)
    assert status == 1 and "s3://typo/" in messages
    assert s3.ls("") == ["news"]


def test_s3_markers_and_unusual_keys_are_read_as_in_a_directory(s3, eventlens):
    line = json.dumps({"text": STORY}).encode()
    keys = {"": b"", "2021/": b"", "2021_$folder$": b"", "README.md": b"Notes", "../x.jsonl": line}
    keys |= {"a[1].jsonl": line, "date=2021-03-02/b.ndjson": line}
    for key, body in keys.items():
        s3.call_s3("put_object", Bucket="news", Key=f"raw/{key}", Body=body)
    for reused_count in (0, 2):
        status, _, messages = eventlens("annotate", "s3://news/raw/", "--out", "s3://news/events/")
        assert status == 0 and f"{reused_count} from an earlier run" in messages, messages
    assert "README.md" in messages and "2021_$folder$" in messages and "x.jsonl" in messages
    assert s3.exists("news/events/a[1].jsonl.parquet")
    s3.get_file("news/events/date=2021-03-02/b.ndjson.parquet", "b.parquet")
    assert [str(document.date) for document in read_documents(Path("b.parquet"))] == ["2021-03-02"]


def test_cluster_stays_on_loopback_and_runs_no_dashboard(cluster):
    nodes = cluster.list_all_nodes()
    assert not any("dashboard" in node.all_processes for node in nodes)
    groups = [group for node in nodes for group in node.all_processes.values()]
    processes = [psutil.Process(info.process.pid) for group in groups for info in group]
    connections = [connection for process in processes for connection in process.net_connections()]
    addresses = [address for item in connections for address in (item.laddr, item.raddr) if address]
    hosts = {address.ip.removeprefix("::ffff:") for address in addresses}
    assert {ipaddress.ip_address(host).is_loopback for host in hosts} == {True}


def test_workers_get_code_and_models_and_share_the_local_cache(cluster, model, monkeypatch):
    monkeypatch.setenv("EVENTLENS_RAY", cluster.address)
    results = run_job(make_toy_job(model), list("abcdefgha"))
    assert [result["text"] for result in results] == [f"{item}!" for item in "abcdefgha"]
    process_ids = {result["pid"] for result in results}
    assert len({result["run"] for result in results}) == len(process_ids)  # each loads once
    assert os.getpid() not in process_ids
    assert all(Path(result["model"]) != model for result in results)
    assert not any(Path(result["code"]).is_relative_to(ROOT) for result in results)
    monkeypatch.delenv("EVENTLENS_RAY")
    assert run_job(make_toy_job(model), list("abcdefgha")) == results


def test_stream_on_the_cluster_equals_local_results(cluster, annotator, cold_scratch):
    articles = make_articles(24)
    assert list(annotator.stream(articles, cluster.address)) == list(annotator.stream(articles))
    assert not cold_scratch.exists()


def test_shards_on_s3_equal_local_results_when_a_worker_is_killed(
    cluster, s3, annotator, eventlens, tmp_path
):
    documents = [Document(**article) for article in make_articles(96)]
    names = [f"part-{number}.parquet" for number in range(8)]
    for number, name in enumerate(names):
        write_documents(tmp_path / name, documents[12 * number : 12 * number + 12])
        s3.put_file(str(tmp_path / name), f"news/in/{name}")
    killed, finished = [], threading.Event()

    def kill_worker_after_first_shard():
        while not killed and not finished.wait(0.1):
            if s3.glob("news/out/part-*"):
                killed.append(list_workers()[0])
                killed[0].kill()

    killer = threading.Thread(target=kill_worker_after_first_shard)
    killer.start()
    try:
        arguments = ["s3://news/in", "--out", "s3://news/out/", "--ray", cluster.address]
        status, _, messages = eventlens("annotate", *arguments)
    finally:
        finished.set()
        killer.join()
    assert status == 0 and killed, messages
    s3.get("news/out/", str(tmp_path / "out"), recursive=True)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {*names, "_SUCCESS", ".finished"}
    written = [document for name in names for document in read_documents(tmp_path / "out" / name)]
    assert written == list(annotator.stream(documents))


def test_dialogues_and_features_equal_local_results(cluster, annotator, monkeypatch):
    documents = list(annotator.stream(make_articles(2)))
    generator = Generator.load(BUNDLE / "generator")
    with FeatureExtractor(FeatureSettings(), ["dates"]) as extractor:
        expected = [features.dates for features in extractor.extract(documents)]
    monkeypatch.setenv("EVENTLENS_RAY", cluster.address)
    dialogues = generate_dialogues(generator, documents)
    assert dialogues == generator.generate(list(dialogues))
    actual = extract_features(documents, FeatureSettings(), ["dates"])
    assert [features.dates for features in actual] == expected


def test_slow_chunk_outlasts_the_no_progress_timeout(cluster, model, monkeypatch):
    import ray.data

    monkeypatch.setattr(ray.data.DataContext.get_current(), "execution_no_progress_timeout_s", 0.5)
    start = make_toy_job(model, delay_seconds=3).start
    ((result,),) = map_chunks(start, [["a"]], cluster.address, uses_gpu=False)
    assert result["text"] == "a!"


def test_chunk_that_kills_every_worker_fails_by_name(cluster, model):
    results = map_chunks(make_toy_job(model).start, [["a"], ["fatal"]], cluster.address, False, str)
    assert next(results)[0]["text"] == "a!"
    with pytest.raises(WorkerError, match=r"died on \['fatal'\] in each of 3 attempts"):
        next(results)


def test_each_result_arrives_once_and_in_order_when_a_node_is_lost(cluster, model):
    items, results = list(map(str, range(24))), []
    start = make_toy_job(model, delay_seconds=0.2).start
    for chunk in map_chunks(start, [[item] for item in items], cluster.address, uses_gpu=False):
        results += chunk
        if cluster.worker_nodes and len({result["pid"] for result in results}) == 2:
            cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
    assert not cluster.worker_nodes
    assert [result["text"] for result in results] == [f"{item}!" for item in items]


def test_gpu_is_requested_and_a_worker_error_has_no_traceback(cluster, model, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    cluster.add_node(**NODE, num_gpus=1)  # a logical resource, which needs no device
    start = make_toy_job(model).start
    results = map_chunks(start, [["a"], ["bad"]], cluster.address, uses_gpu=True)
    assert next(results)[0]["gpus"] != ""
    with pytest.raises(InputError, match=r'^The document "bad" cannot be read\.$'):
        next(results)
