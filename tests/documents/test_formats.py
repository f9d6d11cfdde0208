"""Document formats, archives, directories and nested columns, through score, table and train."""

import datetime
import gzip
import io
import json
import os
import struct
import sys
import tarfile
import threading
import zipfile
from compression import zstd
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
import xlsxwriter

import qlsets
from qlsets import QlsError, QlsWarning
from qlsets.core.errors import InputFileError

EXPECTED_WORDS = ["the", "rent", "is", "due", "café"]
ODT_TYPE = "application/vnd.oasis.opendocument.text"
WORD_NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_tar(members, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def build_docx(body):
    return build_zip(
        {
            "[Content_Types].xml": "<Types/>",
            "word/document.xml": f"<w:document {WORD_NAMESPACE}><w:body>{body}</w:body></w:document>",
        }
    )


def build_pdf(*pages):
    """Each page is a list of lines, or None for an image."""
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for lines in pages:
        stream = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        if lines is not None:
            stream = "BT /F 12 Tf 14 TL 72 720 Td " + "".join(f"({line}) Tj T* " for line in lines) + "ET"
        resources = "/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R{resources}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    page_references = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects[1] = f"<</Type/Pages/Kids[{page_references}]/Count {len(pages)}>>"
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode("cp1252")


def declare_zip_size(content, size):
    """Overwrite the unpacked size of the last member in the central directory."""
    offset = content.rindex(b"PK\x01\x02") + 24
    return content[:offset] + struct.pack("<I", size) + content[offset + 4 :]


DOCUMENTS = {
    "a.docx": build_docx(
        "<w:p><w:r><w:t>the re</w:t></w:r><w:r><w:rPr><w:b/></w:rPr><w:t>nt</w:t><w:br/><w:t>is</w:t></w:r>"
        "<w:del><w:r><w:delText>not</w:delText></w:r></w:del></w:p>"
        "<w:tbl><w:tr><w:tc><w:p><w:r><w:t>due</w:t></w:r></w:p></w:tc>"
        "<w:tc><w:p><w:ins><w:r><w:t>café</w:t></w:r></w:ins></w:p></w:tc></w:tr></w:tbl>"
    ),
    "a.odt": build_zip(
        {
            "mimetype": ODT_TYPE,
            "content.xml": '<o:document xmlns:o="office" xmlns:t="text"><t:tracked-changes><t:p>not</t:p>'
            "</t:tracked-changes><t:h>the</t:h><t:p>re<t:span>nt</t:span><t:note><t:note-citation>1"
            "</t:note-citation><t:note-body><t:p>café</t:p></t:note-body></t:note><t:s/>is<o:annotation>"
            "<t:p>check</t:p></o:annotation><t:line-break/>due</t:p></o:document>",
        }
    ),
    "a.pdf": build_pdf(["the re-", "nt is"], ["due café"]),
    "a.rtf": rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\f0 the {\b re}nt\par is {\field{\*\fldinst{HYPERLINK "
    rb""""https://example.org/bank"}}{\fldrslt{due}}} caf\'e9}""",
    "a.html": '<html><head><meta charset="windows-1252"><style>p{}</style><script>var x</script></head>'
    "<!-- loan --><noscript>enable</noscript><ol><li>the<li><b>re</b>nt</ol>"
    "<table><tr><td><p>is<p>due<td>café</table>".encode("cp1252"),
    "a.srt": "\ufeff1\r\n00:00:01,000 --> 00:00:02,000\r\n<i>the rent</i>\r\nis\r\n\r\n"
    "2\r\n00:00:02,000 --> 00:00:03,000\r\ndue café\r\n".encode(),
    "a.vtt": b"WEBVTT\n\nNOTE draft\n\nintro\n00:01.000 --> 00:02.000 align:start\n<v Ann>the rent is\n\n"
    b"cue-2\n00:02.000 --> 00:03.000\ndue caf&#233;\n",
    "automatic.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nthe<00:00:01.500><c> rent</c>\n\n"
    "00:02.000 --> 00:03.000\nthe rent\nis due café\n".encode(),
}


def read_rows(session, source, options=""):
    table = session.eval(f'score("{source}", Cash, method=count, text=true{options})')
    return table.select_columns([name for name in table.columns if name not in ("Cash", "tokens", "known")])


def read_texts(session, source, options=""):
    return read_rows(session, source, options)["text"]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document_is_its_text_without_markup(session, file, name):
    file(f"docs/{name}", DOCUMENTS[name])
    file("unnamed", DOCUMENTS[name])
    file(f"{name}.gz", gzip.compress(DOCUMENTS[name]))
    file("docs.zip", build_zip({name: DOCUMENTS[name]}))
    for source in ("docs", f"docs/{name}", "unnamed", f"{name}.gz", "docs.zip"):
        assert [text.split() for text in read_texts(session, source)] == [EXPECTED_WORDS], source


def test_train_learns_only_the_text_of_each_format(session, file):
    file("corpus/export.txt", "label\ttext\nmoney\tthe rent is due\nsport\tthe café is due\n")
    file("corpus/plain.txt", "the re-\nnt is due")
    file("corpus/documents.tgz", build_tar(DOCUMENTS))
    model = qlsets.train("corpus", dim=8, min_count=1, sample=0, threads=1)
    assert set(model.words) == set(EXPECTED_WORDS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the eco-\r\n  nomy and ECO- \nNOMY", "the economy and ECONOMY"),
        ("eco\xad\nnomy", "economy"),
        ("well-\nknown and well-known", "well-known and well-known"),
        ("Anglo-\nSaxon, anti-\nEU, US-\nled", "Anglo-Saxon, anti-EU, US-led"),
        ("1914-\n1918 a -\nb c--\nd end-\n\nnext", "1914-\n1918 a -\nb c--\nd end-\n\nnext"),
    ],
)
def test_hyphenated_words_are_joined(session, file, text, expected):
    file("docs/a.txt", text)
    assert read_texts(session, "docs") == [expected]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", '<?xml version="1.0"?>\n<a>rent</a>', "is XML.*\nhint: export"),
        ("tweets.js", "window.YTD.tweets.part0 = []", "Twitter archive.*\nhint: .*tweet.full_text"),
        ("a.doc", b"\xd0\xcf\x11\xe0" + bytes(60), "Word 97-2003.*\nhint: .*docx"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + bytes(60), "password-protected"),
        ("a.docx", DOCUMENTS["a.docx"][:100], "cannot read a.docx as a Word document"),
        ("slides", build_zip({"[Content_Types].xml": "", "ppt/a.xml": ""}), "is a presentation"),
        ("a.epub", build_zip({"mimetype": "application/epub+zip"}), "EPUB.*\nhint: .*pandoc"),
        ("a.xls", "<html><table><tr><td>text</table>", "workbook's extension"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", r"binary data \(image/png\)"),
        ("a.pdf", build_pdf(None), "a PDF with no text\nhint: .*OCR"),
        ("a.pdf", "%PDF-1.4 truncated", "cannot read a.pdf as a PDF"),
        ("a.zip", build_zip({"a.txt": "rent"})[:-30], "as a zip archive"),
        (
            "a.zip",
            build_zip({"b.zip": build_zip({"a.txt": "rent"})}),
            "b.zip is a zip archive.*\nhint: extract",
        ),
        ("a.tar.gz", build_tar({"a.txt": "rent " * 9000})[:-60], "truncated"),
        ("a.sav", "$FL2@ truncated", "as SPSS data"),
        ("a.arrow", "text\n", "as Arrow"),
        ("a.zip", declare_zip_size(build_zip({"a.txt": ""}), 3 << 30), "limit of 2,048 MiB"),
        ("a.docx", declare_zip_size(DOCUMENTS["a.docx"], 65 << 20), "limit of 64 MiB"),
        (
            "a.xlsx",
            declare_zip_size(build_zip({"[Content_Types].xml": "", "xl/a.xml": ""}), 3 << 30),
            "limit of",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
@pytest.mark.parametrize("options", ["", ', encoding="latin-1"'])
def test_a_refusal_names_the_format(session, file, name, content, message, options):
    file(name, content)
    with pytest.raises(InputFileError, match=message) as error:
        read_texts(session, name, options)
    assert "encoding" not in str(error.value)


def test_an_oversized_tar_is_refused_from_its_header(session, file):
    member = tarfile.TarInfo("a.txt")
    member.size = 3 << 30
    file("a.tar.gz", gzip.compress(member.tobuf() + bytes(1 << 17)))
    with pytest.raises(InputFileError, match="limit of 2,048 MiB"):
        read_texts(session, "a.tar.gz")


def test_scanned_pages_are_reported(session, file):
    file("a.pdf", build_pdf(["rent"], None, []))
    with pytest.warns(QlsWarning, match="only images on page 2;"):
        assert read_texts(session, "a.pdf")[0].split() == ["rent"]


def test_a_missing_library_names_the_extra(session, file, monkeypatch):
    file("docs/a.pdf", DOCUMENTS["a.pdf"])
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(QlsError, match=r"\[documents\]"):
        read_texts(session, "docs")


@pytest.mark.parametrize("build_archive", [build_zip, build_tar, lambda members: build_tar(members, "w")])
def test_an_archive_is_a_directory(session, file, build_archive):
    members = {"b.txt": "two", "./a/é.txt": "one", ".hidden": "x", "__MACOSX/a": "x", "a/Thumbs.db": b"\xff"}
    file("docs/archive", build_archive(members))
    for source, prefix in (("docs/archive", ""), ("docs", "archive/")):
        with pytest.warns(QlsWarning, match="skipped 1 system file in docs.archive: a/Thumbs.db"):
            rows = list(read_rows(session, source).rows())
        assert rows == [(f"{prefix}a/é.txt", "one"), (f"{prefix}b.txt", "two")]


def test_tables_in_an_archive_are_concatenated(session, file):
    file("a.zip", build_zip({"a.csv": "text\nrent\n", "b.jsonl": '{"text": "tax"}'}))
    assert list(session.eval('table("a.zip")').rows()) == [("a.csv", "rent"), ("b.jsonl", "tax")]
    assert read_texts(session, "a.zip", ', column="text"') == ["rent", "tax"]


def test_system_files_are_skipped_and_counted(session, file):
    for name in ("a.txt", "Thumbs.db", "~$a.docx", "desktop.ini", "state/checkpoint.npz"):
        file(f"docs/{name}", "rent")
    with pytest.warns(QlsWarning, match="skipped 4 system files in docs: Thumbs.db, desktop.ini"):
        assert read_rows(session, "docs")["file"] == ["a.txt"]


@pytest.mark.parametrize("query", ['score("docs", Cash)', 'train "docs" with min_count=1'])
def test_an_error_lists_every_unreadable_file(session, file, query):
    for name, content in {"a.txt": b"caf\xe9", "b.txt": "ok", "c.xml": "<a/>", "d.txt": b"\xe9t\xe9"}.items():
        file(f"docs/{name}", content)
    with pytest.raises(InputFileError, match=r"3 files of docs: .*a.txt is not UTF-8.*c.xml is XML.*d.txt"):
        session.eval(query)


def test_zstd_with_the_long_window_of_reddit_dumps(session, file):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    content = compressor.compress(b'{"body": "rent"}\n{"body": "tax"}\n') + compressor.flush()
    with pytest.raises(zstd.ZstdError, match="too much memory"):
        zstd.decompress(content)
    file("RC_2020-01.zst", content)
    assert read_texts(session, "RC_2020-01.zst", ', column="body"') == ["rent", "tax"]


@pytest.mark.parametrize(
    ("name", "write_frame"),
    [
        ("a.sav", pyreadstat.write_sav),
        ("a.dta", pyreadstat.write_dta),
        ("a.arrow", pl.DataFrame.write_ipc),
        ("stream.arrow", pl.DataFrame.write_ipc_stream),
        ("a.parquet", pl.DataFrame.write_parquet),
    ],
)
def test_binary_tables_keep_their_types(session, name, write_frame):
    days = [datetime.date(2024, 1, 2), datetime.date(2024, 3, 4)]
    write_frame(pl.DataFrame({"id": [1, 2], "x": [0.5, None], "day": days, "text": ["café", "tax"]}), name)
    table = session.eval(f'table("{name}")')
    assert repr((table["id"], table["x"])) == "([1, 2], [0.5, None])"
    assert list(map(str, table["day"])) == ["2024-01-02", "2024-03-04"]
    assert read_texts(session, name) == ["café", "tax"]
    Path("a.zip").write_bytes(build_zip({name: Path(name).read_bytes()}))
    assert read_texts(session, "a.zip", ', column="text"') == ["café", "tax"]


def test_partition_keys_are_columns(session, file, tmp_path):
    frame = pl.DataFrame(
        {"text": ["a", "b", "c"], "year": [2023, 2024, 2024], "city": ["New York", None, "x/y"]}
    )
    for year, city, text in (
        (2023, "New%20York", "a"),
        (2024, "__HIVE_DEFAULT_PARTITION__", "b"),
        (2024, "x%2Fy", "c"),
    ):
        pl.DataFrame({"text": [text]}).write_parquet(
            tmp_path / f"posts/year={year}/city={city}/0.parquet", mkdir=True
        )
    file("posts/_SUCCESS", "")
    with pytest.warns(QlsWarning, match="_SUCCESS"):
        assert session.eval('table("posts")').to_polars().equals(frame)
        assert read_texts(session, "posts") == ["a", "b", "c"]
    assert read_rows(session, "posts/*3/**/*.parquet").to_polars()["year"].to_list() == [2023]


def test_a_column_path_leads_through_objects_and_lists(session, file):
    pages = [
        {"n": 1, "data": [{"id": 7, "post": {"text": "a"}}, {"id": 8}], "includes": {"users": []}},
        {"n": 2, "data": []},
        {"n": 3, "data": [{"id": 9, "post": {"text": "b"}}]},
    ]
    file("a.jsonl", "\n".join(map(json.dumps, pages)))
    table = read_rows(session, "a.jsonl", ', column="data.post.text"')
    assert table.columns == ("n", "data.id", "text")
    assert list(table.rows()) == [(1, 7, "a"), (1, 8, ""), (3, 9, "b")]
    with pytest.raises(InputFileError, match=r"no column text\nhint: .*data.post.text") as error:
        read_texts(session, "a.jsonl")
    assert "header" not in str(error.value)


def test_a_column_path_leads_into_a_parquet_struct(session):
    pl.DataFrame({"record": [{"text": "a"}, None], "a.b": ["x", "y"]}).write_parquet("a.parquet")
    assert read_texts(session, "a.parquet", ', column="record.text"') == ["a", ""]
    assert read_texts(session, "a.parquet", ', column="a.b"') == ["x", "y"]
    posts = [{"record": {"text": "cash1"}}]
    assert session.eval('search(posts, Cash, column="record.text")', posts=posts)["text"] == ["cash1"]


def test_a_truncated_tweet_is_read_in_full(session, file):
    file("a.jsonl", '{"text": "on …", "extended_tweet": {"full_text": "on rent"}}\n{"text": "short"}')
    assert read_texts(session, "a.jsonl") == ["on rent", "short"]


def test_a_piped_table_is_not_prose(session, tmp_path):
    def read_pipe(name, content):
        os.mkfifo(tmp_path / name)
        threading.Thread(target=(tmp_path / name).write_text, args=[content], daemon=True).start()
        return read_texts(session, name)

    assert read_pipe("one", 'text\n"a, b"\n"c\nd"\n') == ["a, b", "c\nd"]
    with pytest.raises(InputFileError, match=r"no column text\nhint: .*id, body, label"):
        read_pipe("two", "id,body,label\n1,rent,money\n2,goal,sport\n")
    assert read_pipe("three", "Well, no\nYes, sir\n") == ["Well, no", "Yes, sir"]


def test_sheet_selects_a_sheet_of_a_workbook(session, file, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        for name, text in ("Old", "old rent"), ("New", "new tax"):
            workbook.add_worksheet(name).write_column("A1", ["text", text])
    assert read_texts(session, "a.xlsx", ', sheet="New"') == ["new tax"]
    assert session.eval('table("*.xlsx", sheet=2)')["text"] == ["new tax"]
    assert session.eval('split("a.xlsx", by=sentence, sheet=2)')["text"] == ["new tax"]
    model = qlsets.train("a.xlsx", sheet=2, dim=8, min_count=1, sample=0, threads=1)
    assert set(model.words) == {"new", "tax"}
    file("a.csv", "text\nrent\n")
    with pytest.raises(InputFileError, match="not a workbook"):
        read_texts(session, "a.csv", ", sheet=2")
