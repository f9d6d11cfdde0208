"""Phrases, inflections, spans of vectors, and the queries that would otherwise mislead."""

import numpy as np
import pytest

import qlsets
from qlsets import QlsError, QlsWarning, UnknownWordError

SENTENCE = "We cannot pay the rent."


@pytest.fixture(scope="module")
def bundled_session():
    return qlsets.Session()


@pytest.mark.parametrize("entry", ["fire_truck", "fire-truck", "fire truck"])
@pytest.mark.parametrize("repeat_count", [1, 100])
def test_separators_give_the_same_entry(entry, repeat_count):
    model = qlsets.Embedding(["fire", "truck", entry], np.eye(3))
    spellings = ["fire_truck", "Fire-Truck", "fire truck", "fire--truck", "-fire"]
    assert model.words.find_all(spellings * repeat_count).tolist() == [2, 2, 2, -1, -1] * repeat_count


def test_an_exact_entry_takes_precedence_over_other_separators():
    model = qlsets.Embedding(["a_b", "a-b"], np.eye(2))
    assert model.words.find_all(["a-b", "a_b", "a b"]).tolist() == [1, 0, 0]


def test_a_missing_phrase_is_the_weighted_mean_of_its_words():
    model = qlsets.Embedding(["the", "red", "door"], np.eye(3), counts=[100_000, 10, 10])
    the, red, door = model["the red door"]
    assert red == door == pytest.approx(0.5, abs=0.01) and 0 < the < 0.01
    np.testing.assert_array_equal(
        model[["red-door", "door", "red_door"]], model[["red door", "door", "red door"]]
    )
    with pytest.raises(UnknownWordError, match="red window"):
        qlsets.Session(model).eval("member(red, <red window>)")


def test_a_composed_phrase_is_a_seed_and_a_member(bundled_session):
    assert bundled_session.eval("member(<ripe mango, broken bicycle>, Fruit).member > 0.5") == [True, False]
    assert bundled_session.eval('member("ripe mango", <ripe mango, pear>)') == 1
    assert bundled_session.eval('member("ripe mango", <ripe mango, pear, fig> - <ripe mango>)') == 0
    assert bundled_session["Fruit"].member("ripe mango") == pytest.approx(
        bundled_session.eval('member("ripe mango", Fruit)')
    )


def test_a_literal_without_commas_is_reported(bundled_session):
    with pytest.warns(QlsWarning, match="lion tiger leopard was taken as one phrase"):
        bundled_session.eval("dim(<lion tiger leopard>)")
    assert bundled_session.eval(f'dim(<"{SENTENCE}">)') == 1


@pytest.mark.parametrize(
    "code",
    [
        "words(<rent, pay, landlord>, 1, among=C)",
        "expand(Money, 1, among=C)",
        "nearest(money, 1, among=C)",
        "nearest(<money>, 1, among=C)",
    ],
)
def test_among_ranks_phrases_and_sentences(bundled_session, code):
    assert bundled_session.eval(code, C=["sleepy purple cow", SENTENCE, "tree"])["word"] == [SENTENCE]


@pytest.mark.parametrize("code", ["find w among C", "expand(Money, among=C, rejected=<tax>)"])
def test_among_never_drops_a_phrase_silently(bundled_session, code):
    with pytest.raises(QlsError, match="lacks sleepy purple cow"):
        bundled_session.eval(code, C=["sleepy purple cow", "tree"])


def test_forms_false_keeps_one_form_of_each_word(bundled_session):
    candidates = ["cats", "mice", "wolves", "wolf", "puppy", "puppies", "sheep", "hamster"]
    code = "words(<cat, mouse, dog, fox, rabbit, goat>, among=C, forms={}).word"
    all_forms = bundled_session.eval(code.format("true"), C=candidates)
    assert set(all_forms) == set(candidates)
    first_forms = [min(pair, key=all_forms.index) for pair in (("wolf", "wolves"), ("puppy", "puppies"))]
    expected = [word for word in all_forms if word in (*first_forms, "sheep", "hamster")]
    assert bundled_session.eval(code.format("false"), C=candidates) == expected


