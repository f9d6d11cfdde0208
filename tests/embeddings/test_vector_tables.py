"""Vectors as pandas, R, GloVe and the TensorBoard projector write them."""

import numpy as np
import pandas as pd
import pytest

from qlsets import Embedding, QlsError, load

WORDS = ["oak", "new york", 'say "hi"', "a,b;c", "1990", "web 2.0", "50%25", "é"]
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 3)).astype(np.float32)
FRAME = pd.DataFrame(VECTORS, WORDS)


def assert_model_equals(model, words=WORDS, vectors=VECTORS):
    assert list(model.words) == words
    np.testing.assert_array_equal(model.matrix, vectors)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": "\t"},
        {"sep": " "},
        {"sep": ";", "decimal": ","},
        {"quoting": 1},
        {"lineterminator": "\r\n"},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "serialize_frame",
    [
        lambda **options: FRAME.to_csv(**options),
        lambda **options: FRAME.rename_axis("word").to_csv(**options),
        lambda **options: FRAME.add_prefix("dim").rename_axis("Wort").to_csv(**options),
        lambda **options: FRAME.reset_index(names="word").to_csv(**options),
    ],
    ids=["unnamed", "named index", "named columns", "numbered rows"],
)
def test_pandas(write_file, serialize_frame, options):
    assert_model_equals(load(write_file(serialize_frame(**options))))


@pytest.mark.parametrize(
    "content",
    [
        '"V1" "V2"\n"oak" 0.5 1e-04\n"a \\"b\\"" -1 2\n',
        '"oak" 0.5 1e-04\n"a \\"b\\"" -1 2\n',
        '"","V1","V2"\n"oak",0.5,1e-04\n"a ""b""",-1,2\n',
        '"";"V1";"V2"\n"oak";0,5;1e-04\n"a ""b""";-1;2\n',
        '"word" "X1" "X2"\n"1" "oak" 0.5 1e-04\n"2" "a \\"b\\"" -1 2\n',
        'V1\tV2\noak\t0.5\t1e-04\na "b"\t-1\t2\n',
    ],
)
def test_r(write_file, content):
    assert_model_equals(load(write_file(content)), ["oak", 'a "b"'], np.float32([[0.5, 1e-4], [-1, 2]]))


def test_ambiguous_rows_are_read_as_words(write_file):
    assert list(load(write_file("cat 0 1 2\ndog 0.5 0.1 0.2\n"))) == ["cat", "dog"]
    assert list(load(write_file("7 0.1 0.2\n12 0.5 0.1\n"))) == ["7", "12"]
    assert list(load(write_file('"a" 0.1 0.2\n" 0.5 0.1\n'))) == ['"a"', '"']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("word,count,d1,d2\na,500,0.2,0.3\nb,20,0.1,0.5\n", "the column count of"),
        ("a\t0.1,0.2,0.3\nb\t0.3,0.1,0.4\n", "none after its words"),
        ("word,d1,d2\na,0.1,0.2\nb,0.1,0.3\ncafé,0.2,\nc,0.3,0.3\n", "line 4: the row of 'café'"),
    ],
)
def test_invalid_tables_are_rejected(write_file, content, message):
    with pytest.raises(QlsError, match=message):
        load(write_file(content))


def test_a_backslash_before_a_doubled_quotation_mark(write_file):
    assert list(load(write_file(pd.DataFrame([[0.5, 1], [2, 0.5]], ['a\\"', "b"]).to_csv()))) == ['a\\"', "b"]


def test_gloves_header_does_not_count_its_last_row(write_file):
    assert list(load(write_file("1 2\na 0.1 0.2\n<unk> 0.3 0.1\n"))) == ["a", "<unk>"]


@pytest.mark.parametrize("vectors", [VECTORS, np.ones_like(VECTORS)])
def test_the_projectors_pair_round_trip(tmp_path, vectors):
    Embedding(WORDS, vectors).save(tmp_path / "m.tsv")
    assert (tmp_path / "m_metadata.tsv").read_text("utf-8").splitlines() == WORDS
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "m.tsv", np.float32, delimiter="\t"), vectors)
    assert_model_equals(load(tmp_path / "m.tsv"), vectors=vectors)


def test_neither_projector_file_is_written_if_one_exists(write_file, tmp_path):
    write_file("original", "m_metadata.tsv")
    with pytest.raises(QlsError, match=r"m_metadata\.tsv exists"):
        Embedding(WORDS, VECTORS).save(tmp_path / "m.tsv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["original"]


@pytest.mark.parametrize(
    ("vectors", "metadata"),
    [("vecs", "meta"), ("tensors", "metadata"), ("vectors", "metadata"), ("a_tensor", "a_metadata")],
)
def test_the_projectors_pair_as_others_write_it(write_file, cache_directory, vectors, metadata):
    path = write_file("0.5\t1\n0.25\t2\n", f"{vectors}.tsv")
    write_file("oak\r\nelm\r\n", f"{metadata}.tsv")
    assert load(path)["elm"].tolist() == [0.25, 2]
    write_file("count\tword\n3\tash\n2\tyew\n", f"{metadata}.tsv")
    assert list(load(path)) == ["ash", "yew"]
    write_file("word\nash\nyew\n", f"{metadata}.tsv")
    with pytest.raises(QlsError, match=r"has 2 vectors, but .* has 3 words"):
        load(path)
