"""The Python examples of the 0.1 manual, as one script to run in a finished project.

Only the foreground example differs: it loads the logistic classifier, which is still trained.
"""

from pathlib import Path

import spacy

from eventlens import Annotator
from eventlens.articles.reading import read_articles
from eventlens.articles.settings import ReadingOptions
from eventlens.dialogue.generator import Generator
from eventlens.documents import Document, Span
from eventlens.features.extractor import FeatureExtractor
from eventlens.features.java.discourse import discourse_job
from eventlens.features.java.model import SplitText
from eventlens.features.settings import FeatureSettings
from eventlens.grounding.classifier import load_classifier
from eventlens.links.chains import chains
from eventlens.relations.linker import Linker
from eventlens.report.articles import write_articles
from eventlens.runtime.jobs import run_job
from eventlens.text.sentences import split_sentences
from stages.common import get_param

TEXT = "A ferry sank on Monday."

annotator = Annotator.load("models/bundle")
document = annotator.annotate(TEXT, headline="Ferry sinks", date="2021-03-02")
for event in document.events:
    print(event.text, event.type, event.ground, event.date)
documents = list(annotator.stream([TEXT, {"text": TEXT}, Document(text=TEXT)], on_fault=print))
assert len(documents) == 3
write_articles(Path("news.html"), documents)
assert "ferry" in Path("news.html").read_text(encoding="utf-8")

nlp = spacy.blank("en")
nlp.add_pipe("eventlens", config={"model": "models/bundle"})
doc = nlp.make_doc(TEXT)
doc._.date, doc._.headline = "2021-03-02", "Ferry sinks"
spans = nlp(doc).spans["events"]
for span in spans:
    print(span.text, span.label_, span._.score, span._.ground, span._.date, span._.frame)
assert [span.text for span in spans] == [event.text for event in document.events]

generator = Generator.load(Path("data/dialogues/generator"))
assert generator.generate([TEXT])[TEXT].replies

Path("news.csv").write_text(f"id,date,text\na,02/03/2021,{TEXT}\n")
[article] = read_articles(["news.csv"], ReadingOptions(date_order="day-first"), on_fault=print)
assert (article.id, str(article.date)) == ("a", "2021-03-02")

events = [{"start": 2, "end": 7}, {"start": 8, "end": 12}]
document = Document(text=TEXT, date="2021-03-02", sentences=split_sentences(TEXT), events=events)
with FeatureExtractor(FeatureSettings(), ["syntax", "dates"]) as extractor:
    [features] = extractor.extract([document])
assert (features.syntax[1].tense, features.dates[1].value) == ("past", "2021-03-01")

classifier = load_classifier(Path("models/ground/logistic/classifier"))
linker = Linker.load({"coreference": Path("models/relations/coreference/model")})
settings = get_param("features", FeatureSettings)
with FeatureExtractor(settings, classifier.needs | linker.needs) as extractor:
    [features] = extractor.extract([document])
[labels] = classifier.label([document], [features])
assert len(labels) == 2
for event, label in zip(document.events, labels, strict=True):
    event.ground = label
document.links = linker.link(document, features)
assert sorted(index for chain in chains(document) for index in chain) == [0, 1]

text = "The ferry sank, the coastguard said."
[tree] = run_job(discourse_job(), [SplitText(text=text, sentences=split_sentences(text))])
assert tree.relation(Span(start=10, end=14), Span(start=31, end=35)) == "Attribution"
