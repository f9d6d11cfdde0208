"""Each batched similarity method is compared with a single-pair reference implementation."""

import warnings
from collections import Counter

import numpy as np
import pytest

from qlsets import Embedding, QlsError, QlsWarning, Session, Subspace
from qlsets.analysis.similarity.pairs import METHODS, compute_similarities
from qlsets.core.arrays import normalize_rows
from qlsets.core.progress import route_progress

pytestmark = pytest.mark.filterwarnings("ignore:jaccard scores unrelated")


def make_model(size, dim):
    rng = np.random.default_rng(size)
    topics = rng.standard_normal((8, dim))
    matrix = (topics[np.arange(size) % 8] + rng.standard_normal((size, dim))) * rng.uniform(1, 3, (size, 1))
    return Embedding([f"w{row}" for row in range(size)], matrix, counts=10**6 // np.arange(1, size + 1))


@pytest.fixture(scope="module")
def model():
    return make_model(1200, 24)


@pytest.fixture(scope="module")
def pairs():
    """Texts with repeats and shared words, from one word to more than the space has dimensions."""
    rng = np.random.default_rng(0)
    sizes = [*rng.integers(1, 12, (150, 2)), (20, 20), (3, 90), (90, 90)]
    return [[[f"w{row}" for row in rng.integers(0, 60, size)] for size in pair] for pair in sizes]


def get_vectors(model, words):
    return np.array([model[word] for word in words], np.float64)


def compute_mean_cosine(a, b):
    return normalize_rows(a.mean(axis=0)) @ normalize_rows(b.mean(axis=0))


def compute_dynamax(a, b):
    x, y = (np.maximum((np.vstack([a, b]) @ side.T).max(axis=1), 0) for side in (a, b))
    return np.minimum(x, y).sum() / np.maximum(x, y).sum()


def compute_bertscore(a, b):
    cosines = normalize_rows(a) @ normalize_rows(b).T
    recall, precision = cosines.max(axis=1).mean(), cosines.max(axis=0).mean()
    return 2 * recall * precision / (recall + precision) if recall * precision > 0 else 0


@pytest.mark.parametrize(
    ("method", "reference"),
    [("mean", compute_mean_cosine), ("dynamax", compute_dynamax), ("bertscore", compute_bertscore)],
)
def test_baselines_follow_their_definitions(model, pairs, method, reference):
    expected = [reference(get_vectors(model, a), get_vectors(model, b)) for a, b in pairs]
    assert compute_similarities(model, pairs, method) == pytest.approx(expected, abs=1e-10)


def test_subspace_follows_its_definition(model, pairs):
    frequencies = model.counts / model.counts.sum()
    centre = frequencies @ model.matrix
    variances, axes = np.linalg.eigh(np.cov(model.matrix.T, aweights=frequencies, ddof=0))

    def fit_text(words):
        counts = Counter(words)
        vectors = (get_vectors(model, counts) - centre) @ axes / variances**0.4
        weights = np.linalg.norm(vectors, axis=1) * np.sqrt(list(counts.values()))
        weights /= 1e-3 + frequencies[model.words.find_all(counts)]
        unit_vectors, weights = normalize_rows(vectors), weights / weights.sum()
        scatter = unit_vectors.T * weights @ unit_vectors
        return unit_vectors, weights, scatter @ np.linalg.inv(scatter + 0.1 * np.eye(model.dim))

    def compute_coverage(a, b):
        cross_degrees, self_degrees = (np.sqrt(np.vecdot(a[0] @ side[2], a[0])) for side in (b, a))
        return a[1] @ np.minimum(cross_degrees / self_degrees, 1) ** 0.5

    def score_pair(a, b):
        f = 2 / (1 / compute_coverage(a, b) + 1 / compute_coverage(b, a))
        return max(0, (f + normalize_rows(a[1] @ a[0]) @ normalize_rows(b[1] @ b[0])) / 2)

    expected = [score_pair(fit_text(a), fit_text(b)) for a, b in pairs]
    assert compute_similarities(model, pairs) == pytest.approx(expected, abs=1e-5)


def compute_exact_jaccard(model, pairs, angle):
    return [
        Subspace.span(get_vectors(model, a), angle=angle).jaccard(Subspace.span(get_vectors(model, b)))
        for a, b in pairs
    ]


@pytest.mark.parametrize("angle", [0, 0.01, 30, 60, 89, None])
def test_jaccard_equals_the_algebra(model, pairs, angle):
    expected = compute_exact_jaccard(model, pairs, model.angle if angle is None else angle)
    assert compute_similarities(model, pairs, "jaccard", angle=angle).tolist() == expected


@pytest.mark.parametrize("angle", [0, 0.001, 45, 60])
def test_jaccard_equals_the_algebra_on_dependent_words(angle):
    x, y, z, w = np.random.default_rng(1).standard_normal((4, 30))
    dependent_vectors = [2 * x, x + y, x - y + z, x + 1e-4 * w, y + 1e-2 * z]
    vectors = [x, y, z, w, *dependent_vectors, np.eye(30)[0], np.eye(30)[:2].sum(0)]
    model = Embedding(["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"], vectors)
    rng = np.random.default_rng(2)
    pairs = [[rng.choice(list(model), rng.integers(1, 5)).tolist() for _ in "ab"] for _ in range(300)]
    assert compute_similarities(model, pairs, "jaccard", angle=angle).tolist() == compute_exact_jaccard(
        model, pairs, angle
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_score_depends_on_its_pair_alone(model, pairs, method, monkeypatch):
    batch_scores = compute_similarities(model, pairs, method)
    assert [compute_similarities(model, [pair], method)[0] for pair in pairs[::9]] == pytest.approx(
        batch_scores[::9]
    )
    assert compute_similarities(model, [(b, a) for a, b in pairs], method) == pytest.approx(batch_scores)
    monkeypatch.setattr("qlsets.analysis.similarity.pairs._STATIC_CHUNK_SIZE", 3000)
    reports = []
    with route_progress(reports.append):
        texts = ((" ".join(a).upper(), ", ".join(b)) for a, b in pairs)
        assert compute_similarities(model, texts, method) == pytest.approx(batch_scores)
    assert reports[-1].done == reports[-1].total == len(pairs)


@pytest.mark.parametrize("method", METHODS)
def test_the_same_words_score_exactly_one(model, pairs, method):
    assert set(
        compute_similarities(model, [(a, [word.upper() for word in a[::-1]]) for a, _ in pairs], method)
    ) == {1}


def test_long_texts_do_not_fill_the_space(model):
    first, also_first, second = ([f"w{row}" for row in range(start, 1200, 16)] for start in (0, 8, 1))
    assert Subspace.span(get_vectors(model, first)).dim == model.dim
    related, unrelated = compute_similarities(model, [(first, also_first), (first, second)])
    assert unrelated + 0.3 < related < 1


def test_a_small_vocabulary_is_not_whitened():
    model = Embedding(["cat", "kitten", "tax"], [[1, 0, 0], [1, 0.2, 0], [0, 0, 1]])
    related, unrelated = compute_similarities(model, [("cat", "kitten"), ("cat", "tax")])
    assert related > 0.9 and unrelated == 0


def test_a_case_variant_of_a_missing_stop_word_has_a_low_weight(model):
    cased = Embedding([*model.words[:-2], "Of", "Paris"], model.matrix, model.counts)
    stop_word_score, name_score = compute_similarities(cased, [("w900 of", "w900"), ("w900 paris", "w900")])
    assert stop_word_score > 0.95 > name_score


def test_unknown_words_are_skipped_with_one_warning(model):
    with pytest.warns(QlsWarning, match="2 unknown words: xx, yy") as caught:
        scores = compute_similarities(model, [("w1 xx", "w1"), ("xx yy", "w1"), ("", "w1"), ([], [])])
    assert len(caught) == 1
    assert scores[0] == 1 and np.isnan(scores[1:]).all()


@pytest.mark.parametrize("method", METHODS)
def test_nothing_to_score(model, method):
    assert compute_similarities(model, [], method).shape == (0,)
    assert np.isnan(compute_similarities(model, [("", "")], method)).all()


def test_jaccard_warns_of_high_dimensional_texts(model):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(QlsWarning, match="quarter of the 24 dimensions"):
            compute_similarities(model, [(model.words[:7], "w1")], "jaccard")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["w1", "w2"],), "pair 1 is not two texts"),
        (([("w1", "w2"), ("w1", "w2", 3.5)],), "pair 2 is not two texts"),
        (([("w1", None)],), "pair 1 holds None"),
        (([("w1", ["w2", 3])],), "neither a text nor a list of words"),
        ((None,), "a list of pairs"),
        (([], "dinamax"), "did you mean dynamax"),
        (([], "mean", "letters"), "tokenize must be one of"),
        (([], "jaccard", "words", 90), "from 0 to 89"),
    ],
)
def test_bad_arguments(model, arguments, message):
    with pytest.raises(QlsError, match=message):
        compute_similarities(model, *arguments)


@pytest.mark.parametrize("method", METHODS)
def test_the_language_agrees_with_the_batch(model, method):
    session = Session(model=model)
    session.eval("option angle = 70")
    expected = session.similarities([("w1 w1 w2 w11", "w9 w2"), (["w1", "w2"], "w9 w2")], method=method)
    for first, score in zip(['"W1, w1 w2 w11."', "<w1> | <w2>"], expected, strict=True):
        assert session.eval(f'similarity({first}, text("w9 w2"), method={method})') == pytest.approx(score)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ('similarity("", "w1")', "empty text"),
        ('similarity("xx", "w1")', "knows none of these words: xx"),
        ('similarity(<w1, xx>, "w1")', "unknown word: xx"),
        ('similarity(~<w1>, "w1")', "is a set"),
    ],
)
def test_invalid_queries_raise(model, query, message):
    with pytest.raises(QlsError, match=message):
        Session(model=model).eval(query)
