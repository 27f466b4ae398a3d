"""`python -m benchmarks.results_page` writes docs/results.md from accuracy.json and a template."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from benchmarks.record import RESULTS
from eventlens.runtime.files import read_json, write_atomically

TEMPLATE = Path(__file__).with_name("results.md.jinja")
PAGE = Path(__file__).parents[1] / "docs/results.md"


def render_page() -> str:
    """Return the page. Every float in the template is printed with one decimal."""
    environment = Environment(
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: _format_number(value) if isinstance(value, float) else value,
    )
    environment.filters |= {"interval": _format_interval, "gain": _format_gain}
    template = environment.from_string(TEMPLATE.read_text(encoding="utf-8"))
    return template.render(read_json(RESULTS / "accuracy.json"))


def write_page() -> None:
    """Replace docs/results.md with the result of `render_page`."""
    with write_atomically(PAGE) as temporary_path:
        temporary_path.write_text(render_page(), encoding="utf-8")


def _format_number(value: float) -> str:
    return f"{value:z.1f}".replace("-", "\N{MINUS SIGN}")


def _format_interval(scores: Mapping[str, float], key: str = "f1") -> str:
    value, low, high = (_format_number(scores[name]) for name in (key, "low", "high"))
    return f"{value} [{low}, {high}]"


def _format_gain(scores: Mapping[str, float]) -> str:
    return "+" * (round(scores["difference"], 1) > 0) + _format_interval(scores, "difference")


if __name__ == "__main__":
    write_page()
