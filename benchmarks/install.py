"""The plain install: build the wheel, install it in a new environment, and annotate with it.

CI runs `python -m benchmarks.install`, which fails if a command fails or the size is over budget.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
MAX_MEGABYTES = 600
HEAVY_PACKAGES = {"torch", "transformers", "spacy", "jpype", "dvc", "ray", "pytest", "scipy"}
COMMANDS = (
    "annotate articles --out events.jsonl",
    "annotate articles --out events.html",
    "annotate articles --table events --out events.csv",
    "annotate articles --out shards/",
    "stories events.jsonl --out stories.html",
    "score events.jsonl events.jsonl",
)


def measure_install_megabytes() -> int:
    """Return the size of the installed environment, after checking that the commands run in it."""
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

        def run(*command: str | Path) -> None:
            subprocess.run(
                command, cwd=directory, env=environment, check=True, stdout=subprocess.DEVNULL
            )

        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", directory, ROOT)
        run(sys.executable, "-m", "venv", "--without-pip", venv := directory / "venv")
        pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
        run(*pip, "install", "--disable-pip-version-check", *directory.glob("*.whl"))
        if heavy := HEAVY_PACKAGES & {path.name for path in venv.glob("lib/*/site-packages/*")}:
            raise RuntimeError(f"The plain install contains {', '.join(sorted(heavy))}.")
        size = sum(path.lstat().st_size for path in (venv / "lib").rglob("*"))
        print(f"The plain install takes {size / 1e6:.0f} MB of {MAX_MEGABYTES}.", file=sys.stderr)
        shutil.copytree(ROOT / "examples/articles", directory / "articles")
        for command in COMMANDS:
            run(venv / "bin/eventlens", *command.split())
        lines = (directory / "events.jsonl").read_bytes().splitlines()
        if not any(json.loads(line)["events"] for line in lines):
            raise RuntimeError("The plain install found no events in examples/articles.")
    return round(size / 1e6)


if __name__ == "__main__":
    sys.exit(measure_install_megabytes() > MAX_MEGABYTES)
