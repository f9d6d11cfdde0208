import numpy as np
import pandas as pd
import pytest
from qlsets.repl.display.rendering import render_value
from qlsets.repl.display.text import Page, join_plain_text
from scipy import stats
from sklearn import metrics

from qlsets import QlsError

CASES = {
    "auc": ("x", "truth", lambda x, y: metrics.roc_auc_score(y, x)),
    "average_precision": ("x", "truth", lambda x, y: metrics.average_precision_score(y, x)),
    "precision": ("predicted", "truth", lambda x, y: metrics.precision_score(y, x)),
    "recall": ("predicted", "truth", lambda x, y: metrics.recall_score(y, x)),
    "f1": ("predicted", "truth", lambda x, y: metrics.f1_score(y, x)),
    "kappa": ("predicted", "truth", metrics.cohen_kappa_score),
    "pearson": ("x", "rating", lambda x, y: stats.pearsonr(x, y).statistic),
    "spearman": ("x", "rating", lambda x, y: stats.spearmanr(x, y).statistic),
}


def build_frame(seed, size=300, decimals=1):
    random = np.random.default_rng(seed)
    truth = random.random(size) < 0.3
    x = (random.normal(size=size) + truth).round(decimals)
    rating = (x + random.normal(size=size)).round()
    return pd.DataFrame({"truth": truth, "x": x, "predicted": x > 0.8, "rating": rating})


@pytest.mark.parametrize("name", CASES)
def test_metrics_and_intervals_match_scipy_and_scikit_learn(session, name):
    x, y, compute_metric = CASES[name]
    for seed in range(4):
        frame = build_frame(seed)
        row = session.eval(f"agreement(T.{x}, T.{y})", T=frame)[0]
        assert row[name] == pytest.approx(compute_metric(frame[x], frame[y]))
    expected = stats.bootstrap(
        (frame[x], frame[y]), compute_metric, paired=True, n_resamples=300, method="percentile", rng=0
    ).confidence_interval
    tolerance = (expected.high - expected.low) / 7
    assert (row[f"{name}_low"], row[f"{name}_high"]) == pytest.approx(tuple(expected), abs=tolerance)


def test_intervals_of_a_large_table_have_the_analytic_width(session):
    frame = build_frame(0, 50_000, 9)
    row = session.eval("agreement(T.x, T.rating)", T=frame)[0]
    expected = stats.pearsonr(frame.x, frame.rating).confidence_interval()
    assert (row["pearson_low"], row["pearson_high"]) == pytest.approx(tuple(expected), abs=7e-4)


def test_columns_depend_on_the_types(session):
    frame = build_frame(0)
    frame.loc[::10, "x"] = np.nan
    for arguments, expected in {
        "T.x, T.truth": ("auc", "average_precision"),
        "T.x > 0, T.truth * 1": ("precision", "recall", "f1", "kappa"),
        "T.x, T.truth * 1": ("auc", "average_precision", "pearson", "spearman"),
    }.items():
        table = session.eval(f"agreement({arguments})", T=frame)
        assert (table.columns[2::3], table["n"], table["skipped"]) == (expected, [270], [30])
    auc = session.eval("agreement(T.x, T.truth).auc", T=frame)
    for labels in (frame.truth, list(frame.truth), frame.truth.to_numpy(), frame.truth * 1):
        assert session.eval("agreement(T.x, y).auc", T=frame, y=labels) == auc


def test_one_correct_prediction_does_not_make_precision_certain(session):
    frame = pd.DataFrame({"predicted": np.arange(9) < 1, "truth": np.arange(9) < 3})
    row = session.eval("agreement(T.predicted, T.truth)", T=frame)[0]
    assert (row["precision"], row["precision_high"], row["recall"]) == (1, 1, pytest.approx(1 / 3))
    assert row["precision_low"] == pytest.approx(stats.beta(1.5, 0.5).ppf(0.025), abs=0.05)


def test_a_terminal_shows_one_metric_per_line(session):
    table = session.eval("agreement(T.predicted, T.truth)", T=build_frame(0))
    lines = "\n".join(map(join_plain_text, render_value(table, Page(60, is_styled=True)))).splitlines()
    assert [line.split()[0] for line in lines] == ["metric", "precision", "recall", "f1", "kappa", "n"]
    assert f"{table[0]['recall_high']:.4f}" in lines[2]
    assert max(map(len, lines)) <= 60


def test_undefined_metrics_are_empty(session):
    row = session.eval("agreement(T.x > 99, T.truth)", T=build_frame(0))[0]
    assert (row["precision"], row["precision_low"], row["recall"], row["kappa"]) == (None, None, 0, 0)
    row = session.eval("agreement(T.x * 0 + 0.1, T.rating)", T=build_frame(0))[0]
    assert (row["pearson"], row["spearman_high"]) == (None, None)
    with pytest.raises(QlsError, match="false in every row"):
        session.eval("agreement(T.x, T.x > 99)", T=build_frame(0))


def test_rows_chosen_for_their_uncertainty_are_skipped(session):
    frame = build_frame(0).assign(sampling=["random"] * 200 + ["uncertainty"] * 100)
    row = session.eval("agreement(T.x, T.truth)", T=frame)[0]
    assert row == session.eval("agreement(T.x, T.truth)", T=frame[:200])[0] | {"skipped": 100}
