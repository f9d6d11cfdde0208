"""An invalid model file raises an error that names the file, the position and the cause."""

import gzip
import os
import pickle
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest

from qlsets import Embedding, QlsError, load
from qlsets.core.errors import InputFileError

ROW = b"cat " + np.array([0.1, 0.2, 0.3], np.float32).tobytes()
ROWS = "a 0.1 0.2 0.3\nb 0.4 0.5 0.6\n"
CASES = [
    (ROWS + "c 0.1 0.2", "line 3: the row of 'c' has 2 numbers, not 3"),
    ("2 3\n\nc 0.1 0.2\nd 0.1 0.2\n", "line 3: the row of 'c' has 2 numbers, not 3"),
    (ROWS + "1990 0.1 0.2\n", "line 3: the row of '1990' has 2 numbers, not 3"),
    (ROWS + "c 0.1 0.2 0.3 0.4\n", "line 3: the row of 'c' has 4 numbers, not 3"),
    (ROWS + "c 1 2 3 4\n", "line 3: the row of 'c' has 4 numbers, not 3"),
    (ROWS + "c 0.1 0.x 0.3\n", "line 3: .* '0.x' is not a number"),
    ("1 2\na 0,1 0,2\n", "line 2: .* write decimals with a point"),
    ("w,x,y\na,0.1,0.2\nb,about 0.1,0.3\nc,1,2\n", "begins 'b about' has more than a word and 2 numbers"),
    ("0.1,0.2,0.3,a\n", "the word comes first"),
    ("0.1\t0.2\t0.3\n0.4\t0.5\t0.6\n", "have no words"),
    ("0,1\n0.1,0.2\n0.3,0.4\n", "no words, only numbers"),
    ("word,x,y\na,0.1,0.2\nb,0.1,0.3\nc,0.1,\n", "line 4: the row of 'c' has 1 number, not 2"),
    ((b"9 3\n" + (ROW + b"\n") * 9).replace(b"\n", b"\r\n"), "each LF in it has become CR LF"),
    (b"9 3\n" + (ROW + b"\n") * 4 + ROW[:-1] + b"\n" + (ROW + b"\n") * 4, "row 5 does not end in a newline"),
    ("3 3\n" + ROWS, "the header says 3 words, but the file holds 2"),
    ("1 3\n" + ROWS, "the header says 1 word, but the file holds 2"),
    (b"3 3\n" + ROW * 2, "the header says 3 words, but the file holds 2"),
    (b"1 3\n" + ROW * 2, "the header says 1 word, but the file holds 2"),
    (b"2 3\n" + (ROW * 2)[:-1], "byte 20: the file ends inside row 2"),
    (b"999999999999 3\n" + ROW * 70_000, "declares 999,999,999,999 words .* at most 93,334"),
    (b"2 999999999999\n" + ROW, "1 to 65,536 dimensions"),
    (b"2 3\n" + b"\1" * 100_000, "byte 3: row 1 does not begin with a word"),
    (ROWS + "x" * 5_000_000, "line 3: the line is longer than 4 MB"),
    (gzip.compress(ROWS.encode())[:-9], "truncated"),
    (b"PK\x03\x04 and no more", "cannot read the archive"),
    ("0 3\n", "holds no words"),
    ("a 0 0\n", "every vector is zero or not finite"),
    (ROWS.encode("utf-16"), 'encoding="utf-16"'),
    ("\n<!DOCTYPE html>\n<html>", "an HTML page"),
    ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "a Git LFS pointer"),
    ("", "is empty"),
    (" \n", "is empty"),
    ("the cat sat on the mat\nborn in 1990\n", "is text, not a model(.|\n)*train"),
    ("the 500\nof 300\n", "is text, not a model"),
    (bytes(range(256)), "not a model in a format"),
]


