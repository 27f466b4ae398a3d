"""Static analysis of the imports in the project's source files."""

import ast
from functools import cache

from tests.tiny import ROOT

LIBRARY = ROOT / "lib/eventlens"
# Imported only when a notebook displays a document, so no result depends on it.
NOTEBOOK_VIEW = LIBRARY / "report/notebook.py"


@cache
def find_imported_files(path):
    """Return the project files that `path` imports, at module level or inside a function."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    candidates = (
        base / f"{name.replace('.', '/')}.py" for name in names for base in (LIBRARY.parent, ROOT)
    )
    return {candidate for candidate in candidates if candidate.exists()} - {NOTEBOOK_VIEW}


def find_reachable_files(path):
    """Return `path` and the project files that it imports, directly or transitively."""
    reachable, frontier = set(), {path}
    while frontier:
        reachable |= frontier
        frontier = set().union(*map(find_imported_files, frontier)) - reachable
    return reachable
