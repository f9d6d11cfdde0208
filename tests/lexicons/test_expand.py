from collections import Counter

import numpy as np
import pytest

import qlsets
from qlsets import QlsError


def count_topics(table):
    return Counter(
        "cash" if word in ("café", "=sum") else word.rstrip("0123456789") for word in table["word"]
    )


def test_gives_new_words_of_the_topic_best_first(session):
    table = session.eval("expand(Fear, 30)")
    assert count_topics(table) == {"fear": 30}
    assert not set(table["word"]) & {f"fear{number}" for number in range(5)}
    assert table["score"] == sorted(table["score"], reverse=True)
    assert session.eval("expand(Fear)")["word"] == table["word"][:10]


def test_leaves_out_punctuation_and_seeds_in_another_case(session):
    assert not {"$", "Cash0"} & set(session.eval("expand(Cash, 1000)")["word"])
    assert session.eval("expand(Cash, among=<$, Cash0>)")["word"] == ["$"]


def test_a_union_expands_both_operands(session):
    topic_counts = count_topics(session.eval("expand(Cash | Sport, 60)"))
    assert set(topic_counts) == {"cash", "sport"} and min(topic_counts.values()) >= 20


def test_intersection_needs_no_shared_direction(session):
    session.eval("option angle = 0")
    assert session.eval("expand(Code & Snake, 1)")["word"] == ["python"]


@pytest.mark.parametrize(
    "code", ["Mixed - Sport", "Mixed & ~Sport", "~Sport & ~~Mixed", "Mixed - (Sport | Code)"]
)
def test_a_difference_excludes_its_topic(session, code):
    session.eval("Mixed = <fear7, fear8, sport7, sport8, sport9>")
    assert count_topics(session.eval("expand(Mixed, 20)"))["sport"] > 10
    assert count_topics(session.eval(f"expand({code}, 20)"))["fear"] >= 19


@pytest.mark.parametrize("code", ["Fear", "Fear | Code", "(Fear | Code) - Snake", "Code & Snake"])
def test_among_restricts_without_changing_scores(session, code):
    all_scores = dict(session.eval(f"expand({code}, 1000)").rows())
    subset_scores = dict(session.eval(f"expand({code}, among=<other1, fear9, code9, python>)").rows())
    assert subset_scores == pytest.approx(
        {word: all_scores[word] for word in ("other1", "fear9", "code9", "python")}, abs=1e-3
    )


def test_takes_a_list_longer_than_the_dimension(session):
    words = [f"{topic}{number}" for topic in ("fear", "code") for number in range(35)]
    assert set(count_topics(session.eval("expand(L, 10)", L=words))) <= {"fear", "code", "python"}


@pytest.mark.parametrize("step", ["A | <fear{}>", "A - <sport{}>", "A & A", "~~A", "(A | Code) & Fear"])
def test_long_chains(session, step):
    session.eval("A = Fear\n" + "".join(f"A = {step.format(number % 10)}\n" for number in range(1500)))
    assert count_topics(session.eval("expand(A, 5)")) == {"fear": 5}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("expand(~Fear)", "complement"),
        ("expand(Cash | ~Fear)", "complement"),
        ("expand(span(Fear, rank=2))", "only a subspace"),
        ("expand(<>)", "empty"),
        ("expand(<> | <>)", "empty"),
        ("expand(<fear0, nonsense>)", "unknown word"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_queries_raise(session, code, message):
    with pytest.raises(QlsError, match=message):
        session.eval(code)


def test_empty_requests_give_empty_tables(session):
    assert len(session.eval("expand(Fear, 0)")) == len(session.eval("expand(Fear, among=<>)")) == 0


def test_rare_words_come_only_for_rare_seeds():
    matrix = np.random.default_rng(1).normal(size=(60_000, 24))
    matrix[[10, 11, 12, 59_000, 59_001]] = 5 + matrix[:5] * [[0.1], [0.1], [1], [0.1], [0.1]]
    model = qlsets.Embedding([f"w{row}" for row in range(60_000)], matrix, np.arange(60_000, 0, -1))
    session = qlsets.Session(model=model)
    assert max(int(word[1:]) for word in session.eval("expand(<w10, w11>, 50)")["word"]) < 50_000
    assert "w59001" in session.eval("expand(<w59000>)")["word"]


def test_rejected_words_and_their_topic_are_excluded(session):
    session.eval(
        "Mixed = <fear7, fear8, sport7, sport8, sport9>; No = <sport1, sport2, sport3, sport4, fear9>"
    )
    assert count_topics(session.eval("expand(Mixed, 20)"))["sport"] > 10
    for code in ("Mixed", "<fear7, sport7> | <fear8, sport8, sport9>", "Mixed - Code"):
        table = session.eval(f"expand({code}, 15, rejected=No)")
        assert count_topics(table)["fear"] >= 12 and "fear9" not in table["word"]
        assert table["score"] == sorted(table["score"], reverse=True)
    assert list(session.eval("expand(Mixed, rejected=<>)")) == list(session.eval("expand(Mixed)"))
    assert session.eval("expand(Mixed, among=<sport1, fear1>, rejected=No)")["word"] == ["fear1"]


def test_python_on_real_vectors(pretrained):
    session = qlsets.Session(model=qlsets.load(pretrained / "glove.bin", limit=60_000))
    code = "expand(<java, perl, ruby, javascript, php> & <cobra, viper, boa, anaconda, rattlesnake>, 1)"
    assert session.eval(code)["word"] == ["python"]
