import os
import signal
import socket
import subprocess
import sys

import pytest
import torch

from eventlens.runtime.errors import EventlensError
from eventlens.training import loop
from eventlens.training.loop import TrainingTask, train_model
from eventlens.training.settings import TrainingSettings
from tests.tiny import ROOT
from tests.training import worker


def start_worker(*arguments, **variables):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "lib"), **variables}
    return subprocess.Popen([sys.executable, worker.__file__, *arguments], env=environment)


@pytest.mark.skipif(torch.cuda.is_available(), reason="each process would need a GPU of its own")
def test_two_process_gradients_match_single_process(tiny_bert, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    variables = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    processes = [
        start_worker("gradients", tiny_bert, tmp_path / "out.pt", RANK=n, LOCAL_RANK=n, **variables)
        for n in "01"
    ]
    assert [process.wait(300) for process in processes] == [0, 0]
    world_size, actual = torch.load(tmp_path / "out.pt")
    assert world_size == 2
    torch.testing.assert_close(actual, worker.compute_gradients(tiny_bert))


def test_out_of_memory_retry_keeps_the_gradients(tiny_bert):
    def limit_memory(batch):
        if len(batch) > 1:
            raise torch.OutOfMemoryError

    actual = worker.compute_gradients(tiny_bert, limit_memory)
    torch.testing.assert_close(actual, worker.compute_gradients(tiny_bert))


@pytest.mark.parametrize("dev_prefers_small_weights", [True, False])
def test_averaged_weights_are_kept_only_if_better_on_dev(dev_prefers_small_weights):
    def train_weight(averaging):
        model = torch.nn.ParameterDict({"w": torch.zeros(())})
        sign = -1 if dev_prefers_small_weights else 1
        task = TrainingTask(
            "rise", model, range(20), lambda _: -model.w, bool, lambda: sign * model.w.item(), ""
        )
        train_model(task, TrainingSettings(epochs=1, batch_size=1, averaging=averaging), seed=0)
        return model.w.item()

    assert (train_weight(0.5) < train_weight(0)) == dev_prefers_small_weights


def train_counting_steps(encoder, version="1"):
    steps = []
    task, settings = worker.make_task(encoder, version, steps.append)
    curve = train_model(task, settings, seed=0)
    return len(steps), curve, task.model.state_dict()


def assert_resumes(encoder, remaining_steps):
    assert train_counting_steps(encoder, version="other data")[0] == 9
    steps, curve, weights = train_counting_steps(encoder)
    all_steps, expected_curve, expected_weights = train_counting_steps(encoder)
    assert (steps, all_steps) == (remaining_steps, 9)
    assert curve == expected_curve
    torch.testing.assert_close(weights, expected_weights, atol=0, rtol=0)


def test_killed_run_resumes_to_the_uninterrupted_result(tiny_bert, cold_scratch):
    assert start_worker("train", tiny_bert).wait(300) == -signal.SIGKILL
    assert_resumes(tiny_bert, 4)
    assert not list(cold_scratch.glob("checkpoints/*"))


def test_failed_save_keeps_the_previous_checkpoint(tiny_bert, cold_scratch, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_SECONDS", 0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    steps = []

    def limit_file_size_at_step_3(batch):
        steps.append(batch)
        if len(steps) == 3:
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))

    try:
        with pytest.raises(EventlensError, match=r"state\.pt"):
            train_model(*worker.make_task(tiny_bert, before_step=limit_file_size_at_step_3), seed=0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_resumes(tiny_bert, 7)


def test_checkpoint_is_not_resumed_in_another_dtype(tiny_bert, cold_scratch, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(loop.Checkpoint, "discard", lambda _: None)
        patch.setattr(loop, "get_compute_dtype", lambda _: torch.float64)
        assert [train_counting_steps(tiny_bert)[0] for _ in range(2)] == [9, 1]
    assert train_counting_steps(tiny_bert)[0] == 9
