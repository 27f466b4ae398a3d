"""The readers of Wikinews articles, FrameNet, ECB+ and PropBank, on invented files."""

import datetime
import hashlib
import json
import lzma
import shutil

import pytest

from eventlens.corpora.formats import ecbplus, framenet, wikinews_articles
from eventlens.corpora.formats.propbank import read_propbank
from eventlens.documents import Document
from eventlens.runtime.errors import InputError


def test_wikinews_dump_text_has_no_markup(write_file):
    dump = (
        '<doc id="7" url="u" title="t">\n<h1>P&amp;O ferry sinks</h1>\n'
        "&lt;b&gt;P&amp;amp;O&lt;/b&gt;'s ferry sank. \n\n\nBULLET::::- Help came.\n"
        "<h2>Sources</h2>\nA paper\n</doc>\n"
    )
    (article,) = wikinews_articles.read_wikinews_dump(write_file("wiki_00", dump))
    assert (article.id, article.headline) == ("7", "P&O ferry sinks")
    assert article.text == "P&O's ferry sank.\n\n- Help came."


def test_event_labels_join_only_the_labelled_text(write_file, tmp_path):
    text = "It sank on Monday."
    table = write_file("wikinews_2020.csv", f"url,date,title,text\nu,2020-03-03,Ferry,{text}\n")
    (article,) = wikinews_articles.read_wikinews_csv(table)
    labels = {
        "id": "2020-0",
        "split": "dev",
        "date": "2020-03-03",
        "date_is_estimated": False,
        "text_sha256": hashlib.sha256(text.encode()).hexdigest()[:12],
        "times": [{"start": 11, "end": 17, "value": "2020-03-02"}],
        "events": [{"start": 3, "end": 7, "time": 0}],
        "links": [],
    }
    path = tmp_path / "labels.jsonl.xz"
    path.write_bytes(lzma.compress(json.dumps(labels).encode()))
    (document,) = wikinews_articles.join_event_labels({article.id: article}, path)["dev"]
    assert document.headline == "Ferry"
    assert [(event.text, event.date) for event in document.events] == [("sank", "2020-03-02")]
    with pytest.raises(InputError, match=r"2020-0 .* text_sha256"):
        wikinews_articles.join_event_labels({article.id: Document(text="It swam.")}, path)


def test_held_out_articles_are_excluded_by_id_headline_and_text():
    text = "A ferry sank off Norrby on Monday while the town held its regatta."
    unrelated = Document(id="d", headline="Vote", text="The town held its election on Monday.")
    documents = [
        Document(id="a", text="Calm."),
        Document(id="b", headline="FERRY SINKS!", text="Calm."),
        Document(id="c", text=f"Updated. {text.replace('regatta', 'fair')} Help came."),
        unrelated,
    ]
    held_out = [Document(id="a", headline="Ferry sinks", text=text)]
    assert wikinews_articles.exclude_duplicates(documents, held_out) == [unrelated]


@pytest.mark.parametrize("archive_format", ["zip", "xztar"])
def test_framenet_texts_and_lexicon(write_file, tmp_path, archive_format):
    full_text = (
        '<fullTextAnnotation xmlns="n"><sentence><text>" It did n\'t sink , " she said .</text>'
        '<annotationSet frameName="Motion" luName="sink [ship].v"><layer name="Target">'
        '<label start="13" end="16"/></layer></annotationSet></sentence></fullTextAnnotation>'
    )
    for name in "abcdef":
        write_file(f"release/fulltext/{name}.xml", full_text)
    units = ["sink.v", "hurry.v", "slide.v", "crash.n", "go down.v", "onto.prep"]
    frame = "".join(f'<lexUnit name="{unit}"/>' for unit in units)
    write_file("release/frame/Motion.xml", f'<frame xmlns="n" name="Motion">{frame}</frame>')
    archive = shutil.make_archive(tmp_path / "archive", archive_format, tmp_path, "release")
    files = framenet.read_release(tmp_path / archive)

    splits = framenet.read_full_texts(files)
    assert ["".join(item.id for item in part) for part in splits.values()] == ["cde", "af", "b"]
    (document,) = splits["test"]
    assert document.text == '"It didn\'t sink," she said.'
    assert [(event.text, event.frame) for event in document.events] == [("sink", "Motion")]
    assert document.meta["units"] == ["sink.v"]

    lexicon = framenet.build_frame_lexicon(files)
    forms = "sink sinks sank sunk hurries hurried hurrying slid sliding crashes".split()  # noqa: SIM905
    assert [lexicon.get(form) for form in forms] == [["Motion"]] * len(forms)
    assert not {"go down", "onto", "crashed"} & set(lexicon)