@pytest.mark.parametrize(("content", "message"), CASES, ids=[message for _, message in CASES])
def test_bad_files(write_file, content, message):
    path = write_file(content)
    with pytest.raises(InputFileError, match=message) as exception_info:
        load(path)
    assert str(path) in exception_info.value.message


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        (".", {}, "is a directory(.|\n)*model"),
        ("absent", {}, "no such file"),
        ("x" * 5000, {}, "name is needed"),
        (None, {}, "from a path"),
        ("model", {"limit": 0}, "at least 1"),
        ("model", {"limit": 1.5}, "must be an integer"),
        ("model", {"encoding": "rot13"}, "unknown encoding"),
        ("model", {"member": "a"}, "not a zip archive"),
    ],
    ids=range(8),
)
def test_bad_arguments(write_file, monkeypatch, path, options, message):
    monkeypatch.chdir(write_file(ROWS).parent)
    with pytest.raises(QlsError, match=message):
        load(path, **options)


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_is_never_run(write_file, tmp_path, protocol):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    with pytest.raises(QlsError, match="Python pickle"):
        load(write_file(pickle.dumps({"vectors": Payload()}, protocol)))
    assert not (tmp_path / "executed").exists()


def test_the_suggested_pickle_conversion_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keyed_vectors = pytest.importorskip("gensim").models.KeyedVectors(2)
    keyed_vectors.add_vectors(["a", "b"], [[1, 2], [3, 4]])
    keyed_vectors.save("it's.kv")
    with pytest.raises(QlsError) as exception_info:
        load("it's.kv")
    exec(exception_info.value.hint.partition("Python: ")[2], {})
    assert load("model.bin")["b"].tolist() == [3, 4]


def corrupt_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        offset = rng.randrange(len(data) + 1)
        replacements = [
            b"",
            b" ",
            b"\n",
            b"\r",
            b"\0",
            b"\xff",
            b"-",
            b"e",
            b"9" * 12,
            b"nan",
            rng.randbytes(3),
        ]
        data[offset : offset + rng.choice([0, 1, 1, 3, 1000])] = rng.choice(replacements)
    return data


@pytest.mark.parametrize("name", ["m.txt", "m.bin", "m.qlm", "m.txt.gz", "m.bin.xz", "m.bin.bz2"])
def test_corrupt_files_give_a_valid_model_or_a_qls_error(tmp_path, write_file, name):
    """QLSETS_FUZZ sets how many files are tried."""
    Embedding(["a", "Bé", "7"], np.random.default_rng(0).normal(size=(3, 4))).save(tmp_path / name)
    valid_data, rng = (tmp_path / name).read_bytes(), random.Random(name)
    for _ in range(int(os.environ.get("QLSETS_FUZZ", 150))):
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                model = load(write_file(corrupt_bytes(valid_data, rng)))
        except QlsError:
            continue
        assert np.isfinite(model.matrix).all()
        assert model.words.find_all(model.words).tolist() == list(range(len(model)))


MEMORY_LIMIT_SCRIPT = """
import resource, sys, qlsets, qlsets.embeddings.formats.conversion
with open("/proc/self/statm") as status:
    cap = int(status.read().split()[0]) * resource.getpagesize() + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        print(qlsets.load(path))
    except qlsets.QlsError as error:
        print(error.message)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set through /proc")
def test_limits_hold_under_a_memory_limit(write_file):
    long_line = gzip.compress(b"7 " * 2**20) * 500
    ones = np.ones(65_536, np.float32).tobytes()
    wide_rows = b"".join(
        gzip.compress(b"w%d " % row) + compressed_row
        for compressed_row in [gzip.compress(ones)]
        for row in range(2000)
    )
    paths = [
        write_file(b"3000000000 65536\n" + ROW, "header"),
        write_file(gzip.compress(ROWS.encode()) + long_line, "line"),
        write_file(gzip.compress(b"2000 65536\n") + wide_rows, "wide"),
    ]
    environment = os.environ | {"MALLOC_ARENA_MAX": "1"}
    lines = subprocess.check_output(
        [sys.executable, "-P", "-c", MEMORY_LIMIT_SCRIPT, *paths], env=environment, text=True
    )
    header_error, line_error, memory_error = lines.splitlines()
    assert "ends inside row 1" in header_error
    assert "longer than 4 MB" in line_error
    assert "not enough memory" in memory_error
