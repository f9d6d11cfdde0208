import statistics

import numpy as np
import pytest
from scipy import spatial, stats

import qlsets
from qlsets import QlsError


def test_audit_puts_intruders_first_in_a_list_of_300():
    matrix = np.random.default_rng(1).normal(size=(3000, 50))
    matrix[:295, :4] += 4
    words = [f"w{row}" for row in range(3000)]
    table = qlsets.Session(model=qlsets.Embedding(words, matrix)).eval("audit(L)", L=words[:300])
    assert len(table) == 300
    assert set(words[295:300]) <= set(table["word"][:10])
    assert table["fit"] == sorted(table["fit"])


def test_audit_is_leave_one_out(session):
    for word, fit in session.eval("audit(Fear | <other0>)").rows():
        assert fit == pytest.approx(session.eval(f"member({word}, drop(Fear | <other0>, <{word}>))"))
        assert (fit < 0.5) == (word == "other0")


def test_audit_needs_two_words(session):
    with pytest.raises(QlsError, match="at least two"):
        session.eval("audit(<fear0>)")


def compute_reference_weat(model, x, y, a, b):
    """The test as its authors define it, with scipy's cosine and permutation test."""

    def compute_mean_cosine(word, attributes):
        return statistics.mean(
            1 - spatial.distance.cosine(model[word], model[attribute]) for attribute in attributes
        )

    sx, sy = (
        [float(compute_mean_cosine(word, a) - compute_mean_cosine(word, b)) for word in words]
        for words in (x, y)
    )
    test = stats.permutation_test(
        (sx, sy), lambda x, y, axis: x.sum(axis) - y.sum(axis), alternative="greater", random_state=1
    )
    return (statistics.mean(sx) - statistics.mean(sy)) / statistics.stdev(sx + sy), test.pvalue


@pytest.mark.parametrize(
    ("sizes", "tolerance"), [((6, 6), 1e-9), ((8, 3), 1e-9), ((2, 9), 1e-9), ((25, 20), 0.02)]
)
def test_weat_agrees_with_an_independent_implementation(session, topics, sizes, tolerance):
    words = [f"other{number}" for number in range(60)]
    lists = {"X": words[: sizes[0]], "Y": words[30 : 30 + sizes[1]], "A": words[50:54], "B": words[54:]}
    effect, p = compute_reference_weat(topics, *lists.values())
    [row] = session.eval("weat(X, Y, A, B)", **lists)
    assert row["effect"] == pytest.approx(effect, abs=1e-5)
    assert row["p"] == pytest.approx(p, abs=tolerance)
    assert list(session.eval("weat(X, Y, A, B)", **lists)) == [row]


def test_weat_p_is_never_zero(session):
    assert session.eval("weat(Cash, Fear, <cash8, cash9>, <fear8, fear9>)")["p"] == [pytest.approx(1 / 252)]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("weat(Cash, <>, Code, Fear)", "two words in each list, and Y has 0"),
        ("weat(<cash1>, Sport, Code, Fear)", "X has 1"),
        ("weat(Cash, Sport, <code1, CODE1>, Fear)", "A has 1"),
        ("weat(Cash, Fear, Code, Code)", "A and B share code0"),
        ("weat(Cash, <sport1, CASH2>, Code, Fear)", "X and Y share cash2"),
        ("weat(Cash, Sport, Code, Fear | <sport3>)", "Y and B share sport3"),
    ],
)
def test_invalid_weat_queries_raise(session, code, message):
    with pytest.raises(QlsError, match=message):
        session.eval(code)


def test_weat_gives_the_published_effect(pretrained):
    """Mathematics against the arts on GloVe 840B, which the R package sweater gives as 1.055015."""
    session = qlsets.Session(model=qlsets.load(pretrained / "glove.bin", limit=100_000))
    [row] = session.eval("""weat(
        <math, algebra, geometry, calculus, equations, computation, numbers, addition>,
        <poetry, art, dance, literature, novel, symphony, drama, sculpture>,
        <male, man, boy, brother, he, him, his, son>,
        <female, woman, girl, sister, she, her, hers, daughter>)""")
    assert row["effect"] == pytest.approx(1.055015, abs=1e-4)
