import subprocess
import sys

import numpy as np
import pytest

import qlsets
from qlsets import QlsError, QlsWarning
from qlsets.core.arrays import normalize_rows
from qlsets.sets.membership import Membership


@pytest.fixture
def get_unit_vector(model):
    return lambda word: normalize_rows(model[word].astype(float))


def compute_degree(model, word, seed_words):
    """Membership by least squares."""
    matrix = np.array([model[seed_word] for seed_word in seed_words], float).T
    projection = matrix @ np.linalg.lstsq(matrix, model[word].astype(float))[0]
    return np.linalg.norm(projection) / np.linalg.norm(model[word].astype(float))


@pytest.mark.parametrize(
    "assertion",
    [
        "1 + 2 * 3 == 7 and 7 / 2 == 3.5 and abs(-2) == 2 and min(3, 1, 2) == 1 and max(1, 2) == 2",
        "dim(<>) == 0 and dim(~<>) == 64 and dim(<red, red, RED>) == 1",
        "member(red, Color) == 1 and red in ~Color == 0 and cat in <> == 0",
        "red in (Color | Fruit) - Color == 0",
        "Color <= Color | Fruit and Color < Color | Fruit and not span(Color) >= span(Color | Fruit)",
        "Color != Fruit and <red, blue> == {blue, red} and Color ⊆ ~<>",
        "jaccard(<>, <>) == 1 and jaccard(Color, Color) == 1",
        "dim(span(Color | Fruit, rank=3)) == 3 and span(Color) == Color",
        "member(project(cat, Color), span(Color)) == 1 and member(cat - Color, span(Color)) == 0",
        "count(drop(Color, <RED, nosuchword>)) == 6 and count(nearest(cat, 4)) == 4",
        'text("A boy WALKS, a boy.") == <a, boy, walks>',
        "cos(cat, cat) == 1 and cos(cat, -cat) == -1 and cos(2 * cat, cat / 3) == 1",
        "cos(mean(<cat, dog>), cat + dog) == 1",
        "cos(in, text) < 1 and member(train, Vehicle) > 0 and cos(save - use, find + load) < 1",
        'cos(1990, "1990") == 1 and cos(1990s, 1990 - 1980) < 1',
        'dim(<new york, well known, "<unk>", don\'t, 東京, cafe\u0301, paris>) == 7',
        'cos(e - mail, "e-mail") < 1 and cos(king-man, queen) < 1',
        "nearest(cat, 1).cos == max(nearest(cat).cos)",
        "mean(member(Color, Color).member) == 1 and min(words(Color, 7, own=true).member) == 1",
        "dim(nearest(cat, 3)) == 3 and dim(nearest(cat, 3).word | Color) == 10",
        "dim(Color | Fruit) == dim((Color | Fruit) @ other)",
    ],
)
def test_identities_hold(session, assertion):
    assert session.eval(assertion) is True


def test_member(session, model):
    assert session.eval("cat in span(<dog, horse>)") == pytest.approx(
        compute_degree(model, "cat", ["dog", "horse"])
    )


def test_words_are_ranked_by_membership_with_percentiles(session, model):
    degrees = {word: compute_degree(model, word, ["dog", "horse"]) for word in model}
    expected = sorted(degrees, key=degrees.get, reverse=True)[2:7]
    table = session.eval("words(span(<dog, horse>), 5)")
    assert table["word"] == expected
    assert table["member"] == pytest.approx([degrees[word] for word in expected])
    assert table["percentile"] == pytest.approx([(len(model) - 3 - rank) / len(model) for rank in range(5)])


def test_words_among(session):
    assert session.eval("words(span(Color), among=<cat, white, red>)")["word"] == ["white", "cat"]
    assert session.eval("words(Color, among=<>)")["word"] == []
    assert session.eval("words(<>)")["word"] == []


def test_a_list_keeps_its_order_in_member(session):
    assert session.eval("member(<white, cat> | <red, cat>, Color)")["word"] == ["white", "cat", "red"]


def test_nearest_excludes_the_query_words(session, get_unit_vector):
    table = session.eval("nearest(king - man + woman, 1000)")
    assert table["word"][0] == "queen"
    assert not {"king", "man", "woman"} & set(table["word"])
    assert table["cos"][0] == pytest.approx(
        normalize_rows(get_unit_vector("king") - get_unit_vector("man") + get_unit_vector("woman"))
        @ get_unit_vector("queen")
    )


