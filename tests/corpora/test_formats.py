import datetime
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.corpora.formats.conversations import read_fosaed_conversations, read_mts_dialog
from eventlens.corpora.formats.ecbplus import read_storyline
from eventlens.corpora.formats.timeml import read_timebank
from eventlens.corpora.loading import load_file, read_file
from eventlens.corpora.tokens import detokenize
from eventlens.documents import Document, Event
from eventlens.runtime.errors import EventlensError
from eventlens.storage import write_documents

TEXT = "The ferry went down, police said."
TOKENS = ["The", "ferry", "went", "down", ",", "police", "said", "."]
TYPE = "Life:End-Voyage"
BY_TOKEN = {"start": 2, "end": 4, "text": "went down"}
BY_CHARACTER = {"start": 10, "end": 19, "text": "went down"}
MENTION = {"event_type": TYPE, "trigger": BY_TOKEN}
SHIP = {"start": 4, "end": 9, "role": "Ship"}
RECORDS = {
    "native": {"text": TEXT, "events": [{**BY_CHARACTER, "type": TYPE, "arguments": [SHIP]}]},
    "phee": {"id": "1", "sentence": TOKENS, "event": [[[2, 3, TYPE], [1, 1, "Ship"]]]},
    "oneie": {
        "doc_id": "d",
        "sent_id": "d-0",
        "tokens": TOKENS,
        "entity_mentions": [{"id": "e", "start": 1, "end": 2}],
        "event_mentions": [{**MENTION, "arguments": [{"entity_id": "e", "role": "Ship"}]}],
    },
    "textee": {
        "wnd_id": "d_1",
        "text": TEXT,
        "tokens": TOKENS,
        "event_mentions": [{**MENTION, "arguments": [{"start": 1, "end": 2, "role": "Ship"}]}],
    },
    "desed": {"id": 1, "sentence": TEXT, "events": [{**BY_CHARACTER, "event_type": TYPE}]},
    "desed tokens": {
        "sentence": TEXT,
        "tokens": TOKENS,
        "events": [{**BY_TOKEN, "event_type": TYPE}],
    },
    "omnievent": {
        "text": TEXT,
        "events": [
            {
                "type": TYPE,
                "triggers": [
                    {
                        "trigger_word": "went down",
                        "position": [10, 19],
                        "arguments": [{"role": "Ship", "mentions": [{"position": [4, 9]}]}],
                    }
                ],
            }
        ],
    },
    "maven": {
        "title": "Ferry",
        "content": [{"sentence": TEXT, "tokens": TOKENS}],
        "events": [{"type": TYPE, "mention": [{"sent_id": 0, "offset": [2, 4]}]}],
    },
    "casie": {
        "content": TEXT,
        "info": {"title": "Ferry", "date": "2021_03_2"},
        "cyberevent": {
            "hopper": [
                {
                    "events": [
                        {
                            "type": "Life",
                            "subtype": "End-Voyage",
                            "nugget": {"startOffset": 10, "endOffset": 19, "text": "went down"},
                            "argument": [
                                {
                                    "startOffset": 5,
                                    "endOffset": 10,
                                    "text": "ferry",
                                    "role": {"type": "Ship"},
                                }
                            ],
                        }
                    ]
                }
            ]
        },
    },
}
TIMEML = """<TimeML><DCT><TIMEX3 value="2021-03-02" functionInDocument="CREATION_TIME"/></DCT>
<TITLE>Ferry sinks</TITLE><TEXT>P&amp;O's ferry <EVENT eid="e1" class="OCCURRENCE">sank</EVENT>
<TIMEX3 type="DATE" value="2021-03-01">Monday</TIMEX3>, police <EVENT eid="e2">said</EVENT>.</TEXT>
<MAKEINSTANCE eiid="ei7" eventID="e1" polarity="NEG"/>
<MAKEINSTANCE eiid="ei8" eventID="e2"/></TimeML>"""


def get_triggers(document):
    return [(document.text[event.start : event.end], event.type) for event in document.events]


def get_links(document):
    events = document.events
    return [
        (events[link.source].text, link.label, events[link.target].text) for link in document.links
    ]


