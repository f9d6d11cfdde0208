import csv
import datetime
import gzip
import io
from unittest import mock

import pytest
import xlsxwriter
from hypothesis import example, given
from hypothesis import strategies as st

from qlsets import QlsError, QlsWarning, Table
from qlsets.core.errors import InputFileError
from qlsets.documents.sources import DocumentSource
from qlsets.io import reading
from qlsets.tables.export import write_table


def read_documents(path, column=None, **options):
    batches = list(DocumentSource(path, column, **options).iter_batches())
    metadata = Table.concat(batch.metadata for batch in batches)
    texts = [text for batch in batches for text in batch.texts]
    return list(metadata.columns), list(zip(metadata.rows(), texts, strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text\n007,"Well, ""no""; yes"\n008,Fine\n'),
        ("a.csv", '\ufeffid;TEXT\r\n007;"Well, ""no""; yes"\r\n;\r\n008;Fine\r\n;\r\n'),
        ("a.csv", '# Exported today\nReviews,,\n\nid,text,\n007,"Well, ""no""; yes",\n008,Fine,\n'),
        ("a.csv", 'id, text\n007, "Well, ""no""; yes"\n008, Fine\n'),
        ("a.tsv", 'id\ttext\n007\tWell, "no"; yes\n008\tFine\n'),
        ("a.tsv", 'text\tid\n"Well, ""no""; yes"\t007\nFine\t008\n'),
        ("a.csv.gz", gzip.compress(b'id|text\n007|Well, "no"; yes\n008|Fine', mtime=0)),
        ("a.txt", 'id\ttext\r\n007\t"Well, ""no""; yes"\r\n008\tFine\r\n'),
        ("a.txt", '"id" "text"\n"007" "Well, \\"no\\"; yes"\n"008" "Fine"\n'),
        ("a.txt", 'id ,text \n007,"Well, ""no""; yes"\n008,Fine\n'),
        ("a.tsv", '"id"\t"text"\n"007"\t"Well, \\"no\\"; yes"\n"008"\t"Fine"\n'),
        ("a.csv", 'id,text\nId,Why?\n"{""ImportId"":""a""}",b\n007,"Well, ""no""; yes"\n008,Fine\n'),
        ("a.jsonl", '{"id": "007", "text": "Well, \\"no\\"; yes"}\n\n{"text": "Fine", "id": "008"}\n'),
        ("a.json", '[{"id": "007", "Text": "Well, \\"no\\"; yes"},\n {"Text": "Fine", "id": "008"}]'),
    ],
)
def test_table_dialects_give_the_same_documents(file, name, content):
    assert read_documents(file(name, content)) == (
        ["id"],
        [(("007",), 'Well, "no"; yes'), (("008",), "Fine")],
    )


def test_one_column_is_not_split(file):
    assert read_documents(file("a.csv", 'text\nyes, no\n"a, b"\n')) == (
        ["line"],
        [((2,), "yes, no"), ((3,), "a, b")],
    )


@pytest.mark.parametrize("clean_row_count", [0, 2000])
def test_quotes_in_unquoted_tsv_do_not_merge_rows(file, clean_row_count):
    rows = [["plain", "text", "1"]] * clean_row_count + [
        ['" open', 'shut "', "2"],
        ['"a', "b", "3"],
        ['c"', "d", "4"],
    ]
    path = file("pairs.tsv", "# left\tright\n" + "".join("\t".join(row) + "\n" for row in rows))
    assert read_documents(path, 2, header=False)[1] == [((left, score), right) for left, right, score in rows]


def test_a_stray_quote_in_tsv_does_not_merge_rows(file):
    path = file("a.tsv", 'id\ttext\n1\t"rent\n2\ttea\n3\ttax"\n')
    assert read_documents(path)[1] == [(("1",), '"rent'), (("2",), "tea"), (("3",), 'tax"')]


@pytest.mark.parametrize("text", ["Hello\nwell,ok", "Steps\n8, then 9", "Menge\n12,5 kg", "Items\n1,apple"])
def test_a_multiline_cell_is_accepted(file, text):
    assert read_documents(file("a.csv", f'id,text\n1,a\n7,"{text}"\n'))[1][1] == (("7",), text)


def test_a_multiline_cell_with_a_comma_per_line_is_accepted(file):
    text = "Dear Bo,\nWell, no.\nYours, Ann"
    assert read_documents(file("a.csv", f'who,text\nbo,hi\nann,"{text}"\n'))[1][1] == (("ann",), text)


def test_a_row_of_full_width_is_not_a_comment(file):
    assert read_documents(file("a.csv", "# of likes,text\n1,a\n")) == (["# of likes"], [(("1",), "a")])
    assert read_documents(file("a.tsv", "# one\t4\ntwo\t3\n"), 1, header=False)[1][0] == (("4",), "# one")
    assert read_documents(file("a.csv", "# Exported today, by me\nid,text\n1,a\n"), 2)[1] == [(("1",), "a")]


def test_a_header_that_lacks_its_last_name_is_not_a_title(file):
    path = file("a.csv", "id,text,\n1,a,x\n2,b,y\n")
    assert read_documents(path)[1] == [(("1", "x"), "a"), (("2", "y"), "b")]
    assert read_documents(path, 2)[1] == read_documents(path)[1]
    with pytest.raises(QlsError, match="line 1: this may be a title"):
        read_documents(file("b.csv", "id,text,\nann,a,x\nbo,b,y\n"), 2)


def test_row_names_from_r(file):
    path = file("a.txt", '"text" "n"\n"x" "a \\"b\\"" 1\n"y" "c" NA\n')
    assert read_documents(path) == (["row", "n"], [(("x", "1"), 'a "b"'), (("y", "NA"), "c")])


