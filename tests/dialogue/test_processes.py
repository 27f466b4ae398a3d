"""Data-parallel role training. When run as a script, this file is one worker process."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from eventlens.dialogue.roles import train_roles
from eventlens.dialogue.settings import GeneratorSettings, RoleSettings
from eventlens.documents import Conversation, Turn
from eventlens.training.loop import is_main_process

ROOT = Path(__file__).parents[2]


def record_gradients(model):
    """Return the gradients of every training step of both roles."""
    gradients = []

    def record_step(optimizer, *_):
        gradients.append([weight.grad.clone() for weight in optimizer.param_groups[0]["params"]])

    conversations = [
        Conversation(turns=[Turn(role=role, text=f"{role} sank " * n) for role in "aba"])
        for n in range(1, 7)
    ]
    generator, settings = GeneratorSettings(model=model), RoleSettings(clip=1e9)
    with register_optimizer_step_pre_hook(record_step):
        train_roles(conversations, lambda texts: [True] * len(texts), "en", generator, settings)
    return gradients


@pytest.mark.skipif(torch.cuda.is_available(), reason="each process would need a GPU of its own")
def test_two_process_gradients_match_single_process(tiny_chat_model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    environment = {**os.environ, "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    environment["PYTHONPATH"] = str(ROOT / "lib")
    command = [sys.executable, __file__, tiny_chat_model, tmp_path / "out.pt"]
    processes = [
        subprocess.Popen(command, env=environment | {"RANK": n, "LOCAL_RANK": n}) for n in "01"
    ]
    assert [process.wait(300) for process in processes] == [0, 0]
    world_size, actual = torch.load(tmp_path / "out.pt")
    assert (world_size, len(actual)) == (2, 4)
    torch.testing.assert_close(actual, record_gradients(tiny_chat_model), atol=1e-4, rtol=1e-3)


if __name__ == "__main__":
    gradients = record_gradients(sys.argv[1])
    if is_main_process():
        torch.save((torch.distributed.get_world_size(), gradients), sys.argv[2])