@pytest.mark.parametrize("layout", ["lines", "array"])
@pytest.mark.parametrize("name", RECORDS)
def test_every_json_format_gives_the_same_document(write_file, name, layout):
    record = RECORDS[name]
    content = json.dumps(record) + "\n" if layout == "lines" else json.dumps([record], indent=1)
    (document,) = read_file(write_file("train.json", content))
    assert document.text == TEXT
    (event,) = document.events
    assert (event.start, event.end, event.type) == (10, 19, TYPE)
    arguments = event.arguments and [(item.role, item.text) for item in event.arguments]
    assert arguments == (None if name.startswith(("desed", "maven")) else [("Ship", "ferry")])


def test_format_is_detected_when_the_first_record_has_no_events(write_file):
    lines = [{"text": "Calm.", "events": []}, RECORDS["omnievent"]]
    documents = read_file(write_file("a.jsonl", "\n".join(map(json.dumps, lines))))
    assert [get_triggers(document) for document in documents] == [[], [("went down", TYPE)]]


def test_maven_offsets_count_within_their_sentence(write_file):
    first = {"sentence": "A storm came.", "tokens": ["A", "storm", "came", "."]}
    record = {
        "content": [first, {"sentence": TEXT, "tokens": TOKENS}],
        "events": [{"type": TYPE, "mention": [{"sent_id": 1, "offset": [2, 4]}]}],
    }
    (document,) = read_file(write_file("a.jsonl", json.dumps(record)))
    assert document.sentence_texts() == ["A storm came.", TEXT]
    assert get_triggers(document) == [("went down", TYPE)]


def test_token_offset_out_of_bounds_is_an_error(write_file):
    record = {**RECORDS["oneie"], "tokens": TOKENS[:3]}
    with pytest.raises(EventlensError, match=r"a\.jsonl, line 1: .* tokens 2:4, .* has 3"):
        read_file(write_file("a.jsonl", json.dumps(record)))


def test_every_invalid_record_is_reported_with_its_line(write_file):
    wrong = {"text": "A ferry sank today.", "events": [{"start": 9, "end": 13, "text": "sank"}]}
    path = write_file("train.jsonl", f'{{"text": "Calm."}}\n\n{json.dumps(wrong)}\n{{"text": "Cut')
    with pytest.raises(EventlensError) as error:
        read_file(path)
    assert 'line 3: trigger "sank" is given at 9:13, but the text there is "ank "' in str(
        error.value
    )
    assert "line 4: " in str(error.value)


def build_desed_line(start):
    event = {"start": start, "end": start + 9, "text": "went down", "event_type": TYPE}
    return json.dumps({"sentence": TEXT, "events": [event]}) + "\n"


def test_shifted_trigger_is_repaired_and_missing_trigger_is_skipped(write_file):
    corpus = load_file(
        write_file(
            "a.jsonl", build_desed_line(12) + build_desed_line(20) + build_desed_line(10) * 100
        )
    )
    assert [get_triggers(document) for document in corpus.documents[:2]] == [
        [("went down", TYPE)],
        [],
    ]
    assert ["line 1" in message for message in corpus.report.repaired_triggers] == [True]
    assert ["line 2" in message for message in corpus.report.skipped_triggers] == [True]


def test_over_one_percent_of_missing_triggers_is_an_error(write_file):
    with pytest.raises(EventlensError, match='line 2: trigger "went down" is given at 20:29'):
        read_file(write_file("a.jsonl", build_desed_line(10) + build_desed_line(20)))


def test_marked_text_with_links_and_escapes(write_file):
    text = (
        "@id ferry\n@date 2021-03-02\n@temporal a b before\n"
        "It \\[sic\\] [sank|Disaster|Foreground|a], | police [said|Say||b].\n"
        "\\@home [A\\|B|Odd] C:\\dir\n\n\nCalm.\n"
    )
    first, second = read_file(write_file("a.marked", text))
    assert first.sentence_texts() == ["It [sic] sank, | police said.", "@home A|B C:\\dir"]
    assert (first.id, first.date) == ("ferry", datetime.date(2021, 3, 2))
    assert [event.ground for event in first.events] == ["Foreground", None, None]
    assert get_links(first) == [("sank", "before", "said")]
    assert (second.events, second.links) == ([], None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("It [sic] sank.", "is not an event"),
        ("It [sank|Disaster.", "unmatched"),
        ("It [sank|Disaster|Front].", "'Foreground', 'BPast'"),
        ("It [sank|Disaster||a].", 'two events are named "a"'),
        ("@subevent a b", 'no event of this article is named "b"'),
        ("@temporal a before", "write this link as"),
        ("@title Ferry", "unknown directive @title"),
        ("@argument a agent wind", '"wind" does not occur'),
        ("@argument a agent", "write an argument as"),
        ("@date 4 March", "4 March"),
    ],
)
def test_marked_text_errors(write_file, line, cause):
    with pytest.raises(EventlensError, match=rf"a\.marked, line 2: .*{cause}"):
        read_file(write_file("a.marked", f"A [storm|Disaster||a] came.\n{line}\n"))


