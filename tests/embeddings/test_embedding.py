import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qlsets import Embedding, QlsError, Session
from qlsets.core.errors import UnknownWordError
from qlsets.text.normalization import fold_case, normalize_nfkc


def build_vocabulary(words):
    return Embedding(words, np.ones((len(words), 1))).words


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b", "a"], np.eye(3)), "more than once: a"),
        ((["a", "b", "c"], [[0, 0], [1, np.nan], [1e300, 1]]), "zero or non-finite vector: a, b, c"),
        ((["a", "b"], np.eye(3)), r"shape \(3, 3\) does not fit 2 words"),
        ((["a", "b"], [1, 2]), "does not fit"),
        (([], np.zeros((0, 2))), "at least one word"),
        ((["a", "b"], [[1], [2, 3]]), "all of one length"),
        ((["a"], [[1j]]), "real numbers"),
        ((["a", 3], np.eye(2)), "3 is not a word"),
        ((["a", ""], np.eye(2)), "is not a word"),
        ((["a\0b"], [[1]]), "is not a word"),
        (("ab", np.eye(2)), "not str"),
        (({"a", "b"}, np.eye(2)), "not set"),
        ((["a", "b"], np.eye(2), [1]), "counts must be 2 non-negative integers"),
        ((["a", "b"], np.eye(2), [1, -1]), "counts must be"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(QlsError, match=message):
        Embedding(*arguments)


def test_arrays_are_private_and_read_only():
    matrix, counts = np.eye(2, dtype=np.float32), np.array([1, 2])
    model = Embedding(["a", "b"], matrix, counts)
    matrix[0, 0] = counts[0] = 9
    assert (model["a"].tolist(), model.counts.tolist()) == ([1, 0], [1, 2])
    assert not any(array.flags.writeable for array in (model.matrix, model.norms, model.counts, model["a"]))


def test_rows_and_words_give_vectors_and_unknown_ones_nan():
    model = Embedding(["cat", "dog"], [[1, 2], [3, 4]])
    expected = [[3, 4], [np.nan, np.nan], [3, 4]]
    words = ["dog", "qqqzz", "DOG"]
    for keys in (model.words.find_all(words), words, np.array(words), [1, -1, 1], ["dog", None, "dog"]):
        np.testing.assert_array_equal(model.vectors(keys), expected)
    assert model.vectors(0).tolist() == model.vectors("cat").tolist() == [1, 2]
    assert model[["dog", "cat", "dog"]].tolist() == [[3, 4], [1, 2], [3, 4]]
    assert model[[]].shape == model.vectors([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("get_vectors", "message"),
    [
        (lambda model: model[["cat", "cot", "dig"]], r"unknown words: cot \(near: cat\), dig \(near: dog\)"),
        (lambda model: model[0], "indexed by a word or a list of words"),
        (lambda model: model.vectors([2]), "has no row 2"),
        (lambda model: model.vectors(-2), "has no row -2"),
        (lambda model: model.vectors(["cat", 1]), "either words or row indices"),
        (lambda model: model.vectors([0.5]), "either words or row indices"),
    ],
)
def test_bad_indices(get_vectors, message):
    with pytest.raises(QlsError, match=message):
        get_vectors(Embedding(["cat", "dog"], np.eye(2)))


def test_a_lowercase_match_precedes_a_case_folded_match():
    assert build_vocabulary(["masse", "maße"]).find_all(["Maße", "MASSE"]).tolist() == [1, 0]


def test_a_large_batch_finds_what_single_lookups_do():
    words = ["plumless", "buckeroo", "The", "the", "Paris", "new_york", "maße", "straße", "ｆull", "last"]
    queries = [
        *words,
        "THE",
        "paris",
        "PLUMLESS",
        "new york",
        "strasse",
        "full",
        "",
        "a\0b",
        "\ud800",
        "LAST",
    ]
    queries += [f"w{number}" for number in range(300)]
    for vocabulary in (
        build_vocabulary(words),
        build_vocabulary(words).take_first(9),
        build_vocabulary(words[:1]),
    ):
        assert vocabulary.find_all(queries).tolist() == [vocabulary.find_all([word])[0] for word in queries]
    assert build_vocabulary(words).find_all(["é"] * 300).tolist() == [-1] * 300


@pytest.mark.parametrize("entry", ["house_NOUN", "house|NOUN", "house-n", "/c/en/house"])
def test_tagged_forms_are_suggested(entry):
    model = Embedding(["mouse", "lighthouse_NOUN", "house_boat", entry], np.eye(4))
    with pytest.raises(UnknownWordError) as exception_info:
        model["House"]
    assert exception_info.value.message == f"unknown word: House (near: {entry})"
    assert exception_info.value.words == ("House",)


def test_a_wildcard_expands_to_its_most_frequent_words():
    words = ["dog", "f*", *(f"cat{number}" for number in range(12))]
    session = Session(model=Embedding(words, np.eye(14, 60), range(14)))
    assert session.eval('dim(<"cat*", cat11>)') == 10
    assert session.eval('member(cat2, span(<"cat*">))') == 1
    assert session.eval('member(cat1, span(<"cat*">))') == 0
    assert session.eval('dim(<"f*">)') == 1
    with pytest.raises(QlsError, match=r"unknown word: zeb\*"):
        session.eval('dim(<"zeb*", dog>)')


SPELLINGS = st.text("aAeé\u0301ßSsＡ", min_size=1, max_size=3)


@given(st.lists(SPELLINGS, min_size=1, unique=True), SPELLINGS)
def test_lookup_is_exact_then_normalised_then_caseless_and_earliest(words, query):
    forms = (str, lambda word: normalize_nfkc(word), lambda word: normalize_nfkc(word).lower(), fold_case)
    matches = [row for form in forms for row, word in enumerate(words) if form(word) == form(query)]
    vocabulary = build_vocabulary(words)
    assert vocabulary.find_row(query) == next(iter(matches), None)
    assert (query in vocabulary) == (query in words)
    assert (
        vocabulary.find_by_prefix(query, 3)
        == [word for word in words if fold_case(word).startswith(fold_case(query))][:3]
    )


def test_hash_collisions_are_resolved():
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    assert build_vocabulary(["plumless", "buckeroo"]).find_all(["buckeroo", "PLUMLESS"]).tolist() == [
        1,
        0,
    ]
    assert build_vocabulary(["plumless"]).find_row("buckeroo") is None


def test_phrases():
    words = build_vocabulary(["new-york", "New_York", "ice cream", "ice_cream"])
    assert words.find_all(["new york", "NEW YORK", "ice cream", "old york"]).tolist() == [0, 1, 2, -1]


def test_a_large_vocabulary_is_a_sequence():
    words = [f"W{row}" for row in range(70_000)]
    vocabulary = build_vocabulary(words)
    assert (list(vocabulary), vocabulary[-1], vocabulary[5:1:-2]) == (words, "W69999", ["W5", "W3"])
    assert (vocabulary.find_row("w69998"), vocabulary.find_by_prefix("w6999", 2)) == (
        69_998,
        ["W6999", "W69990"],
    )


@pytest.mark.parametrize(
    ("query", "expected"),
    [("teh", "the"), ("bananna", "banana"), ("pariss", "Paris"), ("elefant", "elephant")],
)
def test_spelling_suggestions(query, expected):
    model = Embedding(["the", "banana", "Paris", "elephant"], np.eye(4))
    with pytest.raises(UnknownWordError, match=rf"\(near: {expected}\)"):
        model[query]


def test_completion_puts_frequent_words_first():
    assert Embedding(["cab", "dog", "Cat", "car"], np.eye(4), [1, 9, 5, 3]).complete("ca", 2) == [
        "Cat",
        "car",
    ]


def test_the_matrix_of_an_int8_model_holds_its_vectors():
    model = Session().model
    assert (model.stored.dtype, model.matrix.dtype) == (np.int8, np.float32)
    np.testing.assert_array_equal(model.matrix[model.words.find_row("king")], model["king"])