def test_ecbplus_keeps_the_mentions_of_validated_sentences(write_file):
    sentences = ["http : / / a", "Ferry sinks", "March 2 , 2021", "It sank , he said .", "Ask"]
    tokens = "".join(
        f'<token t_id="{word}" sentence="{number}">{word}</token>'
        for number, sentence in enumerate(sentences)
        for word in sentence.split()
    )
    markables = "".join(
        f'<ACTION_OCCURRENCE m_id="{word}"><token_anchor t_id="{word}"/></ACTION_OCCURRENCE>'
        for word in ("said", "sank", "sinks", "Ask")
    )
    relation = '<CROSS_DOC_COREF note="ACT1"><source m_id="sank"/><source m_id="sinks"/>'
    relation += "</CROSS_DOC_COREF>"
    xml = f"<Document>{tokens}<Markables>{markables}</Markables>{relation}</Document>"
    table = write_file("a.csv", "Topic,File,Sentence Number\n36,1ecbplus,1\n36,1ecbplus,3\n")
    validated = ecbplus.read_validated_sentences(table)["36_1ecbplus"]
    document = ecbplus.read_ecbplus(write_file("36_1ecbplus.xml", xml), validated, False)
    assert (document.headline, document.date) == ("Ferry sinks", datetime.date(2021, 3, 2))
    assert [event.text for event in document.events] == ["sinks", "sank", "said"]
    assert [(link.source, link.target) for link in document.links] == [(0, 1)]
    assert document.meta == {
        "topic": 36,
        "story": "36ecbplus",
        "in_storyline": False,
        "validated_sentences": [0, 2],
        "clusters": ["ACT1", "ACT1", "36_1ecbplus:msaid"],
    }
    assert [ecbplus.get_topic_split(topic) for topic in (1, 2, 36)] == ["train", "dev", "test"]


def test_propbank_roles_follow_the_labelling_guide(write_file):
    rows = [  # word, POS, head, relation, roleset, and a column for each predicate
        "Police NOUN 2 nsubj - (ARG0*) * *",
        "said VERB 0 root say.01 (V*) * *",
        "it PRON 5 nsubj - (ARG1* * (ARG1*)",
        "had AUX 5 aux have.01 * (V*) *",
        "sunk VERB 2 ccomp sink.01 * * (V*)",
        "off ADP 7 case - * * (ARGM-LOC*",
        "Norrby PROPN 5 obl - *) * *)",
    ]
    skeleton = treebank = ""
    for number, row in enumerate(rows, 1):
        word, pos, head, relation, *columns = row.split()
        skeleton += f"a 0 {number} [WORD] X * - {' '.join(columns)}\n"
        treebank += f"{number}\t{word}\t_\t{pos}\t_\t_\t{head}\t{relation}\t_\t_\n"
    first_row = treebank.splitlines()[0]
    document, skipped_count = read_propbank(
        write_file("a.xml.gold_skel", f"{skeleton}\n{skeleton}"),
        write_file("a.xml.conllu", f"{treebank}\n{first_row}"),
    )
    assert (document.text, skipped_count) == ("Police said it had sunk off Norrby", 1)
    assert {
        event.text: [(argument.role, argument.text) for argument in event.arguments]
        for event in document.events
    } == {"said": [("agent", "Police")], "sunk": [("patient", "it"), ("place", "Norrby")]}
