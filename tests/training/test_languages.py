"""Case, links, and vectors for unseen words."""

import numpy as np
import pytest

import qlsets

SMALL_OPTIONS = {"dim": 8, "min_count": 1, "sample": 0, "epochs": 1}
GERMAN_LINES = ["Der Weg ist lang.", "Sie geht weg von hier."] * 5


def test_lowercase_false_keeps_a_noun_apart_from_its_homograph(tmp_path):
    assert "Weg" not in qlsets.train(GERMAN_LINES, **SMALL_OPTIONS).words
    qlsets.train(GERMAN_LINES, lowercase=False, **SMALL_OPTIONS).save(tmp_path / "m.qlm")
    session = qlsets.Session(tmp_path / "m.qlm")
    assert session.eval("cos(Weg, weg)") < 0.999
    assert session.model.encode(["Der Weg, weg"])[0].words == ["Der", "Weg", "weg"]


def test_lowercase_false_applies_to_the_new_words_of_a_continued_model():
    parent = qlsets.train(GERMAN_LINES, lowercase=False, **SMALL_OPTIONS)
    model = qlsets.train(["Der Zug ist weg"] * 5, init=parent, lowercase=False, **SMALL_OPTIONS)
    assert set(model.words) - set(parent.words) == {"Zug"}


@pytest.mark.parametrize("phrases", [False, True])
def test_links_are_not_vocabulary(phrases):
    lines = ["see https://example.org/a.html or www.example.org or info@example.org on node.js"] * 9
    words = qlsets.train(lines, phrases=phrases, **SMALL_OPTIONS).words
    assert "see" in words
    assert not [word for word in words if "example" in word]
    assert "www.example.org" in qlsets.train(lines, tokenize="spaces", **SMALL_OPTIONS).words


@pytest.fixture(scope="module")
def compound_lines():
    """Each line has compounds of one stem."""
    rng = np.random.default_rng(0)
    heads = ["haus", "weg", "platz", "tür", "preis", "markt", "plan", "bau"]
    stems = rng.choice(["garten", "wasser", "schul", "bücher"], 1500)
    return [[stem + head for head in rng.choice(heads, 8)] for stem in stems]


@pytest.mark.parametrize("arch", ["skipgram", "svd"])
def test_subwords_give_an_unseen_compound_the_neighbours_of_its_stem(compound_lines, tmp_path, arch):
    qlsets.train(compound_lines, arch=arch, subwords=True, dim=20, sample=0).save(tmp_path / "m.qlm")
    session = qlsets.Session(tmp_path / "m.qlm")
    for stem in "garten", "bücher":
        neighbours = session.eval(f'nearest("{stem}zaun", 5).word')
        assert [word[: len(stem)] for word in neighbours] == [stem] * 5


def test_subwords_change_no_trained_vector_and_do_not_depend_on_threads(compound_lines):
    plain_model = qlsets.train(compound_lines, dim=40, epochs=1)
    first, second = (qlsets.train(compound_lines, dim=40, epochs=1, subwords=True, threads=n) for n in (1, 3))
    assert (first.matrix == plain_model.matrix).all()
    assert (first["gartenzaun"] == second["gartenzaun"]).all()
