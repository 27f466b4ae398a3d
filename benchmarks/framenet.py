"""The frame model's accuracy on FrameNet 1.7's full-text annotation, 5-fold by document."""

import os
import tempfile
from pathlib import Path
from typing import Any

from eventlens.features.frames.training import train_frames


def measure() -> dict[str, Any]:
    """Return the cross-validated accuracies of a frame model trained on the release."""
    with tempfile.TemporaryDirectory() as directory:
        return {"framenet": train_frames(_locate_release(), Path(directory) / "frames.json.xz")}


def _locate_release() -> Path:
    """Return the copy in EVENTLENS_CORPORA, or else NLTK's download directory."""
    if corpora := os.environ.get("EVENTLENS_CORPORA"):
        return Path(corpora) / "framenet" / "framenet_v17_subset.tar.xz"
    return Path(os.environ.get("NLTK_DATA") or Path.home() / "nltk_data") / "corpora/framenet_v17"
