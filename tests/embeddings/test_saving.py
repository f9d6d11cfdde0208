"""A saved model reads back unchanged, and a failed save loses no data."""

import errno
import os
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from qlsets import Embedding, QlsError, QlsWarning, load

MODEL = Embedding(["cat", "Café", "東京"], [[1, 2], [-0.5, 0.1], [3, -4]], [7, 9, 2], {"source": "a test"})
NUMBERS = st.floats(-1e6, 1e6, width=32).map(lambda value: value or 1.0)
LETTERS = st.characters(codec="utf-8", exclude_characters="\0 \t\n\r\x0b\x0c")
WORD2VEC_NAMES = ["m.txt", "m.bin", "m.vec.gz", "m.bin.bz2", "m.txt.xz"]


@st.composite
def draw_model(draw):
    words = draw(st.lists(st.text(LETTERS, min_size=1), min_size=1, max_size=4, unique=True))
    matrix = draw(arrays(np.float32, (len(words), draw(st.integers(1, 4))), elements=NUMBERS))
    matrix[np.abs(matrix).max(axis=1) < 1e-9] = 1
    return words, matrix


@settings(max_examples=25)
@pytest.mark.parametrize("name", ["m.qlm", *WORD2VEC_NAMES])
@given(contents=draw_model())
def test_a_saved_model_reads_back_the_same(tmp_path_factory, name, contents):
    words, matrix = contents
    Embedding(words, matrix).save(path := tmp_path_factory.getbasetemp() / name, existing="replace")
    model = load(path)
    assert (list(model.words), model.matrix.tobytes()) == (words, matrix.tobytes())


@settings(max_examples=25)
@pytest.mark.parametrize("name", WORD2VEC_NAMES)
@given(contents=draw_model())
def test_gensim_reads_back_the_same(tmp_path_factory, name, contents):
    gensim = pytest.importorskip("gensim")
    words, matrix = contents
    Embedding(words, matrix).save(path := tmp_path_factory.getbasetemp() / name, existing="replace")
    keyed_vectors = gensim.models.KeyedVectors.load_word2vec_format(path, binary=".bin" in name)
    assert (keyed_vectors.index_to_key, keyed_vectors.vectors.tobytes()) == (words, matrix.tobytes())


@pytest.mark.parametrize("name", ["m.txt", "m.bin"])
@pytest.mark.parametrize("word", ["new york", "a\nb", "a\t"])
def test_a_word_that_cannot_round_trip_is_named(tmp_path, name, word):
    model = Embedding([word], [[1, 2]])
    with pytest.raises(QlsError, match="contains whitespace") as exception_info:
        model.save(tmp_path / name)
    assert repr(word) in exception_info.value.message
    assert not list(tmp_path.iterdir())
    model.save(tmp_path / "m.qlm")
    assert list(load(tmp_path / "m.qlm").words) == [word]


def test_qlm_keeps_everything(tmp_path):
    MODEL.save(tmp_path / "m.qlm")
    model = load(tmp_path / "m.qlm")
    assert (model.counts.tolist(), model.origin) == ([7, 9, 2], {"source": "a test"})
    assert (model.angle, model.digest) == (MODEL.angle, MODEL.digest)
    np.testing.assert_array_equal(model.norms, MODEL.norms)


def test_a_limited_qlm_omits_the_other_words(tmp_path):
    MODEL.save(tmp_path / "m.qlm")
    load(tmp_path / "m.qlm", limit=2).save(tmp_path / "head.qlm")
    for model in (load(tmp_path / "m.qlm", limit=2), load(tmp_path / "head.qlm")):
        assert ("café" in model, "東京" in model, model.counts.tolist()) == (True, False, [7, 9])
        assert model.digest == Embedding(MODEL.words[:2], MODEL.matrix[:2]).digest


def test_int8(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(20, 100)).astype(np.float32)
    Embedding(map(str, range(20)), matrix).save(tmp_path / "small.qlm", dtype="int8")
    int8_model = load(tmp_path / "small.qlm")
    vectors = int8_model.vectors(slice(None))
    assert (int8_model.stored.dtype, vectors.dtype, int8_model["3"].dtype) == (
        np.int8,
        np.float32,
        np.float32,
    )
    assert np.all(np.abs(vectors - matrix) <= int8_model.scales[:, None] * 0.501)
    np.testing.assert_allclose(int8_model.norms, np.linalg.norm(vectors, axis=1), rtol=1e-6)
    int8_model.save(tmp_path / "same.qlm")
    assert (tmp_path / "same.qlm").read_bytes() == (tmp_path / "small.qlm").read_bytes()
    int8_model.save(tmp_path / "wide.qlm", dtype="float32")
    np.testing.assert_array_equal(load(tmp_path / "wide.qlm").matrix, vectors)


@pytest.mark.parametrize(("name", "tolerance"), [("version-1.qlm", 0), ("version-1-int8.qlm", 0.01)])
def test_version_1_still_opens(name, tolerance):
    """Never regenerate these files: they represent the models that users have saved."""
    model = load(Path(__file__).parent / name)
    assert (list(model.words), model.counts.tolist()) == (["cat", "Café", "東京"], [7, 9, 2])
    assert (model.origin, round(model.angle)) == ({"source": "a test"}, 89)
    np.testing.assert_allclose(model["CAFE\u0301"], np.float32([-0.5, 0.1]), atol=tolerance, rtol=0)