def test_angles_marks_the_directions_of_the_intersection(session):
    table = session.eval("angles(Color | <cat>, Fruit | <cat>)")
    assert sum(table["shared"]) == session.eval("dim((Color | <cat>) & (Fruit | <cat>))")
    assert (table["angle"][0], table["near"][0].split(",")[0]) == (0, "cat")


def test_sample_is_seeded_and_excludes_seed_words(session):
    words = session.eval("sample(Color, 30)")["word"]
    assert (
        words
        == session.eval("sample(Color, 30, seed=1)")["word"]
        != session.eval("sample(Color, 30, 2)")["word"]
    )
    assert len(words) == 30
    assert not set(words) & set(session["Color"].words)


def test_info(session, model):
    metadata = dict(session.eval("info()").rows())
    assert (metadata["source"], metadata["hash"], metadata["angle"]) == ("toy 1", model.digest, 60)
    assert dict(session.eval("option angle = auto; info()").rows())["angle"] == model.angle


def test_an_empty_intersection_warns(session):
    with pytest.warns(QlsWarning, match="° apart, and the angle is 0°"):
        assert session.eval("option angle = 0; dim(Color & Fruit)") == 0


def test_an_empty_difference_warns(session):
    with pytest.warns(QlsWarning, match="too close"):
        assert session.eval("dim(<red> - Color)") == 0


def test_unknown_words_outside_literals_are_skipped(session):
    with pytest.warns(QlsWarning, match="skipped 2 unknown words: qq, zz") as warnings:
        assert session.eval('A = text("red qq zz qq"); dim(A) + count(words(span(A)))') == 11
    assert len(warnings) == 1
    with pytest.warns(QlsWarning, match="skipped 1 unknown word"):
        assert session.eval("dim(W)", W=["red", "blue", "qq"]) == 2
    with pytest.warns(QlsWarning), pytest.raises(QlsError, match="lacks 6 of this list's 8 words"):
        session.eval("dim(Male)")
    with pytest.raises(QlsError, match="knows none"):
        session.eval('dim(text("qq zz"))')


def test_a_capitalised_name_found_by_ignoring_case_warns(session):
    with pytest.warns(QlsWarning, match="Cat is not defined"):
        session.eval("cos(Cat, dog)")
    assert session.eval('cos("Cat", Paris)') < 1


def test_long_lists(session, model):
    words = list(model)
    with pytest.warns(QlsWarning, match=r"spans 17 of 64 dimensions.*span\(list, rank="):
        session.eval("dim(L)", L=words[:17])
    with pytest.raises(QlsError, match="spans all 64 dimensions"):
        session.eval("dim(L)", L=words)
    assert session.eval("dim(span(L, rank=5))", L=words) == 5
    assert session.eval("L", L=words).words == tuple(words)


def test_explain(session):
    root = session.eval("Both = Color & Fruit; explain member(orange, Both)")
    (intersection,) = root.parts[1].parts
    assert [part.text for part in root.parts] == ["orange", "Both"]
    assert (intersection.text, intersection.dim) == ("Color & Fruit", session["Both"].dim)
    assert intersection.angles == pytest.approx(session.eval("angles(Color, Fruit)")["angle"])
    assert [part.dim for part in intersection.parts] == [7, 7]


