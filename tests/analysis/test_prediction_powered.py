"""`summary(x, labels=)`, compared with ppi_py and checked by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qlsets import QlsError, QlsWarning


def build_frame(seed, size=3000, label_count=200, intercept=-1.0):
    """`x` ranks rows well but underestimates the share of `truth`. `label` has a random sample of it."""
    random = np.random.default_rng(seed)
    logits = 2.5 * random.normal(size=size) + intercept
    frame = pd.DataFrame(
        {"x": 1 / (1 + np.exp(1 - logits)), "truth": 1.0 * (random.logistic(size=size) < logits)}
    )
    frame["rating"] = frame.x + random.normal(0.2, 0.2, size)
    frame["group"] = random.choice(["a", "b"], size)
    return keep_labels(frame, random.choice(size, label_count, replace=False))


def keep_labels(frame, rows):
    return frame.assign(label=frame.truth.where(frame.index.isin(rows)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("target", "tolerance"), [("rating", 0.01), ("truth", 0.1)])
def test_estimates_match_ppi_py(session, seed, target, tolerance):
    ppi_py = pytest.importorskip("ppi_py")
    frame = build_frame(seed, label_count=400)
    frame["label"] = frame[target].where(frame.label.notna())
    table = session.eval("summary(T.x, by=T.group, labels=T.label)", T=frame)
    assert table.columns == ("group", "n", "labelled", "mean", "low", "high")
    for row, (_, group) in zip(table, frame.groupby("group"), strict=True):
        labelled, unlabelled = group.dropna(), group[group.label.isna()]
        arguments = labelled.label.to_numpy(), labelled.x.to_numpy(), unlabelled.x.to_numpy()
        low, high = np.ravel(ppi_py.ppi_mean_ci(*arguments, alpha=0.05))
        assert (row["n"], row["labelled"]) == (len(group), len(labelled))
        assert row["mean"] == pytest.approx(ppi_py.ppi_mean_pointestimate(*arguments).item())
        assert (row["low"], row["high"]) == pytest.approx((low, high), abs=tolerance * (high - low))


@pytest.mark.parametrize(("intercept", "min_variance_ratio"), [(-1, 1.5), (-6.5, 1)], ids=["common", "rare"])
def test_coverage_and_variance(session, intercept, min_variance_ratio):
    """Each group is one replication: 1,000 rows of a large population, of which 200 are labelled."""
    frame = build_frame(0, 1_000_000, 0, intercept)
    frame = keep_labels(frame.assign(group=frame.index // 1000), frame.index[::5])
    table = session.eval("summary(T.x, by=T.group, labels=T.label)", T=frame).to_pandas()
    assert 0.93 <= ((table.low <= frame.truth.mean()) & (frame.truth.mean() <= table.high)).mean() <= 0.97
    mean_squared_error = ((table["mean"] - frame.truth.mean()) ** 2).mean()
    assert frame.groupby("group").label.mean().var() / mean_squared_error > min_variance_ratio


@pytest.mark.parametrize("x", ["T.x * 0", "1 - T.x", "T.x / 0"])
def test_a_useless_prediction_leaves_the_mean_of_the_labels(session, x):
    frame = build_frame(0)
    row = session.eval(f"summary({x}, labels=T.label)", T=frame)[0]
    expected = stats.binomtest(int(frame.label.sum()), 200).proportion_ci(method="wilson")
    assert (row["n"], row["mean"]) == (3000, pytest.approx(frame.label.mean()))
    assert (row["low"], row["high"]) == pytest.approx(tuple(expected), abs=1e-3)


def test_a_plot_is_named_after_the_labels(session):
    plot = session.eval("Economic = T.label == 1; plot(summary(T.x, labels=Economic))", T=build_frame(0))
    assert repr(plot) == "<Plot: mean of Economic in 1 group>"


def test_a_label_that_is_never_true_has_an_interval(session):
    row = session.eval("summary(T.x, labels=T.label > 1)", T=build_frame(0))[0]
    assert (row["mean"], row["low"], row["high"]) == pytest.approx((0, 0, 0.019), abs=1e-3)


@pytest.mark.parametrize(
    "select_rows",
    [
        lambda frame: frame.x.nlargest(100).index,
        lambda frame: (frame.x - 0.5).abs().nsmallest(100).index,
        lambda frame: frame.index[frame.truth == 1][:100],
        lambda frame: [*frame.x.nlargest(100).index, *frame.index[:100]],
    ],
    ids=["highest", "least certain", "positives", "half random"],
)
def test_rows_selected_by_score_are_refused(session, select_rows):
    frame = build_frame(0)
    with pytest.raises(QlsError, match="not a random sample: x is distributed differently"):
        session.eval("summary(T.x, labels=T.label)", T=keep_labels(frame, select_rows(frame)))


def test_the_first_rows_are_refused_unless_the_table_is_shuffled(session):
    frame = keep_labels(build_frame(0), range(200))
    assert session.eval("summary(T.x, labels=T.label)", T=frame)["labelled"] == [200]
    frame.loc[1000:1500, "x"] /= 4
    with pytest.raises(QlsError, match="concentrated in one part of the table"):
        session.eval("summary(T.x, labels=T.label)", T=frame)


def test_groups_may_be_sampled_at_different_rates(session):
    frame = build_frame(0).assign(group=lambda frame: frame.x > 0.8)
    frame = keep_labels(frame, frame.groupby("group").sample(100, random_state=0).index)
    assert session.eval("summary(T.x, by=T.group, labels=T.label)", T=frame)["labelled"] == [100, 100]
    with pytest.raises(QlsError, match="not a random sample"):
        session.eval("summary(T.x, labels=T.label)", T=frame)


@pytest.mark.parametrize("labels", ["T.label", "T.label == 1", "not (0 == T.label)"])
def test_rows_chosen_for_their_uncertainty_do_not_count(session, labels):
    frame = build_frame(0)
    expected = session.eval("summary(T.x, labels=T.label)", T=frame)[0]
    frame["sampling"] = np.where(frame.label.notna(), "random", None)
    rows = (frame.x[frame.label.isna()] - 0.5).abs().nsmallest(300).index
    frame.loc[rows, "label"], frame.loc[rows, "sampling"] = frame.truth[rows], "uncertainty"
    assert session.eval(f"summary(T.x, labels={labels})", T=frame)[0] == expected


def test_a_group_with_too_few_labels_is_named(session):
    frame = build_frame(0)
    frame.loc[:30, "group"] = "tiny"
    with pytest.warns(QlsWarning, match="1 group with fewer than 10 labels: tiny"):
        table = session.eval("summary(T.x, T.x > 0.5, by=T.group, labels=T.label)", T=frame)
    assert [mean is None for mean in table["mean"]] == [False] * 4 + [True] * 2
    with pytest.raises(QlsError, match="needs 10 randomly drawn labels, and label has 9"):
        session.eval("summary(T.x, labels=T.label)", T=build_frame(0, label_count=9))


def test_a_condition_that_fills_the_unlabelled_rows_is_reported(session):
    frame = build_frame(0).assign(topics=lambda frame: frame.label.map({0: "sport", 1: "money tax"}))
    with pytest.warns(QlsWarning, match="every row counts as labelled"):
        session.eval('summary(T.x, labels=has(T.topics, "money"))', T=frame)
