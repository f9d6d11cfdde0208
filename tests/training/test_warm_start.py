"""`init=`: new words are trained, absent words keep their vectors, and the parent's space is preserved."""

import random

import numpy as np
import pytest

import qlsets

PETS, CARS = ["cat", "dog", "kitten", "puppy", "rabbit"], ["car", "truck", "bus", "van", "wagon"]


@pytest.fixture(scope="module")
def parent():
    return qlsets.Session().model


@pytest.fixture(scope="module")
def corpus():
    rng = random.Random(1)
    topic_lines = [[*PETS, "zorble"], [*CARS, "vroomer", "jaguar"]]
    return [" ".join(rng.choices(topic_lines[line % 2], k=8)) for line in range(1000)] + ["cat violin dog"]


@pytest.fixture(scope="module")
def child(parent, corpus):
    return qlsets.train(corpus, init=parent, sample=0)


def compute_cosine(model, left, right):
    return qlsets.Session(model).eval("cos(a, b)", a=left, b=right)


def test_new_words_are_near_their_context_words(child):
    assert compute_cosine(child, "zorble", "hamster") > compute_cosine(child, "zorble", "automobile") + 0.2
    assert compute_cosine(child, "vroomer", "automobile") > compute_cosine(child, "vroomer", "hamster") + 0.2


def test_a_word_moves_in_proportion_to_its_count(parent, child):
    assert (
        compute_cosine(child, "jaguar", "automobile") > compute_cosine(parent, "jaguar", "automobile") + 0.1
    )
    assert np.array_equal(child["river"], parent["river"])
    assert np.corrcoef(child["violin"], parent["violin"])[0, 1] > 0.999


def test_words_counts_and_origin(parent, child, corpus):
    assert set(child.words) == {*parent.words, "zorble", "vroomer"}
    before, after = (model.counts[model.words.find_row("cat")] for model in (parent, child))
    assert after - before == " ".join(corpus).split().count("cat")
    assert child.origin["parent"] == {"source": parent.origin["source"], "hash": parent.digest}
    assert (child.origin["new_words"], child.dim) == (2, parent.dim)


def test_a_cased_parent_with_no_counts(parent, corpus):
    words = [*PETS, *map(str.title, CARS), "Paris"]
    cased_parent = qlsets.Embedding(words, [parent[word] for word in words])
    child = qlsets.train([line.replace("car", "Car") for line in corpus], init=cased_parent, sample=0)
    assert set(child.words) == {*words, "zorble", "vroomer", "jaguar"}
    assert child.counts is None
    assert compute_cosine(child, "vroomer", "Car") > compute_cosine(child, "vroomer", "cat")


@pytest.mark.parametrize("options", [{}, {"arch": "cbow"}, {"sampler": "strict"}])
def test_warm_start_is_deterministic_across_threads_and_checkpoints(parent, corpus, tmp_path, options):
    small_parent = parent.take_first(9000)
    run_options = [
        {"threads": 1},
        {"threads": 3, "checkpoint": tmp_path},
        {"threads": 2, "checkpoint": tmp_path},
    ]
    assert (
        len(
            {
                qlsets.train(corpus, init=small_parent, **options, **overrides).digest
                for overrides in run_options
            }
        )
        == 1
    )
    with pytest.raises(qlsets.QlsError, match="checkpoint"):
        qlsets.train(corpus, init=parent.take_first(8000), checkpoint=tmp_path, **options)


def test_the_statement_takes_a_name_or_a_path(parent, corpus, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(corpus))
    parent.take_first(9000).save(tmp_path / "small.qlm")
    script = 'load "small.qlm" as small\ntrain "corpus.txt" as a with init=small\n'
    script += (
        'train "corpus.txt" as b with init="small.qlm"\n(cos(zorble, dog) @ a) == (cos(zorble, dog) @ b)'
    )
    (tmp_path / "script.qls").write_text(script)
    assert qlsets.Session().run_file(tmp_path / "script.qls") is True


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [("qqzz zzqq", {}, "no word of"), ("cat dog", {"dim": 7}, "dim"), ("cat dog", {"arch": "svd"}, "svd")],
)
def test_invalid_warm_starts_are_rejected(parent, text, options, message):
    with pytest.raises(qlsets.QlsError, match=message):
        qlsets.train([text] * 9, init=parent, **options)


def test_moby_dick(parent, public_data):
    assert "queequeg" not in parent
    child = qlsets.train(public_data / "corpus" / "moby-dick.txt.gz", init=parent)
    assert {"tashtego", "daggoo"} & set(qlsets.Session(child).eval("nearest(queequeg).word"))
    path = public_data / "wordsim" / "wordsim353.tsv"
    before, after = (
        qlsets.Session(model).eval("evaluate(p).spearman", p=path)[0] for model in (parent, child)
    )
    assert after >= before - 0.03


def test_a_short_text_that_contradicts_the_parent_has_not_diverged():
    parent = qlsets.Embedding(["up", "down"], [[1.0, 0.1], [-1.0, 0.1]])
    child = qlsets.train(["up down"] * 3, init=parent, sample=0)
    assert child.origin["loss"][-1] > 1.5
    assert compute_cosine(child, "up", "down") < 0