def test_prose_is_not_a_table(file):
    path = file("a.txt", "Well, text, and so on\n\nNo commas\u2028here\n")
    assert read_documents(path) == (
        ["line"],
        [((1,), "Well, text, and so on"), ((3,), "No commas\u2028here")],
    )


def test_a_table_gives_every_row():
    assert read_documents(Table.from_columns(body=["a", None, ""]), "Body") == (
        ["row"],
        [((1,), "a"), ((2,), ""), ((3,), "")],
    )


def test_a_cover_sheet_is_skipped(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("About").write("A1", "Exported today")
        sheet = workbook.add_worksheet("Posts")
        sheet.write("B2", "A title")
        sheet.write_row("B4", ["id", "day", "text"])
        sheet.write_row("B5", [7, None, 1990])
        sheet.write_datetime("C5", datetime.date(2024, 1, 2), workbook.add_format({"num_format": "d/m/yy"}))
    with pytest.warns(QlsWarning, match="sheet Posts .* and not About"):
        assert read_documents(tmp_path / "a.xlsx") == (["id", "day"], [((7, "2024-01-02"), "1990")])


@given(
    rows=st.lists(st.tuples(st.text("ab", min_size=1), st.text('a ,"\r\n', max_size=8)), max_size=8),
    block_size=st.integers(1, 40),
)
def test_rows_match_the_csv_module_wherever_a_block_ends(tmp_path_factory, rows, block_size):
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([("id", "text"), *rows])
    with mock.patch.object(reading, "TEXT_BLOCK_SIZE", block_size):
        assert read_documents(path)[1] == [((name,), text) for name, text in rows]


def test_json_keeps_late_keys_and_exact_numbers(file):
    path = file(
        "a.jsonl", '{"text": "a", "n": 1.5}\n{"id": 12345678901234567.25, "tags": ["é"], "text": null}'
    )
    assert read_documents(path) == (
        ["n", "id", "tags"],
        [((1.5, None, None), "a"), ((None, "12345678901234567.25", '["é"]'), "")],
    )


def test_a_directory_yields_one_document_per_file(file):
    directory = file("docs/b.txt", "two\r\nlines").parent
    file("docs/old/a.txt", "\ufeffone")
    file("docs/.DS_Store", b"\xff")
    assert read_documents(directory) == (["file"], [(("b.txt",), "two\nlines"), (("old/a.txt",), "one")])


def test_a_glob_of_tables_is_concatenated(file):
    file("a.csv", "id,body\n1,x\n")
    directory = file("b.csv", "body,day\ny,mon\n").parent
    rows = [(("a.csv", "1", None), "x"), (("b.csv", None, "mon"), "y")]
    assert read_documents(directory / "*.csv", "body") == (["file", "id", "day"], rows)
    with pytest.raises(QlsError, match="is a table"):
        read_documents(directory)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,body\n1,x\n", r"no column text\nhint: .*column=.*id, body"),
        ("a.csv", "id,text\n1,yes, no\n", "line 2: the row has 3 cells"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: this is not JSON"),
        ("a.csv", "id,text\n1,yes, no\n2,so, so\n", "line 2: the row has 3 cells"),
        ("a.csv", "id,text,day\n1,a,mon\n2,b\n", "line 3: the row has 2 cells"),
        ("a.csv", "id,type,body\n1,text,a\n2,text,b\n", r"no column text\nhint: .*id, type, body"),
        ("a.csv", 'id,text\n1,a\n2,"rent\n3,tea\n4,tax"\n5,b\n', "line 3: a quoted cell"),
        ("a.csv", 'id,text\n1,"rent\n2,tea\n', "line 2: a quoted cell"),
        ("a.csv", 'kind,text\nup,a\ndown,"rent\nup,tax"\n', "line 3: a quoted cell"),
        ("a.csv", 'who,text\nann,"rent\nbob,tea is nice\ncy,he is 5"\ndee,ok\n', "line 2: a quoted cell"),
        ("a.csv", 'who,text,year\nann,"rent,1999\ncy,said so",1980\ndee,ok,1970\n', "line 2: a quoted cell"),
        ("a.csv", 'text,stars\nok,1\n"rent,5\ntea,2\nsaid so",3\n', "line 3: a quoted cell"),
        ("a.csv", 'id,text\nc2,b\na9,"rent\nf3,tea\nb1,tax"\n', "line 3: a quoted cell"),
        ("a.parquet", "id,text\n", "as Parquet"),
        ("a.jsonl", '{"text": "a"}\n7\n', "line 2: expected an object"),
        ("a.jsonl", '{"text": ["a"]}\n', "holds a list"),
        ("a.txt", "a" * 2000, "line 1: the line is longer than 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_messages_name_the_cause(file, monkeypatch, name, content, message):
    monkeypatch.setattr(reading, "MAX_LINE_LENGTH", 1000)
    with pytest.raises(InputFileError, match=message):
        read_documents(file(name, content))


CELL_TEXTS = st.text("a1 ,;|\t\r\n\"'=-@#é", max_size=6)


@given(
    rows=st.lists(st.tuples(CELL_TEXTS, CELL_TEXTS), max_size=4),
    format=st.sampled_from(["csv", "tsv", "json"]),
)
@example(rows=[("", "\t")] * 3, format="tsv")
def test_any_cell_reads_back_as_itself(tmp_path_factory, rows, format):
    stream = io.StringIO()
    write_table(
        Table.from_rows(["a", "b", "text"], [(*row, "t") for row in [("", ""), *rows]]), stream, format
    )
    path = tmp_path_factory.getbasetemp() / f"cells.{format}"
    path.write_bytes(stream.getvalue().encode())
    assert [row for row, _ in read_documents(path)[1]] == [("", ""), *rows]
