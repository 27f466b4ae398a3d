"""`eventlens init`: create a DVC project with its own copy of the pipeline and the library."""

import shutil
import subprocess
import tomllib
from pathlib import Path

from eventlens.runtime.errors import EventlensError

PACKAGE = Path(__file__).parents[1]
_TEMPLATE = "template"


def create_project(directory: Path) -> bool:
    """Create a project and its Git repository in `directory`, which must be new or empty.

    Returns:
        Whether the first commit was made. It fails if Git has no user name or e-mail address.
    """
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise EventlensError(f"{directory} exists and is not an empty directory. Give a new path.")
    if not shutil.which("git"):
        raise EventlensError("A DVC project needs Git, which is not installed.")
    for source, name in [*_list_template_paths(), (PACKAGE, Path("lib/eventlens"))]:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(
                source, directory / name, ignore=_get_ignored_names, copy_function=shutil.copyfile
            )
        else:
            shutil.copyfile(source, directory / name)
    for command in (["init"], ["add", "."]):
        if (result := _run_git(directory, *command)).returncode:
            raise EventlensError(f"git {command[0]} failed in {directory}: {result.stderr.strip()}")
    return _run_git(directory, "commit", "--message", "Start an eventlens project").returncode == 0


def _list_template_paths() -> list[tuple[Path, Path]]:
    """Return each file or directory to copy, with its relative path in a project."""
    if (PACKAGE / _TEMPLATE).is_dir():
        return [(source, Path(source.name)) for source in (PACKAGE / _TEMPLATE).iterdir()]
    root = PACKAGE.parents[1]  # a source tree, where pyproject.toml lists the same files
    pyproject = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
    included = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    template_root = Path(PACKAGE.name, _TEMPLATE)
    return [
        (root / source, Path(target).relative_to(template_root))
        for source, target in included.items()
    ]


def _get_ignored_names(directory: str, names: list[str]) -> list[str]:
    return ["__pycache__", _TEMPLATE] if Path(directory) == PACKAGE else ["__pycache__"]


def _run_git(directory: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], cwd=directory, capture_output=True, text=True)
