"""Metrics in benchmarks/results/, each group with its command and hardware."""

import os
import platform
import re
from pathlib import Path
from typing import Any

import psutil

from eventlens.runtime.files import read_json, write_json

RESULTS = Path(__file__).parent / "results"
CPUINFO = Path("/proc/cpuinfo")
INSTRUCTION_SETS = (
    "avx2",
    "avx_vnni",
    "avx512f",
    "avx512_vnni",
    "avx512_bf16",
    "amx_int8",
    "asimddp",
    "i8mm",
)


def record(file: str, metrics: dict[str, Any], command: str) -> None:
    """Update results/`file`.json with `metrics`, keyed by dotted names, that `command` measured."""
    path = RESULTS / f"{file}.json"
    results = read_json(path) if path.exists() else {}
    for key, values in metrics.items():
        *parents, name = key.split(".")
        group = results
        for parent in parents:
            group = group.setdefault(parent, {})
        origin = {"command": command, "hardware": describe_hardware()}
        group[name] = values | origin if isinstance(values, dict) else values
    write_json(path, results)


def describe_hardware() -> str:
    """Return the core count, processor, vector instruction sets, memory and GPU of this machine."""
    import torch

    cpuinfo = CPUINFO.read_text() if CPUINFO.exists() else ""
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    processor = model[1] if model else platform.processor()
    flags = set(cpuinfo.split())
    instruction_sets = ", ".join(name for name in INSTRUCTION_SETS if name in flags)
    memory = round(psutil.virtual_memory().total / 2**30)
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return (
        f"{os.process_cpu_count()} cores of {processor} "
        f"({instruction_sets or platform.machine()}), {memory} GB, {gpu}"
    )
