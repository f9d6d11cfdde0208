"""A Dask DataFrame as the documents of `score` and `search`."""

import os
import signal
import time
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import qlsets

WORDS = ["wage", "debt", "price", "bank", "afraid", "panic", "river", "garden", "song", "the", "of", "train"]


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(1)
    texts = [" ".join(random.choice(WORDS, 6)) for _ in range(120)]
    # The codes of the first partition look like numbers, and those of the last do not.
    codes = [f"{row:03}" if row < 100 else f"x{row}" for row in range(120)]
    return pd.DataFrame({"code": codes, "text": texts}, index=np.arange(120) * 10)


@pytest.fixture(scope="module")
def money_session():
    session = qlsets.Session()
    session.eval("Money = <money, wage, debt>; Fear = <fear, afraid, panic>")
    return session


def test_score_is_lazy_and_equals_one_process(money_session, frame):
    code = "score(docs, Money, Money - Fear, extra, why=2)"
    scores = money_session.eval(code, docs=dd.from_pandas(frame, npartitions=5), extra={"song": 2})
    assert isinstance(scores, dd.DataFrame)
    expected = money_session.eval(code, docs=frame, extra={"song": 2}).to_pandas().assign(code=frame.code)
    actual = scores.compute()
    assert dict(actual.dtypes) == dict(scores.dtypes)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


def test_a_later_definition_does_not_change_a_lazy_result(frame):
    session = qlsets.Session()
    session.eval("S = <wage, debt>")
    expected = session.eval("score(docs, S)", docs=frame)["S"]
    scores = session.eval("score(docs, S)", docs=dd.from_pandas(frame.text, npartitions=3))
    session.eval("S = <river, garden>")
    assert list(scores.columns) == ["tokens", "known", "S"]
    assert scores.compute().S.tolist() == expected


def test_search_gives_the_best_rows_of_all_partitions(money_session, frame):
    query = money_session.compile("(search(docs, Money & Fear, 7)) @ default")
    actual, expected = query(docs=dd.from_pandas(frame, npartitions=5)), query(docs=frame)
    assert (actual["text"], actual["degree"]) == (expected["text"], expected["degree"])
    assert list(actual.to_pandas().index) == list(expected.to_pandas().index)


@pytest.mark.parametrize(
    "code",
    ["count(docs)", "score(docs, docs.text)", "T = score(docs, Money); T", "mean(score(docs, Money).Money)"],
)
def test_any_other_use_is_refused(money_session, frame, code):
    with pytest.raises(qlsets.QlsError, match="docs is a Dask collection"):
        money_session.eval(code, docs=dd.from_pandas(frame, npartitions=2))


def test_an_error_is_raised_before_any_task_runs(money_session, frame):
    with pytest.raises(qlsets.QlsError, match="no column body"):
        money_session.eval('score(docs, Money, column="body")', docs=dd.from_pandas(frame, npartitions=2))


def test_a_cluster_survives_a_killed_worker(frame, tmp_path):
    marker = tmp_path / "killed"

    def kill_one_worker(partition):
        if partition.index[0] == 600 and not marker.exists():
            time.sleep(0.2)
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    session = qlsets.Session()
    session.eval(
        "L = learn(<wage, debt>, docs, labels=labels)", docs=frame, labels=frame.text.str.contains("bank")
    )
    expected = session.eval("score(docs, L)", docs=frame)["L"]
    docs = dd.from_pandas(frame, npartitions=6)
    docs = docs.map_partitions(kill_one_worker, meta=docs)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # A cluster sets thread limits in the environment, which later tests' subprocesses would inherit.
    with mock.patch.dict(os.environ), LocalCluster(**options) as cluster, Client(cluster):
        assert session.eval("score(docs, L)", docs=docs).compute().L.tolist() == pytest.approx(
            expected, abs=2e-6
        )
        assert session.eval("search(docs, L, 3)", docs=docs)["degree"] == pytest.approx(
            sorted(expected)[:-4:-1], abs=2e-6
        )
    assert marker.exists()
