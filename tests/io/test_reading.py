import io
import os
import sys
import threading
from compression import bz2, gzip, lzma, zstd
from pathlib import Path

import pytest

from qlsets import QlsError, QlsWarning, Session
from qlsets.core.errors import InputFileError
from qlsets.documents.sources import DocumentSource
from qlsets.io.paths import find_files
from qlsets.io.reading import open_text
from qlsets.lexicons.word_lists import read_words

WORDS = [f"w{index}" for index in range(5000)]


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_standard_input_can_be_read_twice(monkeypatch, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress("\n".join(WORDS).encode()))))
    assert read_words(Path(name)) == read_words(Path(name)) == WORDS


def compress_with_long_window(data):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    return compressor.compress(data) + compressor.flush()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", zstd.compress),
        ("zst", compress_with_long_window),
        ("zst", lambda data: b"\x50\x2a\x4d\x18" + bytes(4) + zstd.compress(data)),
    ],
    ids=["gzip", "bzip2", "xz", "zstd", "zstd --long", "pzstd"],
)
def test_a_compressed_file_is_read_unless_it_is_damaged(file, suffix, compress):
    # `word` is a header only if the extension before `suffix` is recognized.
    data = compress("\n".join(["word", *WORDS]).encode())
    assert read_words(file(f"a.csv.{suffix}", data)) == WORDS
    for damaged_data in (data[:-20], data[:14] + b"\xff" * len(data)):
        with pytest.raises(InputFileError, match="cannot read"):
            read_words(file(f"a.csv.{suffix}", damaged_data))


def test_padding_is_dropped_although_quoted_cells_have_none(file):
    path = file("a.csv", 'id, label, text\n1, a,"Rent is due"\n2, b, A goal\n')
    table = Session().eval("table(path)", path=str(path))
    assert list(table.rows()) == [("1", "a", "Rent is due"), ("2", "b", "A goal")]


def test_a_piped_table_is_detected_by_its_header(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=['id,text\n1,"a, b"\n2,c\n']).start()
    assert [text for batch in DocumentSource(pipe).iter_batches() for text in batch.texts] == ["a, b", "c"]


@pytest.mark.parametrize("text", ["word " * 100, "a/b " * 2000, "two\nlines", "a\0b"], ids=range(4))
def test_a_text_is_rejected_as_a_path(text):
    with pytest.raises(QlsError, match="this is a text"):
        find_files(Path(text))
    with pytest.raises(QlsError, match="this is a text"), open_text(Path(text)):
        pass


@pytest.fixture
def directory(tmp_path):
    for name in ("docs/own/a.txt", "docs/own.txt", "other/b.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "docs"


@pytest.mark.parametrize("pattern", ["", "**/*.txt"])
def test_symlinked_directories_are_read_once(directory, pattern):
    (directory / "linked").symlink_to("../other")
    (directory / "again").symlink_to("own")
    (directory / "own/loop").symlink_to("..")
    (directory / "own/twice").symlink_to("..")
    names = [file.relative_to(directory).as_posix() for file in find_files(directory / pattern)]
    assert names == ["linked/b.txt", "own/a.txt", "own.txt"]


def test_a_broken_link_is_reported(directory):
    (directory / "gone").symlink_to("nowhere")
    with pytest.warns(QlsWarning, match="gone: it is a broken link"):
        assert len(find_files(directory)) == 2


@pytest.mark.parametrize("pattern", ["", "**/*.txt", "*/*.txt"])
def test_an_unreadable_directory_is_an_error(directory, monkeypatch, pattern):
    # Tests may run as root, which ignores permissions.
    def fail_scandir(path, real_scandir=os.scandir):
        if Path(path).name == "own":
            raise PermissionError(13, "Permission denied", path)
        return real_scandir(path)

    monkeypatch.setattr(os, "scandir", fail_scandir)
    with pytest.raises(InputFileError, match=r"cannot read .*own.*Permission denied"):
        find_files(directory / pattern)
