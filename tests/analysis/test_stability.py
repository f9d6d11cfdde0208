import numpy as np
import pytest

import qlsets
from qlsets.analysis.evaluation.stability import compare_variances


def simulate_runs(rng, deviation):
    """Return the cosines of 200 strongly correlated pairs in 30 runs."""
    return deviation * (rng.normal(size=(30, 1)) + 0.3 * rng.normal(size=(30, 200))) + np.arange(200)


def test_correlated_pairs_keep_the_false_positive_rate():
    rng = np.random.default_rng(0)
    rejections = [compare_variances(simulate_runs(rng, 1), simulate_runs(rng, 1)) < 0.05 for _ in range(400)]
    assert 0.02 < np.mean(rejections) < 0.08
    assert compare_variances(simulate_runs(rng, 1), simulate_runs(rng, 3)) < 0.01


@pytest.fixture
def run_stability(tmp_path):
    rng, topics_file = np.random.default_rng(0), tmp_path / "topics.txt"
    lines = (" ".join(f"t{row % 6}w{index}" for index in rng.integers(0, 12, 10)) for row in range(3000))
    topics_file.write_text("\n".join(lines))

    def run_query(options, pairs="t0w0 t0w1 9\nT0W0 t1w1 1\nt2w0 t2w3 8\nt0w0 t0w0 10\nt0w0 absent 0"):
        (tmp_path / "pairs").write_text(pairs)
        return qlsets.Session().eval(f'stability("{topics_file}", pairs="{tmp_path / "pairs"}", {options})')

    return run_query


def test_a_row_for_each_sampler(run_stability):
    table = run_stability("runs=3, dim=8, epochs=1, sample=0, threads=1")
    assert table["sampler"] == ["standard", "calibrated", "strict"]
    assert table["runs"] == table["pairs"] == [3, 3, 3]
    standard, *other_rows = table
    assert standard["change"] is standard["p"] is None
    for row in other_rows:
        assert row["change"] == pytest.approx(row["variance"] / standard["variance"] - 1)
        assert 0 < row["p"] < 1
        assert row["spearman"] > 0.49


def test_cbow_has_two_samplers_and_pairs_need_no_scores(run_stability):
    table = run_stability("runs=3, dim=8, epochs=1, arch=cbow", pairs="t0w0,t0w1\nt0w0,t1w1\n")
    assert (table["sampler"], table["pairs"]) == (["standard", "calibrated"], [2, 2])
    assert table["spearman"] == [None, None]


@pytest.mark.parametrize(
    ("options", "pairs", "message"),
    [
        ("runs=2", "a b 1", "at least 3 runs"),
        ("arch=svd", "a b 1", "has none"),
        ("runs=3", "x y 1", "no pair"),
        ("runs=3", "w x y z", "analogies"),
    ],
)
def test_invalid_queries_raise(run_stability, options, pairs, message):
    with pytest.raises(qlsets.QlsError, match=message):
        run_stability(options, pairs)
