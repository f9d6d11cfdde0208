"""Every model has word frequencies, regardless of its word order."""

import random

import numpy as np
import pytest
import wordfreq

from qlsets import Embedding, Session

ORDERS = {
    "alphabetical": sorted,
    "backwards": lambda words: sorted(words, reverse=True),
    "by length": lambda words: sorted(words, key=len),
    "shuffled": lambda words: random.Random(0).sample(words, len(words)),
}


def build_frequencies(words, counts=None):
    return Embedding(words, np.ones((len(words), 1)), counts).frequency


@pytest.mark.parametrize("order", ORDERS)
def test_an_unordered_model_uses_wordfreq(order):
    words = ORDERS[order]([*wordfreq.top_n_list("en", 3000), *map(str, range(10, 300)), "THE"])
    frequency = build_frequencies(words)
    assert words[frequency.order[0]] == "the"
    assert frequency.probabilities[words.index("the")] == pytest.approx(0.05, abs=0.01)
    assert frequency.ranks[words.index("THE")] > 20
    assert frequency.weights[words.index("of")] < 0.05 < 0.8 < frequency.weights[words.index("river")]


def test_the_language_is_detected():
    words = sorted(wordfreq.top_n_list("de", 300))
    assert words[build_frequencies(words).order[0]] == "die"


def test_counts_or_else_word_order_give_frequencies():
    words = wordfreq.top_n_list("en", 3000)[1:]
    probabilities = build_frequencies(words).probabilities
    assert probabilities[0] / probabilities[1] == pytest.approx(4.7 / 3.7)
    frequency = build_frequencies(words, np.arange(1, len(words) + 1))
    assert frequency.order[0] == len(words) - 1
    assert frequency.weights[[5, -1]] == pytest.approx([1e-3 / (1e-3 + frequency.probabilities[5]), 1])


def test_similarity_is_nearly_invariant_to_word_order():
    model = Session().model
    words = sorted(model)
    query = 'similarity("the cat is on the mat", "the bank is in the city")'
    actual = Session(model=Embedding(words, model[words])).eval(query)
    assert actual == pytest.approx(Session().eval(query), abs=0.05)


@pytest.mark.parametrize(
    ("language", "word", "listed_characters", "other_characters"),
    [
        ("zh", "我们", "们这个说没为会国时对来后", "們這個說沒為會國時對來後"),
        ("sh", "je", "abvgdđežzijklmnoprstćufhcčš", "абвгдђежзијклмнопрстћуфхцчш"),
        ("ro", "și", "șț", "şţ"),
        ("en", "it's", "'", "’"),
    ],
)
def test_both_spellings_of_a_language_have_its_frequencies(
    language, word, listed_characters, other_characters
):
    conversion = str.maketrans(listed_characters, other_characters)
    words = sorted({entry.translate(conversion) for entry in wordfreq.top_n_list(language, 3000)})
    probability = build_frequencies(words).probabilities[words.index(word.translate(conversion))]
    assert probability == wordfreq.get_frequency_dict(language)[word]
