"""The import rules between the core, the training code and the papers."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

from tests.source_files import LIBRARY, find_imported_files

CORE = {
    *("__init__.py", "annotator.py", "documents.py", "storage.py", "cli"),
    *("articles", "evaluation", "inference", "links", "report", "runtime", "stories", "text"),
}
HEAVY_LIBRARIES = {
    *("torch", "transformers", "spacy", "jpype", "dvc", "ray"),
    *("scipy", "sklearn", "numba", "networkx"),
}
# A command that needs an extra imports its code when it is run.
COMMANDS = "cli"
# A data model like documents.py. report/ renders it, and stories/ calls report/.
STORY_MODEL = LIBRARY / "stories/model.py"


def get_component(path):
    """Return the top-level package or module of the library that holds `path`."""
    return path.relative_to(LIBRARY).parts[0]


def list_core_files():
    return [path for path in sorted(LIBRARY.rglob("*.py")) if get_component(path) in CORE]


def test_importing_the_core_loads_no_heavy_library_and_nothing_outside_the_core():
    modules = [
        ".".join(path.relative_to(LIBRARY.parent).with_suffix("").parts).removesuffix(".__init__")
        for path in list_core_files()
        if path.stem != "__main__"
    ]
    script = f"import sys, {', '.join(modules)}; print(list(sys.modules))"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=LIBRARY.parent, text=True)
    loaded = set(ast.literal_eval(output))
    assert loaded & HEAVY_LIBRARIES == set()
    assert {name for name in loaded if name.startswith("eventlens")} == set(modules)


def test_the_annotator_has_the_only_import_from_the_core_to_the_papers():
    crossings = {
        (path.relative_to(LIBRARY).as_posix(), get_component(imported))
        for path in list_core_files()
        for imported in find_imported_files(path)
        if get_component(path) != COMMANDS and get_component(imported) not in CORE
    }
    assert crossings == {("annotator.py", "paper_runner.py")}


def test_imports_between_packages_have_no_cycle():
    graph = {}
    for path in LIBRARY.rglob("*.py"):
        imported = set(map(get_component, find_imported_files(path) - {STORY_MODEL}))
        graph.setdefault(get_component(path), set()).update(imported - {get_component(path)})
    order = list(TopologicalSorter(graph).static_order())  # raises CycleError, naming the cycle
    assert order.index("documents.py") < order.index("training") < order.index("tagger")
