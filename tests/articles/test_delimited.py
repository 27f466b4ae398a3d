import csv
import io
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eventlens.articles import records
from eventlens.documents import Document
from tests.articles.helpers import (
    INPUTS,
    MARCH_4,
    MARCH_23,
    get_ids,
    get_texts,
    read_all,
    read_with_summary,
)

FRAGMENTS = ['"', ",", ";", "|", " ", "article", "text", "title", "id", "It sank.", "7", "é😢"]


def generate_texts(*further_fragments):
    fragments = st.lists(st.sampled_from([*FRAGMENTS, *further_fragments]), max_size=6)
    return st.lists(fragments.map("".join), max_size=5).map(lambda texts: [*texts, "Calm."])


def format_table(rows, **dialect):
    stream = io.StringIO(newline="")
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def assert_round_trip(directory, table, expected_texts):
    path = directory / "any.csv"
    path.write_bytes(table.encode())
    articles, errors = read_all(path)
    assert (get_texts(articles), errors) == (expected_texts, [])
    assert get_ids(articles) == [str(index) for index in range(len(expected_texts))]


@settings(max_examples=300)
@given(
    generate_texts("\n", "\r\n", "\t") | st.lists(st.text()).map(lambda texts: [*texts, "Calm."]),
    st.sampled_from([(",", csv.QUOTE_MINIMAL), (";", csv.QUOTE_MINIMAL), ("\t", csv.QUOTE_ALL)]),
    st.permutations([0, 1, 2]),
)
def test_quoted_table_round_trips(tmp_path_factory, texts, dialect, order):
    rows = [("id", "text", "kind"), *((i, text, "article") for i, text in enumerate(texts))]
    rows = [[row[index] for index in order] for row in rows]
    table = format_table(rows, delimiter=dialect[0], quoting=dialect[1])
    assert_round_trip(tmp_path_factory.getbasetemp(), table, texts)


@settings(max_examples=200)
@given(generate_texts("\n", "\r\n"), st.sampled_from("\t|"))
def test_minimally_quoted_tsv_round_trips(tmp_path_factory, texts, delimiter):
    table = format_table([("id", "text"), *enumerate(texts)], delimiter=delimiter)
    # A delimiter after a line break makes the same bytes a valid unquoted table.
    if not any(delimiter in text and "\n" in text for text in texts):
        assert_round_trip(tmp_path_factory.getbasetemp(), table, texts)


@settings(max_examples=300)
@given(generate_texts())
def test_unquoted_tsv_round_trips(tmp_path_factory, texts):
    # "a""b" is also what a quoting writer makes of a"b.
    texts = [text for text in texts if '""' not in text]
    table = "id\ttext\n" + "".join(f"{index}\t{text}\n" for index, text in enumerate(texts))
    assert_round_trip(tmp_path_factory.getbasetemp(), table, texts)


def test_quotation_across_tsv_rows_merges_nothing(read_stdin):
    path = INPUTS / "quote-swallows-rows.tsv"
    expected = [line.split("\t")[1] for line in path.read_text().splitlines()[1:]]
    for articles, errors in (read_all(path), read_stdin(path.read_text())):
        assert (get_texts(articles), errors) == (expected, [])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('"Go.\nCalm.\nStop."\n', ['"Go.', "Calm.", 'Stop."']),
        ('"He said\n""go""."\n', ['He said\n"go".']),
    ],
)
def test_single_column_tsv(read_file, rows, expected):
    assert get_texts(read_file("a.tsv", f"text\n{rows}")[0]) == expected


def test_invalid_row_does_not_make_a_tsv_quoted(read_file):
    articles, (error,) = read_file("a.tsv", 'id\ttext\n1\t"Go.\n2\tOne\nTwo\n3\tStop."\n4\tCalm.\n')
    assert get_ids(articles) == ["1", "2", "3", "4"]
    assert "line 4" in error


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_title_rows_blank_rows_and_multiline_cells(read_file, delimiter):
    rows = [
        "\ufeffText~~~~",
        "",
        " Id ~HEADLINE~Date~Article Text~Desk~",
        '007~Ferry sinks~4 March 2021~"It sank, ""fast"";\r\n\r\nall swam."~sea~',
        "~~~~~",
        "008~~23.03.2021~Calm.~~",
    ]
    articles, errors = read_file("a.csv", "\r\n".join(rows).replace("~", delimiter))
    first = {"id": "007", "headline": "Ferry sinks", "date": MARCH_4, "meta": {"Desk": "sea"}}
    assert articles == [
        Document(text='It sank, "fast";\r\n\r\nall swam.', **first),
        Document(id="008", date=MARCH_23, text="Calm.", meta={"Desk": ""}),
    ]
    assert errors == []


