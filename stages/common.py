"""What the stage scripts share: typed parameters, the plan, and the entry points."""

import os
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, Literal, overload

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML

from eventlens.runtime.errors import EventlensError, format_validation_error
from eventlens.runtime.files import read_json
from eventlens.runtime.process import exit_on_sigterm, keep_freed_memory, show_progress

PLAN = Path("data/plan")


def load_params() -> dict[str, Any]:
    """Return the unvalidated contents of params.yaml, parsed as YAML 1.2, as DVC parses it."""
    params: dict[str, Any] = YAML(typ="safe").load(Path("params.yaml"))
    return params


@overload
def get_param[T](key: str, expected_type: type[T]) -> T: ...
@overload
def get_param(key: str, expected_type: object) -> Any: ...
def get_param(key: str, expected_type: Any) -> Any:
    """Return the value of params.yaml at the dotted `key`, validated as `expected_type`."""
    try:
        value = reduce(lambda section, name: section[name], key.split("."), load_params())
        return TypeAdapter(expected_type).validate_python(value)
    except KeyError as error:
        raise EventlensError(f"params.yaml has no key {key}.") from error
    except ValidationError as error:
        raise EventlensError(f"params.yaml, {key}: {format_validation_error(error)}") from error


def get_variants() -> list[str]:
    """Return the names of the tagger variants that are trained, starting with `plain`."""
    return ["plain", *get_param("attentions", list[str])]


def is_planned(step: Literal["dialogues", "roles"]) -> bool:
    """Return whether any tagger needs `step`.

    Stages depend on this flag and not on `attentions`, so adding a variant regenerates nothing.
    """
    return bool(read_json(PLAN / f"{step}.json"))


def run_stage(main: Callable[..., None]) -> None:
    """Call `main` with the command-line arguments, and print user errors without a traceback."""
    exit_on_sigterm()
    show_progress()
    keep_freed_memory()
    try:
        main(*sys.argv[1:])
    except (EventlensError, OSError) as error:
        sys.exit(f"error: {error}")


def run_training_stage(main: Callable[..., None]) -> None:
    """Like `run_stage`, but run `main` in EVENTLENS_DEVICES processes if that variable is set."""
    if devices := os.environ.pop("EVENTLENS_DEVICES", None):
        launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        stage = ["-m", f"stages.{Path(sys.argv[0]).stem}", *sys.argv[1:]]
        os.execv(sys.executable, [sys.executable, *launcher, f"--nproc-per-node={devices}", *stage])
    run_stage(main)
