"""Delimited files and workbooks: large, uneven, or with cells that hold no plain value."""

import csv
import gzip
import io
import random
import zipfile

import pytest
import xlsxwriter

from qlsets import QlsError, QlsWarning, Table
from qlsets.io import regular_rows

CELLS = ["a", "", " b ", "é", "1,5", 'say "no"', "x\ty", "'=1", "it's", "\ufeffz", "x;y"]


@pytest.fixture
def small_blocks(monkeypatch):
    """Make polars, which is imported, parse a file of a few thousand rows in several blocks."""
    pytest.importorskip("polars")
    monkeypatch.setattr(regular_rows, "_BLOCK_SIZE", 4096)


@pytest.mark.parametrize("seed", range(12))
def test_a_large_file_equals_the_rows_that_were_written(session, tmp_path, small_blocks, seed):
    generator = random.Random(seed)
    cells = CELLS if seed % 2 else CELLS[:4]
    rows = [[f"r{index}", *generator.choices(cells, k=2)] for index in range(2000)]
    if seed % 3 == 0:
        rows[generator.randrange(500, 2000)][1] = "two\nlines"
    written_rows = [["id", "a", "b"], *rows]
    if seed % 4 == 0:
        written_rows.insert(generator.randrange(500, 2000), generator.choice([[], ["", " ", ""]]))
    stream = io.StringIO()
    options = {"delimiter": generator.choice(",;\t"), "lineterminator": generator.choice(["\n", "\r\n"])}
    csv.writer(stream, **options).writerows(
        [["A title"], [], *written_rows] if seed % 5 == 0 else written_rows
    )
    content = stream.getvalue().rstrip("\r\n").encode() + generator.choice([b"", b"\n", b"\n\n"])
    (path := tmp_path / "a.csv").write_bytes(gzip.compress(content) if seed == 7 else content)
    expected = [tuple(cell.replace("'=", "=") for cell in row) for row in rows]
    assert list(session.eval("table(path)", path=path).rows()) == expected


