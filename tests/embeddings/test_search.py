"""Every scan implementation gives the same ranking as float64."""

import numpy as np
import pytest

import qlsets
from qlsets import Subspace
from qlsets.core.arrays import normalize_rows
from qlsets.embeddings import search
from qlsets.embeddings.search import batch_kernel, index_policy, kernels, quantized_index
from qlsets.embeddings.search.batch import find_nearest_batch
from qlsets.sets import subspace_search
from qlsets.sets.membership import SubspaceMembership

SIZE = 12_000


@pytest.fixture(params=[5, 32, 37, 300])
def float32_model(request):
    """Tight clusters, so that many scores differ by less than int8's resolution, and one outlier row."""
    rng = np.random.default_rng(request.param)
    centres = rng.standard_normal((40, request.param))
    matrix = centres[np.arange(SIZE) % 40] + 0.01 * rng.standard_normal((SIZE, request.param))
    matrix[7, 0] = 500
    matrix[100] = matrix[60]
    return qlsets.Embedding([f"w{row}" for row in range(SIZE)], matrix * rng.uniform(0.1, 9, (SIZE, 1)))


@pytest.fixture(params=["float32", "indexed", "indexed on disk", "int8", "indexed int8"])
def model(request, float32_model, monkeypatch, tmp_path):
    monkeypatch.setattr(index_policy, "INDEX_THRESHOLD_CELLS", 0 if "indexed" in request.param else 1 << 60)
    if "disk" in request.param:
        monkeypatch.setattr(quantized_index, "MAX_IN_MEMORY_BYTES", 0)
    if "int8" not in request.param:
        return float32_model
    float32_model.save(tmp_path / "small.qlm", dtype="int8")
    return qlsets.load(tmp_path / "small.qlm")


def assert_ranking_equals(ranking, scores, n, exclude=()):
    rows, actual_scores = ranking
    np.testing.assert_allclose(
        actual_scores, np.sort(np.delete(scores, exclude))[::-1][:n], rtol=0, atol=1e-12
    )
    np.testing.assert_allclose(actual_scores, scores[rows], rtol=0, atol=1e-12)
    assert not set(rows) & set(exclude)


def test_rankings_are_exact(model):
    vectors = normalize_rows(model.vectors(slice(None)).astype(float))
    for query in (vectors[60], -vectors[7], vectors[1] + vectors[2]):
        assert_ranking_equals(
            search.find_nearest(model, query, 10, [60]), vectors @ normalize_rows(query), 10, [60]
        )
    for size in (0, 1, 4, 11):
        for subspace in (span := Subspace.span(vectors[:size]), ~span):
            membership = SubspaceMembership(model, subspace)
            degrees, upper_bounds = subspace.members(vectors), membership.compute_score_bounds()
            assert (upper_bounds >= degrees).all()
            ranking = membership.find_top_rows(10, [0, 1], upper=upper_bounds)
            assert_ranking_equals(ranking, degrees, 10, [0, 1])
            assert list(membership.compute_percentiles(ranking[1], upper_bounds)) == pytest.approx(
                list(membership.compute_percentiles(ranking[1])), abs=1e-3
            )
    assert_ranking_equals(
        subspace_search.find_nearest_to_lines(model, -vectors[3:4], 5)[0], np.abs(vectors @ vectors[3]), 5
    )


def test_rankings_by_degree_are_exact(model):
    session, rows = qlsets.Session(model), np.arange(SIZE)
    lists = {
        "A": ["w60", "w7", "w1"],
        "B": [f"w{row}" for row in range(2, 40, 3)],
        "C": list(model.words[:200]),
    }
    for code in ("A", "A & B", "B - A", "~A | C", "A - (A & B)"):
        membership = session.eval(code, **lists).membership
        scores, upper_bounds = (
            membership.score_vectors(model.vectors(rows), rows),
            membership.compute_score_bounds(),
        )
        assert (upper_bounds >= scores).all()
        np.testing.assert_allclose(
            membership.compute_row_degrees(rows), membership.convert_to_degrees(scores), rtol=0, atol=1e-4
        )
        assert_ranking_equals(
            membership.find_top_rows(10, range(200)), membership.convert_to_degrees(scores), 10, range(200)
        )


