"""Find the events in news text: what happened, who did it to whom, where and when."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eventlens.annotator import Annotator
    from eventlens.articles.tables import to_frame
    from eventlens.stories.building import build_stories

__all__ = ["Annotator", "build_stories", "to_frame"]
__version__ = "0.2.0"

_MODULES = {
    "Annotator": "eventlens.annotator",
    "build_stories": "eventlens.stories.building",
    "to_frame": "eventlens.articles.tables",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `eventlens --help` and imports of submodules stay fast.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'eventlens' has no attribute {name!r}")
