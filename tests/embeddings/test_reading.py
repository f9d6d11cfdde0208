"""Files in their common variants load without options."""

import bz2
import gzip
import io
import json
import lzma
import os
import threading
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qlsets import QlsError, QlsWarning, load
from qlsets.embeddings.formats.decimals import FIELD_WIDTH, parse_decimals

WORDS = ["cat", "dog", "東京"]
VECTORS = np.array([[0.5, -1.25, 3], [1e-05, 12.5, -0.1], [0.3, 0.7, -0.9]], np.float32)
BODY = "cat 0.5 -1.25 3\ndog 1e-05 12.5 -0.1\n東京 0.3 0.7 -0.9\n"
LARGE_VECTORS = np.random.default_rng(0).normal(size=(400, 64)).astype(np.float32)
LARGE_WORDS = [f"w{row}" for row in range(400)]
LARGE_LINES = [f"w{row}" + " %.9g" * 64 % tuple(LARGE_VECTORS[row].tolist()) + "\n" for row in range(400)]


def serialize_binary(words, vectors=VECTORS, end=b"\n"):
    rows = (
        word.encode() + b" " + vector.tobytes() + end for word, vector in zip(words, vectors, strict=True)
    )
    return b"%d %d\n" % vectors.shape + b"".join(rows)


def create_zip(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def assert_model_equals(model, words=WORDS, vectors=VECTORS):
    assert list(model.words) == words
    np.testing.assert_array_equal(model.matrix, vectors)


COMPRESSORS = [bytes, gzip.compress, bz2.compress, lzma.compress, lambda data: create_zip(only=data)]


@pytest.mark.parametrize("compress", COMPRESSORS)
@pytest.mark.parametrize(
    "content",
    [BODY.encode(), f"3 3\n{BODY}".encode(), serialize_binary(WORDS), serialize_binary(WORDS, end=b"")],
)
def test_each_format_with_each_compression(write_file, content, compress):
    assert_model_equals(load(write_file(compress(content), "misleading.bin.gz")))


@pytest.mark.parametrize("header", ["", "3 3\n"])
@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "  "),
        lambda text: text.replace("\n", " \n"),
        lambda text: " " + text.replace("\n", "\n "),
        lambda text: "\n" + text.replace("\n", "\n \r\n\n"),
        lambda text: text.rstrip(),
    ],
)
def test_whitespace_variants(write_file, header, transform):
    assert_model_equals(load(write_file(transform(header + BODY))))
    text = transform(header.replace("3 3", "400 64") + "".join(LARGE_LINES))
    assert_model_equals(load(write_file(text)), LARGE_WORDS, LARGE_VECTORS)


UNUSUAL_WORDS = [
    ". . .",
    "at name@domain.com",
    "route 66",
    "a\xa0b",
    "a\u2009b",
    "\xa0",
    "\u2028",
    "\x85",
    "\x1c",
    '"',
    "#",
]


@pytest.mark.parametrize("row", [0, 1])
@pytest.mark.parametrize(
    "word", [*UNUSUAL_WORDS, "nan", "null", "NA", "1990", "0.5", "<html>", "<!--", "it's"]
)
def test_unusual_words(write_file, word, row):
    words = [word if entry == WORDS[row] else entry for entry in WORDS]
    for header in ("", "3 3\n"):
        assert_model_equals(load(write_file(header + BODY.replace(WORDS[row], word))), words)
    assert_model_equals(load(write_file(serialize_binary(words))), words)
    lines = [line.replace("w300", word) for line in LARGE_LINES]
    words = [entry.replace("w300", word) for entry in LARGE_WORDS]
    assert_model_equals(load(write_file("".join(lines))), words, LARGE_VECTORS)


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_large_files_match_across_chunks(write_file, end):
    vectors = np.random.default_rng(0).normal(size=(9000, 64)).astype(np.float32)
    words = [f"new york {row}" if row % 4000 == 7 else f"w{row}" for row in range(len(vectors))]
    assert_model_equals(load(write_file(serialize_binary(words, vectors, end))), words, vectors)
    lines = (
        word + " %.9g" * 64 % tuple(vector) for word, vector in zip(words, vectors.tolist(), strict=True)
    )
    assert_model_equals(load(write_file((end or b"\r\n").decode().join(lines))), words, vectors)


DECIMALS = st.from_regex(r"-?[0-9](\.[0-9]{0,16})?", fullmatch=True)


@given(st.lists(DECIMALS | st.text("-+.e019x", min_size=1), min_size=1))
def test_decimals_are_exact_or_unparsed(fields):
    ends = np.cumsum([len(field) + 1 for field in fields]) - 1
    text = np.frombuffer(" ".join(fields).encode() + b"7" * (FIELD_WIDTH + 1), np.uint8)
    values, mask = parse_decimals(text, ends - [len(field) for field in fields], ends)
    for field, value, is_unparsed in zip(fields, values, mask, strict=True):
        assert is_unparsed or value.tobytes() == np.float32(float(field)).tobytes()


