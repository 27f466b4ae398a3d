"""The README and the results page show real output and recorded figures."""

import re
from functools import reduce

from benchmarks.results_page import PAGE, render_page
from eventlens import Annotator, to_frame
from eventlens.runtime.files import read_json
from tests.tiny import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")
HEADLINE_KEYS = [
    *(f"pretrained.{name}" for name in ("trigger", "type", "argument", "date", "ground")),
    *("pretrained.coreference", "pretrained.subevent", "tempeval3_events.f1"),
    *("ecbplus.conll_f1", "fosaed.best.trig_c", "phee.best.trig_c"),
]


def read_table(first_heading):
    table = README[README.index(f"| {first_heading} |") :].partition("\n\n")[0]
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.split("\n")
    )
    return header, rows


def test_example_rows_are_the_pretrained_models_output():
    header, expected = read_table("trigger")
    frame = to_frame(Annotator.load().stream(ROOT / "examples/articles"))
    actual = frame[header].astype(object).fillna("").to_numpy().tolist()
    assert expected
    assert [row for row in expected if row not in actual] == []


def test_headlines_equal_the_recorded_scores():
    scores = read_json(ROOT / "benchmarks/results/accuracy.json")
    expected = [f"{reduce(dict.get, key.split('.'), scores):.1f}" for key in HEADLINE_KEYS]
    _, rows = read_table("Model and task")
    assert [figure for row in rows for figure in re.findall(r"[\d.]+", row[1])] == expected


def test_results_page_is_generated_from_the_recorded_scores():
    assert PAGE.read_text(encoding="utf-8") == render_page()
