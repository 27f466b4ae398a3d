"""The template environment, and the display names and formats that all views share."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from eventlens.documents import UNTYPED, Factuality
from eventlens.runtime.files import write_atomically
from eventlens.text.periods import get_date_range
from eventlens.text.words import format_count

if TYPE_CHECKING:
    from jinja2 import Template

STYLE_SHEETS = ("labels.css", "page.css", "views.css", "results.css")
# The scripts are joined into one module, so they share their top-level names.
SCRIPTS = ("data.js", "components.js", "chart.js", "story_view.js", "article_view.js", "app.js")
UNLABELED = "Unlabeled"  # the key in `GROUNDS` of an event without a foreground label


class Label(NamedTuple):
    """A label's display name and definition."""

    name: str
    description: str


GROUNDS = {
    "Foreground": Label("Foreground", "part of the headline's story"),
    "BPast": Label("Past", "ended before the story began"),
    "BPastPres": Label("Ongoing", "began before the story and goes on during it"),
    "BPres": Label("Meanwhile", "happens during the story, but is no part of it"),
    "BPresFut": Label("Meanwhile and later", "begins during the story and goes on after it"),
    "BAll": Label("Throughout", "lasts from before the story until after it"),
    "BFut": Label("Future", "begins after the story"),
    "Other": Label("Other", "attribution, or a generic or hypothetical event"),
    UNLABELED: Label("Unlabelled", "has no foreground label"),
}
FACTUALITIES: dict[Factuality, Label] = {
    "factual": Label("Happened", "happened or is happening"),
    "negated": Label("Did not happen", "did not or will not happen"),
    "planned": Label("Planned", "is scheduled, intended or expected"),
    "uncertain": Label("Uncertain", "is alleged, possible or demanded"),
}

_YEAR_PARTS = {"SP": "Spring", "SU": "Summer", "FA": "Autumn", "WI": "Winter"}


def write_page(path: Path, template_name: str, context: Mapping[str, Any]) -> None:
    """Render a template to `path` atomically, without holding any iterator of `context` whole."""
    style, script = read_assets(*STYLE_SHEETS), read_assets(*SCRIPTS)
    # The page may use its own style sheet and script, and may make no request.
    policy = (
        f"default-src 'none'; style-src '{_hash_source(style)}'; "
        f"script-src '{_hash_source(script)}'; base-uri 'none'; form-action 'none'"
    )
    chunks = load_template(template_name).generate(context, style=style, script=script, csp=policy)
    with (
        write_atomically(path) as temporary_path,
        # An escaped lone surrogate is valid in the embedded JSON.
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
    ):
        file.writelines(chunks)


@cache
def load_template(name: str) -> Template:
    """Return the template file `name`, with automatic HTML escaping."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("eventlens.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        grounds=GROUNDS, factualities=FACTUALITIES, unlabeled=UNLABELED, untyped=UNTYPED
    )
    environment.filters.update(
        format_count=format_count, format_date=format_date, dump_json=_dump_json
    )
    return environment.get_template(name)


def read_assets(*names: str) -> str:
    """Return the concatenated text of the style sheets or scripts `names`."""
    directory = files("eventlens.report") / "assets"
    return "\n".join((directory / name).read_text(encoding="utf-8") for name in names)


def format_date(value: str) -> str:
    """Return a TIMEX3 `value` in words, or unchanged if it is not a calendar period."""
    if (date_range := get_date_range(value)) is None:
        return value
    first, last = date_range
    month = "JanFebMarAprMayJunJulAugSepOctNovDec"[3 * first.month - 3 : 3 * first.month]
    day = f"{first.day} {month} {first.year}"
    part = value.partition("-")[2]
    if first == last:
        return day
    if re.match(r"W\d", part):
        return f"{'Weekend' if part.endswith('WE') else 'Week'} of {day}"
    if part:
        return f"{month if part.isdigit() else _YEAR_PARTS.get(part, part)} {first.year}"
    if first.year == last.year:
        return str(first.year)
    return f"{first.year}s" if last.year - first.year < 10 else f"{first.year}–{last.year}"


def _dump_json(value: Any) -> str:
    """Serialize `value` for a script element. Without "<", no text can end that element."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _hash_source(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
