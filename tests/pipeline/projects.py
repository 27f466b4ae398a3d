"""A project directory in which tests run real DVC commands."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML

from eventlens.runtime.files import read_json

GIT_USER = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Test"), ("EMAIL", "test@example.com"))
}


@dataclass
class Project:
    root: Path
    variables: dict[str, str] = field(default_factory=dict)

    def run(self, *command, fails=False, **variables):
        """Run a command here, and return its stdout and stderr."""
        search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        process = subprocess.run(
            [str(part) for part in command],
            cwd=self.root,
            env={**os.environ, "PATH": search_path, **GIT_USER, **self.variables, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert bool(process.returncode) == fails, process.stdout
        return process.stdout

    def run_dvc(self, *arguments, **variables):
        """Run a DVC command, which must print no error, and return the stages that it ran."""
        output = self.run("dvc", *arguments, **variables)
        assert not re.search("error|traceback|failed", output, re.IGNORECASE), output
        return set(re.findall(r"Running stage '(.+)':", output))

    def set_params(self, values):
        yaml = YAML()
        params = yaml.load(self.root / "params.yaml")
        for key, value in values.items():
            *sections, name = key.split(".")
            section = params
            for part in sections:
                section = section[part]
            section[name] = value
        yaml.dump(params, self.root / "params.yaml")

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Save")

    def read_metrics(self, name):
        return read_json(self.root / f"metrics/{name}.json")