@pytest.mark.parametrize(
    ("n", "candidate_rows"), [(1, None), (10, None), (400, None), (10, np.arange(9000, 50, -7))]
)
def test_a_batch_matches_single_queries(model, n, candidate_rows):
    excluded_rows = np.array([60, 100, 7, -1, *range(200, 233)])
    vectors = model.vectors(np.maximum(excluded_rows, 0))
    queries, rows, cosines = find_nearest_batch(model, vectors, n, excluded_rows, candidate_rows)
    assert queries.tolist() == np.repeat(np.arange(len(excluded_rows)), n).tolist()
    for query in (0, 1, 2, 3, len(excluded_rows) - 1):
        expected = search.find_nearest(model, vectors[query], n, [excluded_rows[query]], candidate_rows)
        np.testing.assert_allclose(cosines[queries == query], expected[1], rtol=0, atol=1e-12)
        assert excluded_rows[query] not in rows[queries == query]


def test_a_batch_in_which_every_word_ties(monkeypatch):
    monkeypatch.setattr(index_policy, "INDEX_THRESHOLD_CELLS", 0)
    model = qlsets.Embedding([f"w{row}" for row in range(SIZE)], np.ones((SIZE, 33)))
    _, rows, _ = find_nearest_batch(model, np.ones((140, 33)), 2, np.zeros(140, int))
    assert rows.tolist() == [1, 2] * 140


def test_the_quantized_index_is_used_after_the_threshold(monkeypatch):
    model = qlsets.Embedding([f"w{row}" for row in range(99)], np.random.default_rng(0).normal(size=(99, 32)))
    monkeypatch.setattr(index_policy, "INDEX_THRESHOLD_CELLS", 2 * 99 * 32)
    kernel_names = []
    for module, name in (
        (kernels, "scan_cosines"),
        (kernels, "scan_projections"),
        (batch_kernel, "_collect_pairs"),
    ):
        original = getattr(module, name)
        monkeypatch.setattr(
            module,
            name,
            lambda *arguments, original=original, name=name: (
                kernel_names.append(name) or original(*arguments)
            ),
        )
    for _ in range(3):
        assert not kernel_names
        search.find_nearest(model, model["w1"], 3)
    qlsets.Session(model).eval("words(<w1>, 3, own=true)")
    find_nearest_batch(model, model.vectors(np.arange(1)), 3, np.arange(1))
    assert kernel_names == ["scan_cosines", "scan_projections", "_collect_pairs"]


def test_a_large_first_batch_uses_the_quantized_index(monkeypatch):
    model = qlsets.Embedding([f"w{row}" for row in range(99)], np.random.default_rng(0).normal(size=(99, 32)))
    monkeypatch.setattr(index_policy, "INDEX_THRESHOLD_CELLS", 2 * 99 * 32)
    qlsets.Session(model).eval("nearest(queries, 1)", queries=list(model))
    monkeypatch.setattr(index_policy, "INDEX_THRESHOLD_CELLS", np.inf)
    assert index_policy.get_quantized_index(model) is not None


@pytest.mark.parametrize("n", [0, 1, SIZE - 1, SIZE + 5])
def test_any_number_of_rows(float32_model, n):
    assert len(search.find_nearest(float32_model, float32_model["w1"], n, [1, 2])[0]) == min(n, SIZE - 2)


def test_an_unwritable_cache_falls_back_to_numpy(float32_model, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("QLSETS_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(index_policy, "INDEX_THRESHOLD_CELLS", 0)
    monkeypatch.setattr(quantized_index, "MAX_IN_MEMORY_BYTES", 0)
    assert search.find_nearest(float32_model, float32_model["w7"], 1)[0].tolist() == [7]
