"""`negation=true`, under the bundled model."""

import pytest

import qlsets


@pytest.fixture(scope="module")
def bundled_session():
    session = qlsets.Session()
    session.eval("Joy = <happy, joy, delighted>")
    return session


@pytest.mark.parametrize(
    ("text", "is_negated"),
    [
        ("we are happy", False),
        ("we are not happy", True),
        ("NEVER happy", True),
        ("we aren't happy", True),
        ("we weren’t really very happy", True),
        ("we cannot be happy", True),
        ("we did not win the final and are happy", False),
        ("we are not rich, happy though", False),
        ("not rich but happy", False),
        ("not only happy", False),
        ("happy we are not", False),
    ],
)
@pytest.mark.parametrize("method", ["soft", "count"])
def test_a_negated_word_earns_nothing(bundled_session, text, is_negated, method):
    query = f"score(x, Joy, method={method}, why=1"
    [plain_row] = bundled_session.eval(f"{query})", x=[text])
    [row] = bundled_session.eval(f"{query}, negation=true)", x=[text])
    assert plain_row["Joy"] > 0.1
    assert row["Joy"] < 0.02 if is_negated else row["Joy"] == pytest.approx(plain_row["Joy"], abs=0.01)
    assert row["why"] == ("" if is_negated else "happy")


def test_a_scope_ends_with_its_document(bundled_session):
    texts = ["I think not", "happy", "no", None, "happy", "not"]
    results = bundled_session.eval("search(x, Joy, 2, negation=true)", x=texts)
    assert results["row"] == [2, 5]
    assert min(results["degree"]) > 0.9


def test_a_negated_weight_changes_sign(bundled_session, tmp_path):
    (path := tmp_path / "valence.csv").write_text("word,weight\ngood,2\nbad,-4\n")
    table = bundled_session.eval(
        "score(x, dictionary(path), negation=true)", x=["very good", "not good", "not bad"], path=str(path)
    )
    assert table[table.columns[-1]] == [1, -1, 2]


def test_a_negated_word_adds_nothing_to_a_cosine(bundled_session):
    cosines = bundled_session.eval("score(x, happy, negation=true)", x=["so happy", "not happy"])["happy"]
    assert cosines[0] > 0.6 > 0.3 > cosines[1]


@pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")
def test_an_unknown_seed_word_can_be_negated(bundled_session):
    degrees = bundled_session.eval("score(x, L, negation=true)", x=["so zorbly", "not zorbly"], L=["zorbly"])[
        "L"
    ]
    assert degrees[0] > 0.5 > degrees[1]