class TestFind:
    @pytest.fixture
    def large_session(self):
        matrix = np.random.default_rng(3).standard_normal((5000, 24))
        session = qlsets.Session(qlsets.Embedding([f"w{row}" for row in range(5000)], matrix))
        session.eval("A = <w1, w2, w3>; B = <w3, w4>")
        return session

    @pytest.mark.parametrize(
        ("where", "by"),
        [
            ("member(w, B) < 0.4", "member(w, A)"),
            ("w in ~A > 0.9 and not cos(w, w7) < 0", "abs(cos(w9, w)) / 2"),
            ("w in A < 1 or w in B < 0.5", "min(w in A, w in B, 0.9) - max(cos(w, w8), 0)"),
            ("w in A < 1", "cos(2 * w - w5, project(w, A)) + member(w - A, B)"),
        ],
    )
    def test_batch_matches_per_word_evaluation(self, large_session, where, by):
        condition, score = large_session.compile(where), large_session.compile(by)
        scores = {word: score(w=word) for word in large_session.model if condition(w=word)}
        table = large_session.eval(f"find 20 w where {where} by {by}")
        assert table["word"] == sorted(scores, key=scores.get, reverse=True)[:20]
        assert table["score"] == pytest.approx([scores[word] for word in table["word"]], abs=1e-12)

    @pytest.mark.parametrize("by", ["member(w, A - B)", "w not in A", "degree(w)"])
    def test_a_plain_degree_is_ranked_by_a_scan(self, large_session, by, monkeypatch):
        scans, compute_bounds = [], Membership.compute_degree_bounds
        monkeypatch.setattr(
            Membership, "compute_degree_bounds", lambda self: scans.append(self) or compute_bounds(self)
        )
        large_session.eval("def degree(x) = x in A")
        pruned, exhaustive = (large_session.eval(f"find w by {score}") for score in (by, f"0 + ({by})"))
        assert (pruned["score"], len(scans)) == (pytest.approx(exhaustive["score"], abs=1e-5), 1)

    def test_default_order_is_by_frequency(self):
        words = ["red", "cat", "dog", "plum"]
        session = qlsets.Session(qlsets.Embedding(words, np.eye(4, 16), counts=np.array([5, 3, 7, 9])))
        assert session.eval("find w where w in span(<cat, red, plum>) == 1")["word"] == ["plum", "red", "cat"]

    def test_a_word_with_an_undefined_value_is_omitted(self, large_session):
        assert large_session.eval("find w among A | B where not cos(w - span(A), w9) > 2")["word"] == ["w4"]
        assert large_session.eval("find w among A | B by 1 / member(w, ~A)")["word"] == ["w4"]

    def test_clauses_can_compare_two_models(self, session, model):
        session.add_model("short", model.take_first(5))
        table = session.eval("find 99 w by cos(w, red) - (cos(w, red) @ short)")
        assert sorted(table["word"]) == sorted(model.take_first(5))
        assert table["score"] == pytest.approx([0] * 5)

    def test_clauses_can_use_bindings_and_functions(self, large_session):
        large_session.eval("def both(x, S) = min(x in A, x in S)")
        query = large_session.compile("find n w by both(w, S)")
        assert [query(n=1, S=[word])["word"] for word in ("w1", "w2")] == [["w1"], ["w2"]]


def test_a_text_is_split_by_the_chosen_tokenizer(session):
    assert list(session.eval('text("e-mail Paris", tokenize=spaces)').words) == ["e-mail", "Paris"]
    assert list(session.eval('text("e-mail, king-man: Paris.")').words) == ["e-mail", "king", "man", "Paris"]
    mixed = 'text("red cat") | text("dog") | text("e-mail", tokenize=spaces) | text("king-man")'
    assert session.eval(f"({mixed}) == <red, cat, dog, e-mail, king, man>")
    assert session.eval('similarity("e-mail", <e-mail>, tokenize=spaces)') == pytest.approx(1)


def test_builtins_load_lazily_and_in_any_order():
    code = """
import importlib, pkgutil, sys
from qlsets.language import builtins
from qlsets.language.builtins import catalog, registry
def list_functions(functions):
    return {key: [f.run for f in overloads] for key, overloads in functions.items()}
eager, operators = list_functions(registry.FUNCTIONS), list_functions(registry.OPERATORS)
all_functions = list_functions(catalog.load_functions())
for module in pkgutil.iter_modules(builtins.__path__):
    importlib.import_module(f"{builtins.__name__}.{module.name}")
assert "score" not in eager and list_functions(registry.FUNCTIONS) == all_functions
assert list_functions(registry.OPERATORS) == operators
assert all(all_functions[name] == eager[name] for name in eager)
for overloads in (*registry.FUNCTIONS.values(), *registry.OPERATORS.values()):
    overloads.reverse()
import qlsets
print(qlsets.Session().eval("1 + 2 == 3 and count(Color | Fruit) > 9 and min(nearest(cat).cos) > 0"))
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("True\n", "")


def test_not_in_is_membership_in_the_complement(session):
    assert session.eval("cat not in Color | Fruit") == session.eval("member(cat, ~(Color | Fruit))")
    assert session.eval("red ∉ span(Color)") == 0
    assert session.eval("find 9 w among <red, car> where w not in Color > 0.5")["word"] == ["car"]
