import json
import re

import pytest

from eventlens.text.language import detect_other_language
from tests.tiny import ROOT

OTHER_LANGUAGES = ROOT / "tests/fixtures/inputs/other-languages.jsonl"
ARTICLES = {
    article["id"]: article["text"]
    for article in map(json.loads, OTHER_LANGUAGES.read_text(encoding="utf-8").splitlines())
}
ENGLISH = "A ferry sank off the coast on Monday, and police said that three people had died. "
CASES = pytest.mark.parametrize("change_case", [str, str.upper, str.lower, str.title])


@CASES
@pytest.mark.parametrize("language", ARTICLES)
def test_other_language_is_detected(language, change_case):
    assert detect_other_language(change_case(ARTICLES[language]), "en") == language


@CASES
@pytest.mark.parametrize(
    "text",
    [
        *("", "Died.", "Pope dies", "12 34 56 " * 20, "🚢" * 40),
        "Bayern Munich beat Borussia Dortmund 3-1 in Gelsenkirchen, Werder Bremen lose",
        "Jean-Luc Mélenchon, François Hollande visit Saint-Étienne, Aix-en-Provence",
        "Andrés Manuel López Obrador meets Nicolás Maduro in San Cristóbal de las Casas",
        f"{ARTICLES['de']}\n{ENGLISH * 8}",
    ],
)
def test_short_or_mostly_english_text_is_accepted(text, change_case):
    assert detect_other_language(change_case(text), "en") is None


@CASES
def test_every_line_of_the_sample_corpus_is_accepted(change_case):
    text = (ROOT / "data/sample/train.marked").read_text(encoding="utf-8")
    lines = re.findall(r"[A-Z][^\n.]{40,}", text)
    assert len(lines) > 100
    assert [line for line in lines if detect_other_language(change_case(line), "en")] == []


def test_chinese_model_accepts_chinese_only():
    assert detect_other_language(ARTICLES["zh"], "zh") is None
    assert detect_other_language(ENGLISH, "zh") == "en"
