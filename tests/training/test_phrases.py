from collections import Counter

import numpy as np
import pytest

import qlsets
from qlsets.training import corpus, key_counts
from qlsets.training.kernels.index import index_pairs
from qlsets.training.options import TrainOptions
from qlsets.training.word2vec import Word2Vec


@pytest.fixture(scope="module")
def lines():
    """Synthetic text with three fixed pairs: a name, two connector words, and one across a sentence end."""
    rng = np.random.default_rng(0)
    filler_words = [a + b + "x" for a in "bcdfghjklm" for b in "aeiou"]
    items = [*filler_words, "New York", "of the", "stop. Start"]
    return [" ".join(rng.choice(items, 12)) for _ in range(600)] + ["a new day, in York"] * 10


def count_words(lines, **options):
    with corpus.open_corpus(lines, TrainOptions(**options)) as encoded:
        tokens = encoded.read(0, encoded.size)[0]
        assert np.bincount(tokens[tokens != corpus.LINE_END]).tolist() == encoded.counts.tolist()
        return Counter(
            dict(zip(encoded.words, encoded.counts.tolist(), strict=True))
        ), encoded.compute_digest()


def test_a_name_is_joined_and_grammar_is_not(lines):
    plain_counts, phrase_counts = count_words(lines)[0], count_words(lines, phrases=True)[0]
    pair_count = sum(line.count("New York") for line in lines)
    assert phrase_counts - plain_counts == {"new_york": pair_count}
    assert plain_counts - phrase_counts == {"new": pair_count, "york": pair_count}


def test_the_result_does_not_depend_on_the_memory(lines, monkeypatch):
    expected = count_words(lines, phrases=True)
    monkeypatch.setattr(key_counts, "MEMORY_CELLS", 500)
    monkeypatch.setattr(corpus, "_BATCH_SIZE", 300)
    assert count_words(lines, phrases=True) == expected


@pytest.mark.parametrize("text", ["a b", "aa bb cc", "very very very very very very very"])
def test_tiny_corpora(text):
    assert sum(count_words([text], phrases=True, min_count=1)[0].values()) >= 2


def test_a_saved_model_tokenizes_its_phrases(lines, tmp_path):
    qlsets.train(lines, phrases=True, dim=8, epochs=1).save(tmp_path / "m.qlm")
    (tokens,) = qlsets.load(tmp_path / "m.qlm").encode(["In New York. New. York"])
    assert tokens.words == ["in", "new_york", "new", "york"]


def test_long_names_are_learnt_and_found_in_text():
    rng = np.random.default_rng(0)
    names = ["New York City", "Bank of England", "Battle of the Somme", "Rio de Janeiro", "Port of San Diego"]
    items = [a + b + "x" for a in "bcdfghjklm" for b in "aeiou"] + names + ["salt of. Earth"]
    model = qlsets.train([" ".join(rng.choice(items, 12)) for _ in range(600)], phrases=True, dim=4, epochs=1)
    expected = [name.lower().replace(" ", "_") for name in names]
    assert {word for word in model.words if "_" in word} == set(expected)
    assert model.encode([", ".join(names)])[0].words == expected


def test_wikipedia(public_data):
    words = count_words(public_data / "corpus" / "wikipedia.txt.gz", phrases=True)[0]
    assert {"new_york", "united_states", "carbon_dioxide", "new_york_city", "bank_of_england"} <= words.keys()
    assert not {"of_the", "it_is", "has_been", "such_as", "one_of_the_most"} & words.keys()


def test_a_cooccurring_word_is_never_a_negative_for_a_phrase(lines):
    """With a dimension per word and a tiny rate, an output is negative only after a negative example."""
    options = TrainOptions(phrases=True, sampler="strict", dim=64, window=1, cooccur=2, sample=0, lr=1e-9)
    with corpus.open_corpus(lines[:80], options) as encoded:
        tokens = encoded.read(0, encoded.size)[0].astype(int)
        trainer = Word2Vec(encoded, options)
        trainer.weights.inputs[:] = np.eye(*trainer.weights.inputs.shape)
        trainer.run(index_pairs(encoded, options))
    phrase = encoded.words.index("new_york")
    positions = np.flatnonzero(tokens == phrase)
    neighbours = [
        tokens[positions + step][tokens[positions + step // 2] != corpus.LINE_END] for step in (-2, 2)
    ]
    cooccurring_words = np.setdiff1d(np.concatenate(neighbours), [corpus.LINE_END])
    was_negative = trainer.weights.outputs[:, phrase] < -1e-12
    assert len(cooccurring_words) > 10
    assert was_negative.any()
    assert not was_negative[cooccurring_words].any()