@pytest.mark.parametrize("filler", ["1,a,b", '1,"a,b",'])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,a", "has 2 cells"),
        ("1,a,b,c", "has 4 cells"),
        ("1,a\n1,a,b,c", "has 2 cells"),
        ("1,a\rb,c", "has 2 cells"),
        ('1,"a"b,c', "not terminated"),
    ],
)
def test_a_malformed_row_of_a_large_file_is_located(session, file, small_blocks, filler, line, message):
    path = file("a.csv", "id,a,b\n" + f"{filler}\n" * 1500 + f"{line}\n" + f"{filler}\n" * 500)
    with pytest.raises(QlsError, match=f"line 1502: .*{message}"):
        session.eval("table(path)", path=path)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("tags\nred;blue\nold;new\n", [("tags",), ("red;blue",), ("old;new",)]),
        ("Results\nid;text\n1;a\n", [("id", "text"), ("1", "a")]),
        (
            "n,text,,\n1,a,b,c\n2,d,e,f\n",
            [("n", "text", "", "_2"), ("1", "a", "b", "c"), ("2", "d", "e", "f")],
        ),
        ("Source,WB,\ncountry,2019,2020\nChad,1,2\n", None),
    ],
)
def test_the_header_is_not_taken_for_a_title(session, file, content, expected):
    if expected is None:
        with pytest.raises(QlsError, match="may be a title"):
            session.eval("table(path)", path=file("a.csv", content))
    else:
        table = session.eval("table(path)", path=file("a.csv", content))
        assert [table.columns, *table.rows()] == expected


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx"])
def test_one_column_keeps_its_empty_cells(session, tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    session.eval(f'save T to "{path}"', T=Table.from_columns(x=[None, 0.5, None, 1.5, None]))
    assert session.eval("table(path).x + 0", path=path) == [None, 0.5, None, 1.5, None]


def test_rows_may_be_uneven_after_the_requested_column(session, file):
    path = file(
        "a.csv", 'Title,Abstract,Funding,EID\n"A","red","x",1\n"B","red cat","x","y",2\n"C","a","x",3\n'
    )
    with pytest.warns(QlsWarning, match="1 uneven row, first on line 3"):
        table = session.eval('score(path, <red>, method=count, column="abstract")', path=path)
    assert (table["tokens"], table["EID"]) == ([1, 2, 1], ["1", "", "3"])
    unquoted_path = file("b.csv", "text,label\nred,a\nred, blue,b\ncat,c\n")
    with pytest.raises(QlsError, match="line 3: the row has 3 cells"):
        session.eval('score(path, <red>, method=count, column="text")', path=unquoted_path)


def test_merged_cells_errors_and_formulas_are_not_empty(session, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("B2:D2", "A title")
        sheet.write_row("B3", ["party", "x", "y"])
        sheet.merge_range("B4:B5", "Green")
        sheet.write("C4", 1)
        sheet.write_formula("C5", "=1/0", None, "#DIV/0!")
        sheet.write_formula("D4", "=C4*2", None, "")
        sheet.write_formula("D5", "=2", None, 2)
    with pytest.warns(QlsWarning, match="1 formula without a stored value"):
        table = session.eval("table(path)", path=path)
    assert list(table.rows()) == [("Green", 1, "=C4*2"), ("Green", "#DIV/0!", 2)]


def test_a_sheet_is_selected_by_name_or_number(session, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as workbook:
        for name in ("About", "Data"):
            workbook.add_worksheet(name).write_column("A1", ["x", name])
    for sheet in ('"data"', "Data", "2"):
        assert session.eval(f"table(path, sheet={sheet}).x", path=path) == ["Data"]
    with pytest.raises(QlsError, match="no sheet 3\nhint: its sheets are About"):
        session.eval("table(path, sheet=3)", path=path)


@pytest.mark.parametrize("seed", range(6))
def test_a_large_file_may_have_multiline_cells_and_blank_rows_throughout(session, file, small_blocks, seed):
    generator = random.Random(seed)
    cells = [
        "a",
        "",
        "two\nlines",
        "a\r\n\r\nb\n",
        '"\n"',
        "a, b, c\nd, e, f" if seed % 2 else "\n",
        *CELLS[:6],
    ]
    rows = [(f"r{index}", *generator.choices(cells, k=2)) for index in range(2000)]
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=",;"[seed // 4])
    for row in [("id", "a", "b"), *rows]:
        writer.writerows(
            [row, *generator.choices([[], [" "], ["", ""], ["", " ", ""]], k=generator.random() < 0.1)]
        )
    content = stream.getvalue()
    assert list(session.eval("table(path)", path=file("a.csv", content)).rows()) == rows
    with pytest.raises(QlsError, match=f"line {content.count('\n') + 1}: the row has 1 cell"):
        session.eval("table(path)", path=file("b.csv", content + "short\n"))


def test_line_numbers_count_blank_rows_and_multiline_cells(session, file, small_blocks):
    path = file("a.csv", "text,\n" + '"a\nb",\n\nc,\n' * 1000)
    lines = session.eval("score(path, <a>, method=count).line", path=path)
    assert lines == [start + offset for start in range(2, 4002, 4) for offset in (0, 3)]


def test_stray_quotes_that_merge_rows_of_a_large_file_are_located(session, file, small_blocks):
    rows = [f"{index},plain,a" for index in range(3000)]
    rows[1500:1502] = ['1500,"open,a', '1501,shut",a']
    with pytest.raises(QlsError, match=r"line 1502: .*encloses the rows below"):
        session.eval("table(path)", path=file("a.csv", "\n".join(["id,text,label", *rows])))


def test_merged_cells_of_an_ods_sheet_fill_their_rows(session, tmp_path):
    def format_cell(text, attributes=""):
        content = f"<text:p>{text}</text:p>"
        return f'<table:table-cell office:value-type="string" {attributes}>{content}</table:table-cell>'

    def format_sheet(name, rows):
        padding = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
        indent = '<table:table-cell table:number-columns-repeated="2"/>'
        markup = "".join(f"<table:table-row>{indent}{''.join(row)}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{padding}{markup}</table:table>'

    header, empty = [format_cell("party"), format_cell("x")], ["<table:table-cell/>", format_cell("c")]
    plain = [format_cell("Red"), format_cell("a")]
    merged = [
        [format_cell("Green", 'table:number-rows-spanned="2"'), format_cell("a")],
        ["<table:covered-table-cell/>", format_cell("b")],
    ]
    sheets = format_sheet("One", [header, *merged, empty]) + format_sheet("Two", [header, plain, empty])
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f"<office:body><office:spreadsheet>{sheets}</office:spreadsheet></office:body>"
        archive.writestr(
            "content.xml", f"<office:document-content {namespaces}>{body}</office:document-content>"
        )
    assert session.eval("table(path, sheet=1).party", path=path) == ["Green", "Green", ""]
    assert session.eval("table(path, sheet=2).party", path=path) == ["Red", ""]