def test_common_decimals_take_the_fast_path():
    text = np.frombuffer(b"-0.0671959 3 1.12345678901234" + b" " * (FIELD_WIDTH + 1), np.uint8)
    assert not parse_decimals(text, np.array([0, 11, 13]), np.array([10, 12, 29]))[1].any()


@pytest.mark.parametrize("number_format", ["%r", "%.18e", "%+.4f", "%.0f"])
def test_a_large_file_parses_numbers_as_python_does(write_file, number_format):
    values = np.random.default_rng(0).normal(size=(2000, 64)) * 10
    rows = [[number_format % value for value in vector] for vector in values.tolist()]
    model = load(write_file("".join(f"w{row} {' '.join(fields)}\n" for row, fields in enumerate(rows))))
    assert model.matrix.tobytes() == np.float32([list(map(float, fields)) for fields in rows]).tobytes()


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        (" 1" * 63, "63 numbers"),
        (" 1" * 63 + " ", "63 numbers"),
        (" 1.5" * 65, "65 numbers"),
        (" x" * 64, "'x'"),
    ],
    ids=["short", "empty field", "long", "text"],
)
def test_an_invalid_row_in_a_large_file_is_located(write_file, numbers, message):
    with pytest.raises(QlsError, match=f"line 401: .*{message}"):
        load(write_file("".join(LARGE_LINES) + f"cat{numbers}\n"))


@pytest.mark.parametrize(
    ("extra_rows", "warning"),
    [
        ("cat 9 9 9\ncat 8 8 8\n", r"2 duplicate words and kept the first of each \(cat, cat\)"),
        (
            "a 0 0 0\nb nan 1 1\nc 1 -inf 1\nd 1e99 1 1\n",
            r"4 words with a zero or non-finite vector \(a, b, c, d\)",
        ),
        (" 0.1 0.2 0.3\n", "1 row with no word"),
    ],
)
def test_dropped_rows_cause_one_warning(write_file, extra_rows, warning):
    with pytest.warns(QlsWarning, match=warning) as warning_records:
        assert_model_equals(load(write_file(BODY + extra_rows)))
    assert len(warning_records) == 1


def test_undecodable_words_stay_distinct(write_file):
    path = write_file(b"caf\xe9 1 2\ncaf\xe8 3 4\ncaf\\xe9 5 6\na\0 7 8\n")
    with pytest.warns(QlsWarning, match="escaped 3 words"):
        model = load(path)
    assert list(model.words) == ["caf\\xe9\\", "caf\\xe8", "caf\\xe9", "a\\x00"]


@pytest.mark.parametrize("encoding", ["cp932", "utf-16", "utf-16-be", "utf-8-sig"])
def test_a_named_encoding(write_file, encoding):
    assert_model_equals(load(write_file(BODY.encode(encoding)), encoding=encoding))


def test_zip_members(write_file):
    path = write_file(create_zip(**{"a/50d.txt": BODY, "a/2d.txt": "x 1 2\n", "__MACOSX/a/._2d.txt": "junk"}))
    with pytest.raises(QlsError, match=r"several files: a/50d.txt, a/2d.txt\n.*member="):
        load(path)
    assert_model_equals(load(path, member="50d.txt"))
    with pytest.raises(QlsError, match=r"holds no file 5d\.txt"):
        load(path, member="5d.txt")


@pytest.mark.parametrize("content", [f"900 3\n{BODY}broken".encode(), serialize_binary(WORDS)[:-5]])
def test_limit_stops_before_the_rest(write_file, content):
    assert_model_equals(load(write_file(content), limit=2), WORDS[:2], VECTORS[:2])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[serialize_binary(WORDS)], daemon=True).start()
    assert_model_equals(load(pipe))


@pytest.mark.parametrize("name", ["word2vec.bin", "word2vec.txt"])
def test_files_written_by_gensim(name):
    directory = Path(__file__).parent / "fixtures"
    expected = json.loads((directory / "expected.json").read_bytes())["vocabulary"]
    assert_model_equals(load(directory / name), list(expected), np.float32(list(expected.values())))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt", {}),
        ("crime-and-punishment.vec", {}),
        ("euclidean_vectors.bin", {"binary": True}),
        ("high_precision.kv.bin", {"binary": True}),
        ("high_precision.kv.txt", {}),
        ("pang_lee_polarity_fasttext.vec.gz", {}),
        ("poincare_vectors.bin", {"binary": True}),
        ("test_glove.txt", {"no_header": True}),
        ("w2v_keyedvectors_load_test.modeldata", {}),
        ("word2vec_pre_kv_c", {}),
    ],
)
def test_real_files_read_as_in_gensim(public_data, name, options):
    gensim = pytest.importorskip("gensim")
    path = public_data / "formats" / name
    with warnings.catch_warnings(action="ignore"):
        model = load(path)
        expected = gensim.models.KeyedVectors.load_word2vec_format(
            path, unicode_errors="backslashreplace", **options
        )
    assert_model_equals(model, expected.index_to_key, expected.vectors)