@pytest.mark.parametrize("pair", ["ferry\te1\te2\tb", "ferry\tsank\tsaid\t7\t8\tBEFORE"])
def test_timeml_with_either_pair_list(write_file, pair):
    write_file("ferry.tml", TIMEML)
    (document,) = read_file(write_file("pairs.tsv", pair + "\n"))
    assert (document.headline, document.date) == ("Ferry sinks", datetime.date(2021, 3, 2))
    assert get_links(document) == [("sank", "before", "said")]
    (time,) = document.meta["times"]
    assert (document.text[time["start"] : time["end"]], time["value"]) == ("Monday", "2021-03-01")


@pytest.mark.parametrize(
    ("pair", "cause"), [("ship e1 e2 b", r"no ship\.tml"), ("ferry e1 e9 b", "no event e9")]
)
def test_pair_without_its_article_or_event_is_an_error(write_file, pair, cause):
    write_file("ferry.tml", TIMEML)
    with pytest.raises(EventlensError, match=f"line 1: .*{cause}"):
        read_file(write_file("pairs.txt", pair))


def test_few_pairs_with_missing_events_are_skipped_and_counted(write_file):
    write_file("ferry.tml", TIMEML)
    corpus = load_file(write_file("pairs.txt", "ferry e1 e9 b\n" + "ferry e1 e2 b\n" * 100))
    assert len(corpus.documents[0].links) == 100
    (message,) = corpus.report.skipped_links
    assert message.endswith("line 1: ferry.tml has no event e9.")


def test_timebank_polarity_and_dates(write_file):
    path = write_file("ferry.tml", TIMEML)
    document = read_timebank(path, use_polarity=True)
    assert [event.factuality for event in document.events] == ["negated", "factual"]
    assert [(time.text, time.value) for time in document.times] == [("Monday", "2021-03-01")]
    assert read_timebank(path, use_polarity=False).events[0].factuality is None


def test_marked_argument_is_the_nearest_occurrence_in_the_sentence(write_file):
    text = "Calm for it.\nWhen it left with Kit, it [sank|Sink||a] and [burned|Fire].\n"
    text += "@argument a patient it"
    (document,) = read_file(write_file("a.marked", text))
    (argument,) = document.events[0].arguments
    assert (argument.role, document.text[argument.start :]) == ("patient", "it sank and burned.")
    assert document.events[1].arguments is None


def test_hieve_subevent_links(write_file):
    events = "".join(
        f"<EventMentionInfo><ID>{offset}</ID><AnchorText>{word}</AnchorText><Type>Occurrence</Type>"
        f"<Position>{offset}</Position></EventMentionInfo>"
        for word, offset in [("storm", 2), ("sank", 8)]
    )
    link = "<SuperEventID>2</SuperEventID><SubEventID>8</SubEventID><Type>SuperSub</Type>"
    link = f"<HierarchyRelationInfo>{link}</HierarchyRelationInfo>"
    body = f"<Text>A storm sank it.</Text>{events}{link}"
    (document,) = read_file(write_file("a.xml", f"<ArticleInfo>{body}</ArticleInfo>"))
    assert get_links(document) == [("storm", "parent-child", "sank")]


def test_wikinews_becomes_ordinary_text(write_file):
    lines = [
        'filename:<doc id="x" url="u" title="P&amp;O ferry sinks"><paragraph:1_2>:SNT_LIST',
        "March 2 , 2021",
        "`` It did n't sink -LRB- yet -RRB- , '' Lind said . <br>",
        "It cost US$ 5 .",
        "EDGE_LIST",
        "0_0_3\tTimex\t-1_-1_-1\tDepend-on",
        "1_11_11\tEvent\t0_0_3\tbefore",
        "1_4_4\tEvent\t1_11_11\tbefore",
    ]
    (document,) = read_file(write_file("a.txt", "\n".join(lines)))
    assert document.text == '"It didn\'t sink (yet)," Lind said.\n\nIt cost US$5.'
    assert (document.headline, document.date) == ("P&O ferry sinks", datetime.date(2021, 3, 2))
    assert get_links(document) == [("sink", "before", "said")]