def test_forms_false_still_returns_n_words(bundled_session):
    assert "jumping" in bundled_session.eval("words(<jump, leap, hop>, 10).word")
    words = bundled_session.eval("words(<jump, leap, hop>, 10, forms=false).word")
    assert len(words) == 10
    assert not {"jumps", "jumped", "jumping", "leaps", "leaping", "hopped", "hopping"} & set(words)


def test_forms_false_keeps_unrelated_words_with_one_stem(bundled_session):
    assert bundled_session.eval(
        "words(<car, kindness, loving, nurturing>, among=<caring>, forms=false).word"
    ) == ["caring"]


def test_span_of_vectors_is_an_exact_set(session):
    session.eval("Axis = span(cash0 - fear0); Plane = span(cash0, code0 + code1, 2 * cash0)")
    assert (session.eval("dim(Axis)"), session.eval("dim(Plane)")) == (1, 2)
    assert session.eval("member(cash1, Axis)") == pytest.approx(session.eval("cos(cash1, cash0 - fear0)"))
    assert session.eval("cos(project(cash1, Axis), cash0 - fear0)") == pytest.approx(1)
    assert session.eval("cos(cash1 - Axis, cash0 - fear0)") == pytest.approx(0, abs=1e-12)
    with pytest.raises(QlsError, match="zero"):
        session.eval("span(cash0 - cash0)")


def test_a_seed_word_is_projected_onto_the_rest_of_its_list(session):
    session.eval("Rest = drop(Code, <code1>)")
    for code in ("code1 - {}", "project(code1, {})"):
        assert session.eval(f"cos({code.format('Code')}, {code.format('Rest')})") == pytest.approx(1)
    scores = dict(session.eval("find w among <code1, code9> by cos(w - Code, python)").rows())
    assert scores["code1"] == pytest.approx(session.eval("cos(code1 - Rest, python)"))
    with pytest.raises(QlsError, match="zero"):
        session.eval("nearest(code1 - span(Code))")


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("code", ["words(L)", "member(code9, Snake - L)", "expand(L)", "dim(L)", "mean(L)"])
def test_a_list_of_mostly_unknown_seeds_is_refused(session, code):
    with pytest.raises(UnknownWordError, match="lacks 2 of this list's 3 words"):
        session.eval(code, L=["code1", "qqq", "zzz"])
    assert session.eval(code, L=["code1", "code2", "qqq", "zzz"]) is not None


@pytest.mark.filterwarnings("ignore:skipped")
def test_mostly_unknown_words_may_be_queried_or_filtered(session):
    words = ["code1", "qqq", "zzz"]
    assert session.eval("member(L, Code)", L=words)["member"] == [1, None, None]
    assert session.eval("Known = find w among L; member(code1, Known)", L=words) == 1


def test_words_reports_a_seed_that_both_lists_hold(session):
    session.eval("Both = (Code | <python>) & (Snake | <python>)")
    with pytest.warns(QlsWarning) as warnings:
        assert "python" not in session.eval("words(Both)")["word"]
    assert "left out python" in str(warnings[0].message)
    assert session.eval("words(Both, 1, own=true)")["word"] == ["python"]


@pytest.mark.parametrize("code", ["~Code", "~Code | Cash", "~Code - Cash"])
def test_words_refuses_a_complement_without_candidates(session, code):
    with pytest.raises(QlsError, match="complement"):
        session.eval(f"words({code})")
    assert session.eval(f"words({code}, among=<code9, fear9>)")["word"] == ["fear9"]


def test_a_false_inclusion_says_that_it_compares_subspaces(session):
    with pytest.warns(QlsWarning, match="<= compares subspaces"):
        assert session.eval("<code8, code9> <= Code") is False
    assert session.eval("span(<code8, code9>) <= span(Code)") is False
    assert session.eval("<code1> <= Code") is True
