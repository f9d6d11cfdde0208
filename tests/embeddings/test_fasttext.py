"""fastText's `.bin`, against vectors that gensim computed and a direct implementation of the definition."""

import gzip
import json
import pickle
import struct
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qlsets import Embedding, QlsError, QlsWarning, Session, load

FIXTURE = Path(__file__).parent / "fixtures" / "fasttext.bin"
EXPECTED = json.loads(FIXTURE.with_name("expected.json").read_bytes())
MATRIX = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)


def assert_vectors_match(model, expected):
    np.testing.assert_allclose(model[list(expected)], list(expected.values()), atol=1e-6)


def serialize_model(words, min_n=2, max_n=4, matrix=MATRIX, has_magic=True):
    """The rows of `matrix` after those of `words` are the buckets."""
    magic, pruned_count, is_quantised = (
        (struct.pack("<2i", 793712314, 12), struct.pack("<q", -1), b"\0") if has_magic else (b"", b"", b"")
    )
    bucket_count = len(matrix) - len(words)
    header = struct.pack("<12id", matrix.shape[1], 5, 5, 1, 5, 1, 2, 2, bucket_count, min_n, max_n, 100, 1e-4)
    header += struct.pack("<3iq", len(words), len(words), 0, 100)
    entries = [word + struct.pack("<xqb", 5, 0) for word in words]
    matrices = [
        is_quantised + struct.pack("<2q", *rows.shape) + rows.tobytes() for rows in (matrix, matrix[:1])
    ]
    return b"".join([magic, header, pruned_count, *entries, *matrices])


def compute_ngram_rows(word, buckets, min_n=2, max_n=4):
    text = b"<" + word + b">"
    boundaries = [index for index, byte in enumerate(text) if byte & 0xC0 != 0x80] + [len(text)]
    rows = []
    for length in range(max(1, min_n), max_n + 1):
        for start, end in zip(boundaries, boundaries[length:], strict=False):
            if length > 1 or (start > 0 and end < len(text)):
                code = 2166136261
                for byte in struct.unpack(f"{end - start}b", text[start:end]):
                    code = (code ^ byte) * 16777619 & 0xFFFFFFFF
                rows.append(buckets[code % len(buckets)])
    return rows


