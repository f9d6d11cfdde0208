"""Every API gives the same degree, and the degrees obey the laws of fuzzy logic."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qlsets
from qlsets import QlsError, QlsWarning, Subspace

SETS = st.recursive(
    st.sampled_from(["Cash", "Fear", "Code", "Snake", "<python, other1>", "<>"]),
    lambda sets: (
        sets.map("~{}".format)
        | st.tuples(sets, st.sampled_from("&|-"), sets).map(lambda operation: f"({' '.join(operation)})")
    ),
    max_leaves=4,
)
LAWS = [
    ("~(A & B)", "~A | ~B"),
    ("~(A | B)", "~A & ~B"),
    ("(A & B) & C", "A & (B & C)"),
    ("(A | B) | C", "A | (B | C)"),
    ("A & B", "B & A"),
    ("A | B", "B | A"),
    ("A & A", "A"),
    ("A | A", "A"),
    ("~~A", "A"),
    ("A - B - C", "A - (C | B)"),
    ("(A - B) & C", "A & (C - B)"),
    ("A - B", "~B & A"),
]
SAMPLE_WORDS = ["python", "cash0", "cash9", "fear9", "code9", "snake9", "other1", "other2"]


def test_the_laws_hold(session):
    @settings(max_examples=40)
    @given(SETS, SETS, SETS)
    def check_laws(a, b, c):
        session.eval(f"A = {a}; B = {b}; C = {c}")
        for law in LAWS:
            left, right = (session.eval(side).members(SAMPLE_WORDS) for side in law)
            np.testing.assert_allclose(left, right, atol=1e-12, err_msg=str(law))

    check_laws()


@pytest.mark.parametrize("other", ["Snake", "Cash", "<code7, code8>", "<code1, python>", "Code", "<>"])
def test_operators_are_bounded_by_their_operands(session, topics, other):
    session.eval(f"A = Code; B = {other}")
    a, b, union, both, only, absorbed = (
        session.eval(code).members(topics.words)
        for code in ("A", "B", "A | B", "A & B", "A - B", "A & (A | B)")
    )
    np.testing.assert_array_equal(union, np.maximum(a, b))
    np.testing.assert_array_equal(absorbed, a)
    assert np.all(both >= np.minimum(a, b))
    assert np.all(only <= a)
    assert np.all(only[b == 1] == 0)
    assert np.all(both[(a == 1) & (b == 1)] == 1)


def test_a_set_and_its_complement_share_no_member(session, topics):
    assert session.eval("Code - Code").members(topics.words).max() <= 0.5
    assert session.eval("member(code0, Code)") == session.eval("member(code0, ~<>)") == 1
    assert session.eval("code0 not in Code") == session.eval("member(code0, <>)") == 0


@pytest.mark.parametrize("code", ["Code", "Code & Snake", "(Code | Cash) - Fear"])
def test_every_api_gives_the_same_degree(session, code):
    session.eval(f"S = {code}")
    degree = session.eval("member(python, S)")
    assert 0.5 < degree < 1
    compiled = session.compile("w in S")
    degrees = [
        *(compiled(w="python") for _ in range(30)),
        session.eval("member(<python>, S)")["member"][0],
        session.eval("words(S, 1000)").to_pandas().set_index("word").member["python"],
        dict(session.eval("expand(S, 1000)").rows())["python"],
        dict(session.eval("find 1000 w by w in S").rows())["python"],
        session.eval("plot(S, Fear, words=<python>)").table()["x"][0],
        session["S"].member("python"),
        1 - (~session["S"]).member("python"),
        session.eval("member(python, T)", T=pickle.loads(pickle.dumps(session["S"]))),
    ]
    assert degrees == pytest.approx([degree] * len(degrees), abs=1e-7)
    assert f"python has {degree:.3f}" in session.eval("explain member(python, S)").parts[1].summary


def test_span_gives_the_papers_cosine(session, topics):
    code, snake = (Subspace.span([topics[w] for w in session[name]], angle=85) for name in ("Code", "Snake"))
    session.eval("option angle = 85")
    for expression, expected in [("span(Code & Snake)", code & snake), ("span(Code) - Snake", code - snake)]:
        assert session.eval(f"member(python, {expression})") == pytest.approx(
            expected.member(topics["python"])
        )
    assert (session["Code"] & snake).member("python") == pytest.approx(
        (code & snake).member(topics["python"])
    )


def test_words_omits_words_below_the_threshold(session):
    assert session.eval("words(Code & Snake)")["word"] == ["python"]
    with pytest.warns(QlsWarning, match="no new word has a degree of 0.5"):
        assert len(session.eval("words(Fear & Sport)")) == 0


def test_a_set_under_another_model_keeps_its_degrees(session):
    session.eval("Both = (Color & Fruit) @ default")
    assert session.eval("words(Both, 1)")["word"] == ["orange"]
    assert session["Both"].member("red") == pytest.approx(qlsets.Session().eval("member(red, Color & Fruit)"))
    with pytest.raises(QlsError, match="two models"):
        session.eval("words(Both & Fear)")


def test_python_operators_and_batches(session):
    code, snake = session["Code"], session["Snake"]
    for combined, expression in [(code & snake, "&"), (code | snake, "|"), (code - snake, "-")]:
        assert (
            combined.members(SAMPLE_WORDS).tolist()
            == session.eval(f"member(W, Code {expression} Snake)", W=SAMPLE_WORDS)["member"]
        )
    assert (code | snake).words == code.words + snake.words
    degrees = code.members(pd.Series(["code0", "qqq", None, "other1", "code0"]))
    np.testing.assert_array_equal(degrees, [1, np.nan, np.nan, code.member("other1"), 1])
    assert code.members([session.model["code0"], np.zeros(64)]).tolist() == [1, 0]
    assert code.members([]).shape == (0,)
    for _ in range(2000):
        code = code - snake
    assert pickle.loads(pickle.dumps(code)).member("code9") > 0.5


def test_a_list_may_be_of_any_length_and_in_any_order():
    session = qlsets.Session()
    nouns = session.eval("expand(Animal | Fruit | Vehicle, 3000)")["word"]
    held_out, unrelated_words = nouns[1:600:20], ["justice", "although", "theorem", "parliament"]
    seed_words = [word for word in nouns if word not in held_out]
    with warnings.catch_warnings(action="error"):
        degrees = session.eval("member(W, L)", W=held_out + unrelated_words, L=seed_words)["member"]
    assert np.mean(degrees[:-4]) > 0.8 and max(degrees[-4:]) < 0.3
    assert session.eval("member(W, L)", W=held_out + unrelated_words, L=seed_words[::-1])[
        "member"
    ] == pytest.approx(degrees)


def test_a_union_may_have_a_branch_of_unknown_words(session):
    with pytest.warns(QlsWarning, match="qqq"):
        assert session.eval("member(code9, Code | L)", L=["qqq"]) == session.eval("member(code9, Code)")


@pytest.mark.parametrize(("size", "dim"), [(6, 2), (10, 8), (40, 50), (150, 300)])
def test_toy_models_separate_members_from_non_members(size, dim):
    noise = np.random.default_rng(0).normal(0, 0.5 / dim**0.5 if dim > 8 else 0.1, (3 * size, dim))
    centers = np.eye(3, dim) if dim > 2 else [[1, 0], [0, 1], [-1, -1]]
    words = [f"w{row}" for row in range(3 * size)]
    session = qlsets.Session(qlsets.Embedding(words, np.repeat(centers, size, axis=0) + noise))
    degrees = session.eval("<w0, w1, w2>").members(words)
    assert degrees[:size].min() > 0.5 > degrees[size:].max()


def test_a_model_of_one_word():
    assert (
        qlsets.Session(qlsets.Embedding(["up"], [[0, 1]])).eval("member(up, <up>) + member(-up, <up>)") < 1.5
    )


@pytest.mark.parametrize("name", [None, "glove.bin"])
def test_orange_is_both_and_red_is_not(name, request):
    session = qlsets.Session(name and request.getfixturevalue("pretrained") / name)
    orange, red = session.eval("member(<orange, red>, Color & Fruit)")["member"]
    assert orange > 0.9 and orange - red > 0.3
    assert name or red < 0.5
    assert session.eval("member(crimson, ~Color)") < 0.1
