"""Lazy evaluation and caching, tested by counting calls."""

from collections import Counter

import pytest

import qlsets
from qlsets.sets import bases


@pytest.fixture
def call_counts(monkeypatch):
    counts = Counter()

    def count_calls(owner, name):
        original = getattr(owner, name)

        def record_call(*arguments, **keywords):
            counts[name] += 1
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, record_call)

    count_calls(bases, "compute_principal_angles")
    count_calls(qlsets.Embedding, "lookup_words")
    return counts


def test_an_unused_binding_computes_nothing(session, call_counts):
    session.eval("Both = Color & Fruit; n = dim(Both); t = words(<nosuchword>); z = 1 / 0; 1 + 1")
    assert not call_counts


def test_a_shared_binding_is_computed_once(session, call_counts):
    session.eval("Both = Color & Fruit; dim(Both) + member(orange, Both)")
    session.eval("words(Both); dim(Both | <cat>)")
    assert call_counts["compute_principal_angles"] == 1


def test_an_argument_is_computed_once_and_only_if_used(session, call_counts):
    assert session.eval("def f(x, unused) = x + x; f(jaccard(Color, Fruit), 1 / 0)") > 0
    assert call_counts["compute_principal_angles"] == 1


def test_a_binding_is_computed_once_per_model_and_angle(session, call_counts, other_model):
    session.eval("degree = member(orange, span(Color & Fruit))")
    for _ in range(2):
        degrees = [session.eval(code) for code in ("degree", "degree @ other", "option angle = 89; degree")]
        session.eval("option angle = 60")
    assert call_counts["compute_principal_angles"] == 3
    assert len(set(degrees)) == 3
    assert degrees[1] == qlsets.Session(other_model).eval(
        "option angle = 60; member(orange, span(Color & Fruit))"
    )
    assert session.eval("use other; degree") == degrees[1]
    assert call_counts["compute_principal_angles"] == 4


def test_a_binding_captures_the_current_values_of_its_names(session):
    session.eval("A = <red>; B = A; def f(x) = x | A; A = A | <blue>")
    assert [session.eval(f"dim({code})") for code in ("A", "B", "f(<cat>)")] == [2, 1, 2]


def test_a_binding_captures_the_current_model_of_a_name(session, model):
    before = session.eval("x = cos(cat, dog) @ other; cos(cat, dog) @ other")
    session.add_model("other", model)
    assert session.eval("x") == before != session.eval("cos(cat, dog) @ other")


def test_and_and_or_short_circuit(session):
    assert session.eval("1 < 2 or 1 / 0 > 1") is True
    assert session.eval("1 > 2 and 1 / 0 > 1") is False


def test_the_initial_model_loads_when_a_vector_is_needed(tmp_path):
    session = qlsets.Session(tmp_path / "absent.qlm")
    assert session.eval("A = Color & Fruit; count(Color) + 1") == 8
    with pytest.raises(qlsets.QlsError, match="no such file"):
        session.eval("dim(A)")


def test_a_compiled_query_computes_its_invariants_once(session, call_counts):
    query = session.compile("member(w, span(Color & Fruit))")
    orange_degree = query(w="orange")
    session.eval("unrelated = 1; 2")
    assert orange_degree > query(w="cat")
    assert call_counts["compute_principal_angles"] == 1


def test_a_changed_file_is_read_again(session, tmp_path):
    path = tmp_path / "list.txt"
    path.write_text("red\nblue\n")
    assert session.eval("n = count(read(path)); n", path=path) == 2
    path.write_text("red\nblue\ngreen\n")
    assert session.eval("n") == 3
