import io
import os
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from qlsets import QlsError, Session, Table
from qlsets.lexicons.word_lists import read_words
from qlsets.tables.export import save_table, write_table

CONVERTIBLE_WORDS = (
    "1e5 1.10 1,000 50% true FALSE 007 9/11 $5 (5) +5 -1.50 .5 5. 9am 1.2.2020 jan-5 10:30 1990 -5"
)
WORDS = [
    *CONVERTIBLE_WORDS.split(),
    "1 1/2",
    "12345678901234567",
    "=1+1",
    "'true",
    "' 1e5",
    "'007",
    "#N/A",
    "a # b",
]
WORDS += ["café", "1e", "5th", "```"]


def save_to_path(table, path):
    with path.open("wb") as file:
        save_table(table, file, path.suffix)
    return path


@pytest.mark.parametrize("extension", ["csv", "tsv", "txt", "json", "xlsx", "parquet"])
def test_words_read_back(tmp_path, extension):
    assert read_words(save_to_path(Table.from_columns(word=WORDS), tmp_path / f"a.{extension}")) == WORDS


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_words_round_trip_through_libreoffice(tmp_path):
    table = Table.from_columns(word=WORDS, n=range(len(WORDS)))
    paths = [save_to_path(table, tmp_path / name) for name in ("a.csv", "b.xlsx")]
    command = ["soffice", f"-env:UserInstallation={tmp_path.as_uri()}/profile", "--headless"]
    # The filters select commas, quotes and UTF-8. The import filter also detects dates and special numbers.
    convert_options = [
        "--convert-to",
        "csv:Text - txt - csv (StarCalc):44,34,76",
        "--outdir",
        tmp_path / "out",
    ]
    for path, options in zip(paths, (["--infilter=CSV:44,34,76,1,,1033,false,true"], []), strict=True):
        subprocess.run([*command, *options, *convert_options, path], check=True, capture_output=True)
    assert read_words(tmp_path / "out/a.csv") == WORDS
    assert (tmp_path / "out/b.csv").read_text().replace('"', "").splitlines()[1:] == [
        f"{word},{index}" for word, index in table.rows()
    ]


def test_a_list_saved_by_version_0_1_reads_back(file):
    path = file("a.csv", "\ufeffword\n1e5\n'1e5\n'true\n'9/11\n''007\n'=sum\n\"1,000\"\n'#\n")
    assert read_words(path) == ["1e5", "'1e5", "'true", "9/11", "'007", "=sum", "1,000", "#"]


def test_piped_csv_escapes_only_formulas():
    stream = io.StringIO()
    write_table(Table.from_columns(word=["007", "9/11", "-5", "=sum", "@a"]), stream, "csv")
    assert stream.getvalue().split() == ["word", "007", "9/11", "-5", "'=sum", "'@a"]


@pytest.mark.parametrize("extension", ["xlsx", "parquet"])
def test_cells_keep_their_types(tmp_path, extension):
    texts = ["=1+1", "{=A1}", "http://a.org", "<r>x</r>", " a\r\n\x01_x000D_ "]
    table = Table.from_columns(id=["007"] * 5, text=texts, n=range(5), x=[0.5] * 5, ok=[True] * 5)
    path = save_to_path(table, tmp_path / f"a.{extension}")
    assert list(Session().eval("table(path)", path=str(path))) == list(table)


def test_an_empty_table_keeps_its_columns(tmp_path):
    path = save_to_path(Table.from_columns(word=[], cos=[]), tmp_path / "a.parquet")
    assert pq.read_table(path).column_names == ["word", "cos"]


@pytest.mark.parametrize("text", ["b" * 32_768, "🐈" * 16_384], ids=["ascii", "surrogate pairs"])
def test_a_text_too_long_for_a_workbook_is_rejected(tmp_path, text):
    with pytest.raises(QlsError, match=r"row 2 of text exceeds .* 32,767 UTF-16"):
        save_to_path(Table.from_columns(text=["a", text]), tmp_path / "a.xlsx")
    with pytest.raises(QlsError, match="the name of column 2 exceeds"):
        save_to_path(Table(["id", text], [[1], [2]]), tmp_path / "a.xlsx")


def test_a_text_at_the_workbook_cell_limit_reads_back(tmp_path):
    words = ["🐈" * 16_383 + "b"]
    assert read_words(save_to_path(Table.from_columns(word=words), tmp_path / "a.xlsx")) == words


FAILING_SAVE = """
import gc, resource, signal, sys, zipfile
from pathlib import Path
from qlsets import QlsError, Table
from qlsets.io.writing import write_atomically
from qlsets.tables.export import save_table

def send_signal(frame, event, _):
    if event == "call" and frame.f_code is zipfile.ZipFile.open.__code__:
        signal.raise_signal(getattr(signal, failure))

def save_with_failure():
    try:
        with write_atomically(path, "replace") as file:
            save_table(Table.from_columns(text=[f"answer {n * n}" for n in range(3000)]), file, path.suffix)
    except (QlsError, KeyboardInterrupt) as error:
        error.cycle = error  # the garbage collector then finalizes the frames' objects in any order
        print(str(error) or "interrupted")

path, failure = Path(sys.argv[1]), sys.argv[2]
if failure == "EFBIG":
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
else:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setprofile(send_signal)
save_with_failure()
gc.collect()
"""


@pytest.mark.parametrize(
    ("name", "failure", "expected_output"),
    [
        *(
            (name, "EFBIG", f"cannot write {name}: File too large")
            for name in ("a.xlsx", "a.csv", "a.parquet")
        ),
        ("a.xlsx", "SIGINT", "interrupted"),
        ("a.xlsx", "SIGTERM", ""),
    ],
)
def test_a_failed_save_leaves_no_traceback_or_temporary_file(tmp_path, name, failure, expected_output):
    (path := tmp_path / name).write_text("original")
    result = subprocess.run(
        [sys.executable, "-B", "-c", FAILING_SAVE, name, failure],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (result.stdout.strip(), result.stderr) == (expected_output, "")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "original"
