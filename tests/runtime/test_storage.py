import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eventlens.documents import Argument, Document, Event, Link, TimeExpression, invert_permutation
from eventlens.runtime.errors import InputError
from eventlens.storage import TABLE_FORMAT, read_documents, write_documents

DOCUMENTS = [
    Document(text=""),
    Document(
        id="007",
        date=datetime.date(2021, 3, 2),
        text="😀 sank\r\nand sank",
        events=[
            Event(start=2, end=6, score=0.98, ground="BPast"),
            Event(
                start=12,
                end=16,
                factuality="negated",
                time=0,
                arguments=[Argument(role="agent", start=0, end=1)],
            ),
        ],
        times=[TimeExpression(start=8, end=11, value="2021")],
        links=[Link(kind="coreference", source=0, target=1, label="same")],
        meta={"desk": ["world", 1]},
    ),
]


def test_documents_round_trip_through_parquet(tmp_path):
    write_documents(tmp_path / "table.parquet", DOCUMENTS)
    assert read_documents(tmp_path / "table.parquet") == DOCUMENTS


def test_truncated_table_is_an_input_error(tmp_path):
    path = tmp_path / "table.parquet"
    write_documents(path, DOCUMENTS)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="is truncated"):
        read_documents(path)


def test_newer_table_format_is_rejected(tmp_path):
    path = tmp_path / "table.parquet"
    pq.write_table(
        pa.table({"text": ["a"]}, metadata={"eventlens.format": str(TABLE_FORMAT + 1)}), path
    )
    with pytest.raises(InputError, match="Upgrade eventlens"):
        read_documents(path)


def test_offset_error_quotes_the_actual_text():
    with pytest.raises(ValueError, match='the text there is "ank "'):
        Document(text="A ferry sank today.", events=[Event(start=9, end=13, text="sank")])


def test_reordering_events_renumbers_links():
    events = [Event(start=start, end=start + 1) for start in (2, 0, 1)]
    link = Link(kind="temporal", source=0, target=1, label="after")
    given = Document(text="abc", events=events, links=[link])
    ordered = given.reorder_events(given.get_event_order())
    assert [event.text for event in ordered.events] == ["a", "b", "c"]
    assert [(link.source, link.target) for link in ordered.links] == [(2, 0)]
    assert ordered.reorder_events(invert_permutation(given.get_event_order())) == given