def test_any_corrupt_qlm_byte_is_detected_or_harmless(tmp_path, write_file):
    def get_contents(model):
        arrays = (model.matrix, model.norms, model.counts, model.words.find_all(MODEL.words))
        return (
            list(model.words),
            model.origin,
            model.angle,
            model.digest,
            [array.tolist() for array in arrays],
        )

    MODEL.save(tmp_path / "m.qlm")
    data = (tmp_path / "m.qlm").read_bytes()
    for offset in range(4, len(data), 3):
        with pytest.raises(QlsError, match="is damaged"):
            load(write_file(data[:offset], f"cut{offset}"))
        with suppress(QlsError):
            corrupt_data = data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]
            assert get_contents(load(write_file(corrupt_data, f"changed{offset}"))) == get_contents(MODEL)


def test_extreme_values_are_not_parsed_as_a_phrase(tmp_path):
    matrix = np.frombuffer(b"abc " + np.float32([1, 2]).tobytes(), np.float32)[None].repeat(2, axis=0)
    Embedding(["a", "b"], matrix).save(tmp_path / "m.bin")
    np.testing.assert_array_equal(load(tmp_path / "m.bin").matrix, matrix)


def test_a_newer_qlm(tmp_path, write_file):
    MODEL.save(tmp_path / "m.qlm")
    data = bytearray((tmp_path / "m.qlm").read_bytes())
    struct.pack_into("<I", data, 8, 3)
    with pytest.raises(QlsError, match=r"newer qlsets: it has format version 3"):
        load(write_file(data))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.kv", {}, "end it in .qlm"),
        ("m.qlm.gz", {}, "end it in .qlm"),
        ("m.txt", {"dtype": "int8"}, "only a .qlm"),
        ("m.qlm", {"dtype": "int4"}, "float32 or int8"),
        ("m.qlm", {"existing": "yes"}, "error, keep or replace"),
        ("absent/m.qlm", {}, "there is no directory"),
    ],
)
def test_bad_saves(tmp_path, name, options, message):
    with pytest.raises(QlsError, match=message):
        MODEL.save(tmp_path / name, **options)


def test_an_existing_file_is_not_overwritten(write_file):
    path = write_file("original", "m.txt")
    with pytest.raises(QlsError, match="exists already"):
        MODEL.save(path)
    with pytest.warns(QlsWarning, match="skipped"):
        MODEL.save(path, existing="keep")
    assert path.read_text() == "original"


def test_saving_over_a_mapped_model(tmp_path):
    MODEL.save(path := tmp_path / "m.qlm")
    mapped_model = load(path)
    mapped_model.take_first(1).save(path, existing="replace")
    assert (mapped_model["東京"].tolist(), len(load(path))) == ([3, -4], 1)


def test_a_full_disk_leaves_the_old_file(write_file, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write_file("old", "m.qlm")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(QlsError, match="No space left"):
        MODEL.save(path, existing="replace")
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


KILL_SCRIPT = """
import os, sys, qlsets, qlsets.core.progress
with qlsets.core.progress.route_progress(lambda progress: os.kill(os.getpid(), 9)):
    qlsets.Embedding(["a"], [[1, 2]]).save(sys.argv[1], existing="replace")
"""


def test_a_killed_process_leaves_the_old_file(write_file):
    path = write_file("old", "m.txt")
    assert abs(subprocess.call([sys.executable, "-P", "-c", KILL_SCRIPT, path])) == 9
    assert path.read_text() == "old"


def test_to_gensim_without_gensim_names_the_alternative():
    code = (
        "import sys; sys.modules['gensim'] = None; import qlsets; qlsets.Embedding(['a'], [[1]]).to_gensim()"
    )
    result = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert "QlsError: to_gensim needs gensim" in result.stderr
    assert 'model.save("model.bin")' in result.stderr


def test_to_gensim_and_back():
    pytest.importorskip("gensim")
    keyed_vectors = MODEL.to_gensim()
    assert (keyed_vectors.most_similar("Café")[0][0], keyed_vectors.get_vecattr("Café", "count")) == (
        "cat",
        9,
    )
    model = Embedding.from_gensim(keyed_vectors)
    keyed_vectors.vectors[:] = 0
    assert (model.digest, model.counts.tolist(), MODEL["cat"].tolist()) == (MODEL.digest, [7, 9, 2], [1, 2])


def test_from_gensim_takes_real_counts_only(tmp_path):
    gensim = pytest.importorskip("gensim")
    trained_model = gensim.models.Word2Vec([["a", "b", "a", "a"]], vector_size=2, min_count=1, workers=1)
    assert Embedding.from_gensim(trained_model).counts.tolist() == [3, 1]
    MODEL.save(tmp_path / "m.txt")
    keyed_vectors = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "m.txt")
    assert Embedding.from_gensim(keyed_vectors).counts is None


def test_from_gensim_drops_invalid_rows():
    keyed_vectors = pytest.importorskip("gensim").models.KeyedVectors(2)
    keyed_vectors.add_vectors(["<pad>", 7], [[0, 0], [1, 2]])
    with pytest.warns(QlsWarning, match="1 word with a zero"):
        assert list(Embedding.from_gensim(keyed_vectors).words) == ["7"]


def test_from_gensim_refuses_other_types():
    with pytest.raises(QlsError, match="not dict"):
        Embedding.from_gensim({})
