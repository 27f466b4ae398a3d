"""One short script a DVC stage, run from the project's root as `python -m stages.NAME`."""

import sys
from pathlib import Path

# Ahead of any installed eventlens: a queued or temporary experiment must run its own copy.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))
