"""`learn` and `load_set`, on synthetic documents whose label needs more than the seed words."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import qlsets
from qlsets import QlsError, QlsWarning
from qlsets.documents import tokens

pytestmark = pytest.mark.filterwarnings("ignore:skipped .* unknown word")
DOCUMENT_COUNT, LABEL_COUNT = 400, 100
# The label is true for cash or fear, and the seed set is Cash.
TOPICS = np.resize(["cash", "fear", "code", "snake", "sport"], DOCUMENT_COUNT)
TRUTHS = np.isin(TOPICS, ["cash", "fear"])
LABELS = [*TRUTHS[:LABEL_COUNT].tolist(), *[None] * (DOCUMENT_COUNT - LABEL_COUNT)]


def make_text(topic, rng):
    words = [f"{topic}{number}" for number in rng.integers(40, size=3)]
    return " ".join(words + [f"other{number}" for number in rng.integers(400, size=6)])


TEXTS = [make_text(topic, np.random.default_rng(index)) for index, topic in enumerate(TOPICS)]


@pytest.fixture
def session(session):
    table = qlsets.Table.from_columns(id=range(DOCUMENT_COUNT), text=TEXTS, label=LABELS)
    session.eval('save T to "posts.csv"', T=table)
    session.eval('T = table("posts.csv"); L = learn(Cash, T, labels=T.label)')
    return session


def compute_degrees(session, expression, texts=TEXTS, **bindings):
    table = session.eval(f"score(texts, {expression})", texts=texts, **bindings)
    return np.array(table[table.columns[-1]], float)


def test_labels_give_probabilities_that_the_seeds_cannot(session):
    degrees = compute_degrees(session, "L")
    assert ((degrees > 0.5) == TRUTHS).mean() > 0.97
    assert degrees.mean() == pytest.approx(TRUTHS.mean(), abs=0.03)
    assert roc_auc_score(TRUTHS, compute_degrees(session, "Cash")) < 0.9


def test_without_labels_the_seed_topic_ranks_first(session):
    assert roc_auc_score(TOPICS == "cash", compute_degrees(session, "learn(Cash, T)")) > 0.99


def test_labelled_texts_get_cross_validated_degrees(session):
    noise = np.random.default_rng(0).random(DOCUMENT_COUNT) < 0.5
    expression = "learn(Cash, T, labels=noise)"
    assert roc_auc_score(noise, compute_degrees(session, expression, noise=noise)) < 0.58
    # An extra word makes each text new, which shows how much the final classifier memorized.
    new_texts = [f"{text} python" for text in TEXTS]
    assert roc_auc_score(noise, compute_degrees(session, expression, new_texts, noise=noise)) > 0.7


def test_a_texts_degree_ignores_the_labels_of_its_duplicates(session):
    noise = np.tile(np.random.default_rng(0).random(DOCUMENT_COUNT) < 0.5, 2)
    texts = TEXTS + [f" {text.upper()}!" for text in TEXTS]
    degrees = compute_degrees(session, "learn(Cash, texts, labels=noise)", texts, noise=noise)
    assert roc_auc_score(noise, degrees) < 0.58
    assert degrees[:DOCUMENT_COUNT].tolist() == degrees[DOCUMENT_COUNT:].tolist()


def test_a_degree_depends_on_no_other_document(session):
    degrees = compute_degrees(session, "L")
    assert compute_degrees(session, "L", TEXTS[::-1]).tolist() == degrees[::-1].tolist()
    for index in (3, 250):
        np.testing.assert_equal(compute_degrees(session, "L", ["", TEXTS[index]]), [np.nan, degrees[index]])


def test_restarted_token_ids_change_nothing(session, monkeypatch):
    texts = [text + " " * 100 for text in TEXTS] * 50
    expected = compute_degrees(session, "learn(Cash, texts)", texts)
    monkeypatch.setattr(tokens, "MAX_TOKEN_TYPES", 10)
    reversed_degrees = compute_degrees(session, "learn(Cash, texts)", texts[::-1])
    assert reversed_degrees[::-1] == pytest.approx(expected, abs=1e-3)


def test_a_sampled_collection_keeps_every_label(session):
    texts, labels = ["other1 other2"] * 70_000 + TEXTS, [None] * 70_000 + LABELS
    session.eval('save learn(Cash, docs, labels=labels) to "a.qlset"', docs=texts, labels=labels)
    node = json.loads(Path("a.qlset").read_text())["nodes"][-1]
    assert len(node["fingerprints"]) == LABEL_COUNT and node["document_count"] < 51_000


def test_a_learned_set_combines(session):
    learned, listed = compute_degrees(session, "L"), compute_degrees(session, "Fear")
    assert compute_degrees(session, "L & Fear") == pytest.approx(np.minimum(learned, listed), abs=1e-6)
    assert compute_degrees(session, "~L") == pytest.approx(1 - learned, abs=1e-6)
    assert roc_auc_score(TOPICS == "cash", compute_degrees(session, "L - Fear")) > 0.97
    assert roc_auc_score(TRUTHS | (TOPICS == "code"), compute_degrees(session, "learn(L | Code, T)")) > 0.97


def test_a_learned_set_explains_itself(session):
    assert {word.rstrip("0123456789") for word in session.eval("words(L, 60)")["word"]} >= {"cash", "fear"}
    assert session.eval("member(fear30, L)") > 0.5 > session.eval("member(code30, L)")
    assert all(word.startswith("fear") for word in session.eval("words(L & Fear, 10)")["word"])
    reasons = session.eval("score(T, L, why=1)")["why"]
    assert np.mean([reason.startswith("fear") for reason in reasons[1::5]]) > 0.9


def test_negated_words_earn_nothing(session):
    texts = ["other1 fear7 fear8", "other1 not fear7 fear8"]
    affirmed, negated = compute_degrees(session, "learn(Cash, T, labels=T.label, negation=true)", texts)
    assert affirmed > 0.5 > negated
    with pytest.warns(QlsWarning, match="pass it to learn"):
        session.eval("score(T, L, negation=true)")


def test_labels_follow_their_rows(session):
    expected = compute_degrees(session, "L")
    session.eval("Coded = find r among T where r.id < 100 by r.id")
    for docs in ("T", '"posts.csv"'):
        assert (
            compute_degrees(session, f"learn(Cash, {docs}, labels=Coded.label)").tolist() == expected.tolist()
        )
    session.eval('save (find r among T by r.id) to "sorted.csv"')
    with pytest.raises(QlsError, match="order"):
        session.eval('learn(Cash, T, labels=table("sorted.csv").label)')


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([False] * DOCUMENT_COUNT, "no true value"),
        ([1] * DOCUMENT_COUNT, "no false value"),
        ([None] * DOCUMENT_COUNT, "no true value"),
        ([True] + [False] * (DOCUMENT_COUNT - 1), "too few labels to cross-validate: 1 true"),
        ([True, False] * 3 + [None] * (DOCUMENT_COUNT - 6), "too few labels to cross-validate"),
        ([0, 1, 2, 1] * 100, "row 3 of labels holds 2"),
        (["yes", "no"] * 200, "holds text"),
        ([True, False] * 10, "20"),
    ],
)
def test_invalid_labels(session, labels, message):
    with pytest.raises(QlsError, match=message):
        session.eval("learn(Cash, T, labels=labels)", labels=labels)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("learn(Cash, <cash1, cash2>)", "nothing to learn"),
        ('learn(Cash, <"cash1 fear1", "cash1 fear2">)', "needs 10 documents"),
        ("learn(span(Cash), T)", "subspace"),
        ("learn(Cash, T, encoder=default)", "hf: model"),
        ("score(T, L, method=count)", "no words to count"),
        ("dim(L)", "no subspace"),
        ('save L to "a.qls"', "learned set"),
        ('save Cash - Fear to "a.qlset"', "only word lists"),
        ('load_set("posts.csv")', "not a valid .qlset"),
    ],
)
def test_invalid_uses(session, code, message):
    with pytest.raises(QlsError, match=message):
        session.eval(code)
    assert [path.name for path in Path().iterdir()] == ["posts.csv"]


@pytest.mark.parametrize("expression", ["L", "(L | Code | Sport) & ~Snake - Fear", "learn(L, T)"])
def test_saving_and_pickling_preserve_degrees(session, topics, expression):
    expected = compute_degrees(session, expression).tolist()
    session.eval(f'save {expression} to "a.qlset"')
    assert compute_degrees(qlsets.Session(topics), 'load_set("a.qlset")').tolist() == expected
    copy = pickle.loads(pickle.dumps(session.eval(expression)))
    assert compute_degrees(qlsets.Session(topics), "S", S=copy).tolist() == expected


def test_a_saved_or_pickled_set_has_no_text(session):
    learned_set = session.eval(
        "learn(Cash, docs, labels=T.label)", docs=[f"{text} Zorblat" for text in TEXTS]
    )
    session.eval('save S to "a.qlset"', S=learned_set)
    assert b"zorblat" not in pickle.dumps(learned_set).lower()
    assert not any(word in Path("a.qlset").read_text().lower() for word in ("zorblat", "other", "fear"))


def test_a_saved_set_needs_its_model(session):
    session.eval('save L to "a.qlset"')
    with pytest.raises(QlsError, match="was learned with the model"):
        session.eval('load_set("a.qlset") @ default')


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2"),
        ('"weights": [', '"weights": [1, ', "invalid weights"),
        ('"weights"', '"other"', "lacks 'weights'"),
        ('"operands": [0]', '"operands": [1]', "not a valid"),
        ('"term_counts": [', '"term_counts": [-', "invalid term_counts"),
        ('"words": [', '"words": [1, ', "invalid words"),
        ("}]}", "", "not a valid"),
    ],
)
def test_a_damaged_file_is_refused(session, old, new, message):
    session.eval('save L to "a.qlset"')
    Path("b.qlset").write_text(Path("a.qlset").read_text().replace(old, new))
    with pytest.raises(QlsError, match=message):
        session.eval('load_set("b.qlset")')


def test_a_version_1_file_keeps_its_degrees():
    model = qlsets.Embedding(["tax", "wage", "cat", "dog"], [[4, 1, 0], [3, 2, 0], [0, 1, 4], [0, 2, 3]])
    path, texts = Path(__file__).with_name("version-1.qlset"), ["tax tax cat", "dog vat", "wage tax dog dog"]
    degrees = compute_degrees(qlsets.Session(model), "load_set(path)", texts, path=path)
    assert degrees == pytest.approx([0.8027, 0.0022, 0.5483], abs=1e-4)