def test_vocabulary_and_unseen_words_match_gensim(write_file, tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.write(FIXTURE, "model.bin")
    for path in (FIXTURE, write_file(gzip.compress(FIXTURE.read_bytes())), tmp_path / "model.zip"):
        model = load(path)
        assert (list(model.words), model.counts.tolist()) == (list(EXPECTED["vocabulary"]), [9, 3, 3])
        assert_vectors_match(model, EXPECTED["vocabulary"] | EXPECTED["unseen"])
    assert " " not in model
    a, b = np.array(EXPECTED["unseen"]["cats"]), np.array(EXPECTED["vocabulary"]["dog"])
    expected = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert Session(model=model).eval("cos(cats, dog)") == pytest.approx(expected, abs=1e-5)


def test_subwords_survive_caching_saving_and_limit(cache_directory, tmp_path):
    load(FIXTURE).save(tmp_path / "copy.qlm")
    for model in (load(FIXTURE), load(tmp_path / "copy.qlm"), load(FIXTURE, limit=1)):
        assert_vectors_match(model, EXPECTED["unseen"])
    assert_vectors_match(pickle.loads(pickle.dumps(load(FIXTURE).take_first(2))), EXPECTED["unseen"])


def test_overwriting_the_file_does_not_change_a_loaded_model(write_file):
    model = load(write_file(FIXTURE.read_bytes()))
    write_file(bytes(FIXTURE.stat().st_size))
    assert_vectors_match(model, EXPECTED["vocabulary"] | EXPECTED["unseen"])


@settings(max_examples=60)
@given(
    words=st.lists(st.text("ab<>é東🐈", min_size=1).map(str.encode), min_size=1, max_size=8, unique=True),
    min_n=st.integers(0, 5),
    max_n=st.integers(0, 7),
    has_magic=st.booleans(),
)
def test_a_vector_is_the_mean_of_its_row_and_its_ngrams(tmp_path_factory, words, min_n, max_n, has_magic):
    path = tmp_path_factory.getbasetemp() / "ngrams.bin"
    path.write_bytes(serialize_model(words, min_n, max_n, has_magic=has_magic))
    expected = [
        np.mean([row, *compute_ngram_rows(word, MATRIX[len(words) :], min_n, max_n)], axis=0)
        for word, row in zip(words, MATRIX, strict=False)
    ]
    np.testing.assert_allclose(load(path).matrix, expected, atol=1e-5)


def test_the_end_of_sentence_token_has_no_ngrams(write_file):
    np.testing.assert_array_equal(load(write_file(serialize_model([b"</s>"])))["</s>"], MATRIX[0])


def test_a_model_without_buckets_has_no_unseen_words(write_file):
    model = load(write_file(serialize_model([b"cat", b"dog"], matrix=MATRIX[:2])))
    np.testing.assert_array_equal(model.matrix, MATRIX[:2])
    assert "cats" not in model


def test_ngrams_are_hashed_in_the_encoding_of_the_file(write_file, tmp_path):
    word, unseen_word = "žluťoučký", "kůži"
    path = write_file(serialize_model([word.encode("cp852")]))
    expected = {
        word: np.mean([MATRIX[0], *compute_ngram_rows(word.encode("cp852"), MATRIX[1:])], axis=0),
        unseen_word: np.mean(compute_ngram_rows(unseen_word.encode("cp852"), MATRIX[1:]), axis=0),
    }
    load(path, encoding="cp852").save(tmp_path / "copy.qlm")
    assert_vectors_match(load(tmp_path / "copy.qlm"), expected)
    with pytest.warns(QlsWarning, match="escaped 1 word"):
        np.testing.assert_allclose(load(path).matrix[0], expected[word], atol=1e-6)


def test_a_truncated_model_is_refused(write_file):
    data = FIXTURE.read_bytes()
    for size in range(4, len(data), 7):
        with pytest.raises(QlsError, match="truncated or damaged"):
            load(write_file(data[:size]))


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [
        (4, 13, "format version 13"),
        (8, 0, "damaged in its settings"),
        (40, 2**31 - 1, "damaged in its vectors"),
        (48, 2**31 - 1, "maxn=2147483647"),
        (64, 2**31 - 1, "damaged in its vocabulary"),
        (72, 1, "supervised"),
    ],
)
def test_invalid_header_fields_are_named(write_file, offset, value, message):
    data = bytearray(FIXTURE.read_bytes())
    struct.pack_into("<i", data, offset, value)
    with pytest.raises(QlsError, match=message):
        load(write_file(data))


def test_any_corrupt_byte_gives_a_finite_model_or_a_qls_error(write_file):
    data = FIXTURE.read_bytes()
    for offset in range(len(data)):
        try:
            with warnings.catch_warnings(action="ignore", category=QlsWarning):
                model = load(write_file(data[:offset] + b"\xff" + data[offset + 1 :], f"corrupt{offset}"))
        except QlsError:
            continue
        assert np.isfinite(model.matrix).all()


def test_a_real_model_matches_the_vec_file_that_fasttext_wrote(public_data):
    model, expected = (
        load(public_data / "formats" / f"crime-and-punishment.{extension}") for extension in ("bin", "vec")
    )
    assert list(model.words) == list(expected.words)
    np.testing.assert_allclose(model.matrix, expected.matrix, atol=1e-5)


def test_a_real_model_matches_gensim(public_data):
    gensim = pytest.importorskip("gensim")
    path = public_data / "formats" / "lee_fasttext_new.bin"
    expected = gensim.models.fasttext.load_facebook_vectors(path)
    words = [word for word in expected.index_to_key if word != "</s>"] + list(EXPECTED["unseen"])
    np.testing.assert_allclose(load(path)[words], expected[words], atol=1e-5)


def test_from_gensim_copies_the_subwords():
    vectors = pytest.importorskip("gensim").models.fasttext.load_facebook_vectors(FIXTURE)
    model = Embedding.from_gensim(vectors)
    vectors.vectors_ngrams[:] = 0
    assert_vectors_match(model, EXPECTED["unseen"])