def test_storyline_grounds_follow_the_climax(write_file):
    cases = {  # word: its tag, its relation to a time, that time, and the ground that follows
        "sank": ("OCCURRENCE", "CONTAINS", "2021-03-01", "Foreground"),
        "swam": ("OCCURRENCE", "CONTAINS", "2021-03-01T10:00", "Foreground"),
        "said": ("REPORTING", "CONTAINS", "2021-03-01", "Other"),
        "built": ("OCCURRENCE", "CONTAINS", "1990", "BPast"),
        "raised": ("OCCURRENCE", "SIMULTANEOUS", "2021-04", "BFut"),
        "sue": ("OCCURRENCE", "BEFORE", "2021-03-02", "BFut"),
        "served": ("STATE", "OVERLAP", "2021-03-02", "BPastPres"),
        "rusted": ("OCCURRENCE", "CONTAINS", "2021", None),
    }
    tokens = markables = relations = ""
    for word, (tag, relation, time, _) in cases.items():
        climax, is_creation_time = str(word == "sank").upper(), str(time == "2021-03-02").upper()
        tokens += f'<token t_id="{word}" sentence="0">{word}</token>'
        markables += (
            f'<ACTION_{tag} m_id="{word}" climaxEvent="{climax}"><token_anchor t_id="{word}"/>'
            f'</ACTION_{tag}><TIME_DATE m_id="t{word}" DCT="{is_creation_time}" value="{time}"/>'
        )
        relations += (
            f'<TLINK relType="{relation}"><source m_id="t{word}"/><target m_id="{word}"/></TLINK>'
        )
    xml = f"<Document>{tokens}<Markables>{markables}</Markables>{relations}</Document>"
    document = read_storyline(write_file("a.xml", xml))
    assert [event.ground for event in document.events] == [case[-1] for case in cases.values()]
    assert read_storyline(write_file("b.xml", xml.replace("TRUE", "FALSE"))) is None


def test_native_parquet_is_a_corpus(tmp_path):
    document = Document(id="a", text=TEXT, events=[Event(**BY_CHARACTER)], meta={"desk": "sea"})
    write_documents(tmp_path / "a.parquet", [document])
    assert read_file(tmp_path / "a.parquet") == [document]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", "x", "Accepted extensions"),
        ("a.txt", "A ferry sank.", "needs marked events"),
        ("a.tml", "<TimeML><TEXT>", "truncated or is not XML"),
        ("a.parquet", "PAR1", "Parquet"),
    ],
)
def test_unknown_or_invalid_file_format_is_an_error(write_file, name, content, cause):
    with pytest.raises(EventlensError, match=cause):
        read_file(write_file(name, content))


def test_mts_dialog_guests_map_to_two_roles(write_file):
    table = 'ID,dialogue\n0,"Doctor: Since 9:30?\nGuest_family: Yes. \nGuest_clinician: I see."\n'
    (conversation,) = read_mts_dialog(write_file("a.csv", table))
    assert [(turn.role, turn.text) for turn in conversation.turns] == [
        ("Doctor", "Since 9:30?"),
        ("Patient", "Yes."),
        ("Doctor", "I see."),
    ]


def test_fosaed_numbers_are_masked_and_notices_dropped(write_file):
    log = [{"content": ["用户:电话是555-0100-000,", "RULE:转接,", "客服:请等5分钟,"]}]
    (conversation,) = read_fosaed_conversations(write_file("a.json", json.dumps(log)))
    assert [turn.text for turn in conversation.turns] == ["电话是***", "请等5分钟"]


@given(st.lists(st.text("ab沉.,-/\"'($ ", max_size=3), max_size=12), st.booleans())
def test_detokenized_offsets_match_their_tokens(tokens, join_hyphens):
    text, offsets = detokenize(tokens, join_hyphens)
    expected = ['"' if token.strip() == "''" else token.strip() for token in tokens]
    assert [text[start:end] for start, end in offsets] == expected
