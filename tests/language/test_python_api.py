import copy
import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest

import qlsets
from qlsets import QlsError, QlsWarning, Subspace


def test_values_are_plain(session):
    values = [
        session.eval(code) for code in ("dim(Color)", "cat in Color", "1 < 2", '"a"', "x = 1", "", "cat")
    ]
    assert [type(value) for value in values] == [int, float, bool, str, type(None), type(None), np.ndarray]
    assert [type(cell) for cell in next(iter(session.eval("words(Color)"))).values()] == [str, float, float]
    assert session.eval("nearest(king - man + woman, 1).word") == ["queen"]
    assert list(session.eval("words(Color, 3)").to_pandas().columns) == ["word", "member", "percentile"]


def test_bindings_are_data(session):
    assert session.eval("member(w, <red>)", w="red") == 1
    with pytest.raises(QlsError, match="unknown word: Color"):
        session.eval("member(w, <red>)", w="Color")
    with pytest.raises(QlsError, match=r"unknown word: red\); dim"):
        session.eval("member(w, <red>)", w="red); dim(Color")
    assert "w" not in session


def test_a_binding_is_copied(session):
    words = ["red", "blue"]
    session.eval("A = L", L=words)
    words.append("cat")
    assert session["A"].words == ("red", "blue")


def test_each_type_of_binding(session, model):
    table = session.eval("nearest(red, 3)")
    for words in (
        table,
        table.to_pandas(),
        table.to_pandas().word,
        tuple(table["word"]),
        np.array(table["word"]),
    ):
        assert session.eval("dim(L)", L=words) == 3
    assert session.eval("cos(v, cat)", v=model["cat"]) == pytest.approx(1)
    assert session.eval("count(words(A, n, own=own))", A=session["Color"], n=np.int64(2), own=True) == 2
    assert session.eval("cat in A", A=Subspace.span(model["cat"])) == 1
    with pytest.warns(QlsWarning, match="skipped 1 unknown word"):
        assert session.eval("dim(L)", L=["red", "qq"]) == 1


@pytest.mark.parametrize(
    "value", [None, float("nan"), 10**400, b"cat", ["a", 1], np.ones((2, 64)), np.ones(3), {1}]
)
@pytest.mark.parametrize("code", ["cos(x, cat)", "nearest(x)", "member(x, Color)", "x - Color"])
def test_a_bad_binding(session, code, value):
    with pytest.raises(QlsError):
        session.eval(code, x=value)


def test_a_bare_subspace_takes_the_current_model(session, model):
    line = Subspace.span(model["cat"])
    assert session.eval("words(A, 1)", A=line)["word"] == ["cat"]
    with pytest.raises(QlsError, match="dimensions"):
        session.eval("words(A)", A=Subspace.span([1, 2]))


def test_subspaces_keep_the_sessions_angle_and_model(session, other_model):
    color, fruit = session["Color"], session["Fruit"]
    assert color & fruit == session.eval("Color & Fruit")
    assert (color & fruit).member("orange") == pytest.approx(session.eval("orange in Color & Fruit"))
    assert (color | fruit).dim == 14
    assert (~color).dim == 57
    assert (color - fruit) == session.eval("Color - Fruit")
    with pytest.raises(QlsError, match="two models"):
        color & qlsets.Session(other_model)["Fruit"]


def test_compile_only_parses_and_follows_the_session(session):
    query = session.compile("member(w, span(Pet))")
    with pytest.raises(QlsError, match="unknown word: Pet"):
        query(w="cat")
    session.eval("Pet = <cat>")
    assert query(w="cat") == 1
    assert query(w=["cat", "dog"])["word"] == ["cat", "dog"]
    session.eval("Pet = <dog>")
    assert query(w="cat") == pytest.approx(session.eval("cos(cat, dog)"))
    session.eval("use other")
    assert query(w="cat") == pytest.approx(abs(session.eval("cos(cat, dog)")))
    assert session.compile("y = x * 2; y + 1")(x=3) == 7


def test_a_returned_array_is_a_copy(session):
    session.eval("v = cat + dog")
    session["v"][:] = 0
    assert session["v"].any()


def test_errors_are_data(session):
    with pytest.raises(QlsError) as exc_info:
        session.eval("x = 1\nmember(cat, Animl)")
    error = exc_info.value
    assert (error.place.line, error.place.column, error.place.text) == (2, 13, "Animl")
    assert error.hint == "did you mean Animal?"


@pytest.mark.parametrize(
    ("code", "words", "span_text"),
    [
        ("cos(cat, qq)", ("qq",), "qq"),
        ("member(qq, <red, zz> | <yy>)", ("qq", "zz", "yy"), "qq"),
        ("find w by cos(w, qq)", ("qq",), "qq"),
        ('dim(text("qq zz"))', ("qq", "zz"), 'text("qq zz")'),
    ],
)
def test_unknown_word_error_lists_every_word(session, code, words, span_text):
    with pytest.raises(qlsets.UnknownWordError) as exc_info:
        session.eval(code)
    assert (exc_info.value.words, exc_info.value.place.text) == (words, span_text)


def test_a_session_takes_gensims_vectors(model):
    pytest.importorskip("gensim")
    assert qlsets.Session(model.to_gensim()).eval("nearest(king - man + woman, 1)")["word"] == ["queen"]


def test_a_session_rejects_a_model_of_another_type():
    with pytest.raises(QlsError):
        qlsets.Session(42)


def test_an_unreachable_model_is_garbage_collected(session, model, tmp_path):
    model.save(tmp_path / "m.qlm")
    session.eval(f'load "{tmp_path}/m.qlm"; words(Color & Fruit); 0')
    model_reference = weakref.ref(session.model)
    session.eval("use start; 0")
    gc.collect()
    assert model_reference() is None


def test_a_simple_query_loads_no_heavy_library():
    code = """
import sys, qlsets
qlsets.Session().eval("member(orange, Color & Fruit); words(Color & Fruit); nearest(king)")
print(*{"numba", "gensim", "matplotlib", "torch", "scipy", "rich", "prompt_toolkit"} & set(sys.modules))
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (process.stdout.strip(), process.stderr) == ("", "")


def test_the_innermost_model_of_a_set_computes_its_degrees(session):
    session.eval("Both = (<red, blue> & <apple, peach>) @ other")
    expected = session.eval("member(orange, Both) @ other")
    for code in ("Given", "(Both @ start)", "at_angle(Both, 70)"):
        assert session.eval(f"member(orange, {code}) @ other", Given=session["Both"]) == expected
        with pytest.raises(QlsError, match="mixes two models"):
            session.eval(f"member(orange, {code})", Given=session["Both"])


def test_a_session_copy_is_independent(session):
    session.eval("x = 1")
    session_copy = copy.copy(session)
    session_copy.eval("x = x + 1")
    assert (session["x"], session_copy["x"]) == (1, 2)