def test_data_row_is_never_the_header():
    articles, (error,) = read_all(INPUTS / "no-header.csv")
    assert articles == []
    assert "line 1: the table has no header row" in error
    articles, (error,) = read_all(INPUTS / "header-from-data-row.csv")
    assert articles == []
    assert (
        "among: id, title, type, story. Name the one that holds the text with --text-col" in error
    )
    articles, _ = read_all(INPUTS / "header-from-data-row.csv", text_column="story")
    assert get_texts(articles) == ["A ferry sank.", "A plant opened.", "Voters chose."]


@pytest.mark.parametrize(
    "table", ["kind,story\narticle,Sunk\nvideo,Calm\n", "1,article,Sunk\n2,b,c"]
)
def test_short_data_row_is_not_the_header(read_file, table):
    articles, (error,) = read_file("a.csv", table)
    assert articles == []
    assert "a.csv, line 1" in error


def test_table_within_a_cell_is_text():
    articles, errors = read_all(INPUTS / "header-inside-cell.csv")
    expected = ["Budget table\nTitle|Date|Content\nA|2021-03-04|Roads", "A ferry sank."]
    assert (get_texts(articles), errors) == (expected, [])


def test_leading_spaces_are_text_unless_the_header_is_padded(read_file):
    assert get_texts(read_all(INPUTS / "leading-spaces.csv")[0]) == ["   A ferry sank."]
    assert get_texts(read_file("a.csv", 'id, text\n1, "Sunk, he said."')[0]) == ["Sunk, he said."]


def test_empty_text_column_yields_to_a_filled_one():
    assert get_texts(read_all(INPUTS / "empty-text-column.csv")[0]) == ["A ferry sank on Monday."]


def test_long_cell_leaves_the_csv_limit_unchanged(read_file):
    limit, text = csv.field_size_limit(), "word\n" * 100_000
    assert get_texts(read_file("a.csv", f'id,text\n1,"{text}"')[0]) == [text]
    assert csv.field_size_limit() == limit


def test_commas_in_a_single_column_are_text(read_file):
    assert get_texts(read_file("a.csv", 'text\nSunk, he said.\n"A,\nb"')[0]) == [
        "Sunk, he said.",
        "A,\nb",
    ]


@pytest.mark.parametrize(
    "row",
    ['2,"Never closed', "2,It sank, he said", "2", '2,"A "big" ship.\nPolice said, no.\nEnd"'],
)
def test_invalid_row_affects_no_other_row(read_file, row):
    table = f'id,text\n1,"One\nline more"\n{row}\n3,Three\n4,"Four"\n'
    articles, (error,) = read_file("a.csv", table)
    assert get_ids(articles) == ["1", "3", "4"]
    assert "a.csv, line 4: " in error


def test_truncated_cell_yields_no_fragment():
    articles, (error,) = read_all(INPUTS / "cut-off.csv")
    assert articles == []
    assert "line 2: a quoted cell" in error
    assert "Lines 2 to 4 were skipped" in error


@pytest.mark.parametrize("cell", ["x" * 300, '"' + "x\n" * 60 + '"', f'"{"x" * 300}\nHe said, no"'])
def test_oversized_row_affects_no_other_row(read_file, monkeypatch, cell):
    monkeypatch.setattr(records, "MAX_RECORD_CHARACTERS", 100)
    articles, (error,) = read_file("a.csv", f"id,text\n1,One\n2,{cell}\n3,Three\n")
    assert get_ids(articles) == ["1", "3"]
    assert "100 characters" in error


@pytest.mark.parametrize("delimiter", ",\t")
def test_unclosed_quotes_take_linear_time(read_file, delimiter):
    start = time.process_time()
    read_file("a.csv", f"id{delimiter}text\n" + f'1"{delimiter}"b\n' * 10_000)
    assert time.process_time() - start < 5


def test_clashing_column_names_are_kept(read_file):
    table = "text,story,tag,tag,,events\na,b,c,d,e,3\n"
    (article,), _ = read_file("a.csv", table, text_column="Story")
    assert article.text == "b"
    assert list(article.meta.values()) == ["a", "c", "d", "e", "3"]


def test_workbook_sheets_are_read_or_counted():
    articles, errors, summary = read_with_summary(INPUTS / "clippings.xlsx")
    text = "  A ferry sank.\n\nAll swam."
    assert articles == [
        Document(id="7", headline="Ferry sinks", date=MARCH_4, text=text, meta={"Page": 3}),
        Document(id="007", headline="1984", date=MARCH_23, text="Calm.", meta={"Page": 2.5}),
        Document(id="clippings.xlsx:April:2", text="A mill burned."),
    ]
    assert errors == []
    assert summary.format_notes()[0].endswith("clippings.xlsx, sheet Notes")


def test_invalid_workbook_is_reported(read_file):
    assert "not a workbook" in read_file("a.xlsx", "id,text")[1][0]
    assert "--text-column" in read_all(INPUTS / "clippings.xlsx", text_column="story")[1][0]
