"""Differences and intersections measure their lists against each other. The examples are model-labelled."""

import numpy as np
import pytest

import qlsets

PLANETS = "<mercury, venus, earth, mars, jupiter, saturn, uranus, neptune>"
MAMMALS = "<dog, horse, lion, cow, elephant, monkey>"
SEA = "<sea, ocean, marine, underwater>"


@pytest.fixture(scope="module")
def bundled_session():
    return qlsets.Session()


@pytest.mark.parametrize(
    ("code", "members", "non_members"),
    [
        (f"{PLANETS} - <jupiter, saturn, uranus, neptune>", "venus mars earth", "saturn neptune chair"),
        ("Color - <yellow>", "blue purple black", "yellow chair"),
        ("Female - Male", "wife aunt niece", "husband nephew chair"),
        ("<dog, cat, horse, eagle, cow, lion> - <sparrow, robin, crow>", "dog lion sheep", "eagle hawk"),
        ("Color - Fruit", "red crimson", "orange banana"),
        (f"{MAMMALS} & {SEA}", "whale dolphin", "tiger coast"),
        (f"{MAMMALS} - {SEA}", "tiger sheep", "whale dolphin"),
        (f"Vehicle & {SEA}", "ferry yacht", "truck wave"),
        (f"(Vehicle & {SEA}) - <submarine>", "ferry yacht", "submarine truck"),
    ],
)
def test_threshold_separates_members_from_non_members(bundled_session, code, members, non_members):
    fuzzy_set = bundled_session.eval(code)
    assert fuzzy_set.members(members.split()).min() > 0.5 > fuzzy_set.members(non_members.split()).max()


def test_subtracting_a_part_keeps_the_other_seeds(bundled_session):
    week = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
    words = bundled_session.eval("words(A - B, 5, among=A, own=true)", A=week, B=week[5:])["word"]
    assert set(words) == set(week[:5])


def test_exact_sets_have_no_contrast(session, topics):
    code, rest = (qlsets.Subspace.span(topics[words]) for words in (["code0", "code1", "code2"], ["code0"]))
    expected = (code.at(topics.angle) - rest).member(topics["code9"])
    assert session.eval("member(code9, span(<code0, code1, code2>) - <code0>)") == pytest.approx(expected)


@pytest.mark.parametrize(
    "code",
    [
        "Code - <code1, code2>",
        "Code - <code0, code1, code2, code3, code4>",
        "Code & Snake",
        "(Code | Cash) - Snake - <cash1>",
        "Code - (<code1, code2, snake1> - Snake)",
        "(Code & Fear) | (Cash - Sport)",
        "~(Code - <code1>)",
        "~Code | <code1>",
    ],
)
def test_index_bounds_give_the_exact_ranking(topics, monkeypatch, code):
    monkeypatch.setattr("qlsets.embeddings.search.index_policy.INDEX_THRESHOLD_CELLS", 0)
    monkeypatch.setattr("qlsets.sets.membership._RESCORED_ROW_COUNT", 20)
    session = qlsets.Session(qlsets.Embedding(list(topics.words), topics.matrix))
    for topic in ("code", "snake", "cash", "fear", "sport"):
        session.eval(f"{topic.title()} = <{', '.join(f'{topic}{number}' for number in range(5))}>")
    fuzzy_set = session.eval(code)
    degrees = fuzzy_set.members(topics.words)
    assert np.all(fuzzy_set.membership.compute_degree_bounds() >= degrees)
    np.testing.assert_allclose(fuzzy_set.membership.find_top_rows(50)[1], np.sort(degrees)[::-1][:50])
