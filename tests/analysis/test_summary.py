"""`summary` and `difference`, compared with pandas and scipy on seeded random tables."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qlsets import QlsError, QlsWarning, Session, Table

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="xlsxwriter"),
}


def build_frame(seed):
    random = np.random.default_rng(seed)
    size = random.integers(60, 200)
    frame = pd.DataFrame(
        {
            "id": random.permutation(size),
            "party": random.choice(["Left", "Right", "Écolo", None], size),
            "year": random.choice([999, 1990, 2020], size),
            "arm": random.choice(["control", "treated", None], size, p=[0.5, 0.4, 0.1]),
            "x": (random.normal(size=size) + random.choice([0, 1e4])).round(4),
            "y": random.exponential(size=size).round(4),
        }
    )
    frame.loc[random.random(size) < 0.15, "x"] = np.nan
    return frame


def iter_expected_rows(frame, keys, measures):
    for key_values, group in frame.groupby(keys, dropna=False):
        for measure in measures:
            values = group[measure].dropna()
            interval = stats.ttest_1samp(values, 0).confidence_interval() if len(values) > 1 else [None] * 2
            row = (*key_values, measure, len(values), values.mean(), values.std(), *interval)
            yield tuple(None if pd.isna(cell) else cell for cell in row)


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("seed", range(3))
def test_summary_matches_pandas_after_a_join_and_a_filter(session, seed, extension):
    frame = build_frame(seed)
    WRITERS[extension](frame[["id", "party", "x"]], f"left.{extension}")
    WRITERS[extension](frame[["id", "year", "y"]].sort_values("id"), f"right.{extension}")
    session.eval(f'J = join(table("left.{extension}"), table("right.{extension}"), on=id)')
    session.eval("T = find d among J where d.y > 0.3 by d.y")
    table = session.eval("summary(T.x, T.y, by=table(T.party, T.year))")
    assert table.columns == ("party", "year", "measure", "n", "mean", "sd", "low", "high")
    expected_rows = iter_expected_rows(frame[frame.y > 0.3], ["party", "year"], ["x", "y"])
    for row, expected in zip(table.rows(), expected_rows, strict=True):
        assert (row[:3], row[3:]) == (expected[:3], pytest.approx(expected[3:], abs=1e-8))


@pytest.mark.parametrize("seed", range(10))
def test_difference_matches_scipy(session, seed):
    frame = build_frame(seed)
    for row in session.eval("difference(T.x, T.y, by=T.arm)", T=frame):
        a, b = (frame[row["measure"]][frame.arm == arm].dropna() for arm in ("treated", "control"))
        test = stats.ttest_ind(a, b, equal_var=False)
        expected = {
            "measure": row["measure"],
            "arm": "treated - control",
            "n_1": len(a),
            "n_2": len(b),
            "difference": a.mean() - b.mean(),
            "low": test.confidence_interval().low,
            "high": test.confidence_interval().high,
            "cohens_d": stats.ttest_ind(a, b).statistic * np.sqrt(1 / len(a) + 1 / len(b)),
            "p": test.pvalue,
        }
        assert row == pytest.approx(expected)


def test_one_measure_has_no_measure_column(session):
    frame = build_frame(0)
    table = session.eval("summary(T.x, by=T.year)", T=frame)
    assert table.columns == ("year", "n", "mean", "sd", "low", "high")
    assert list(session.eval("summary(x, by=g)", x=frame.x, g=frame.year).rows()) == list(table.rows())
    assert session.eval("summary(T.x).mean", T=frame) == pytest.approx([frame.x.mean()])
    assert session.eval("Gap = T.x - T.y; summary(Gap, T.y, T.y)", T=frame)["measure"] == ["Gap", "y", "y_2"]


SURVEY = Table.from_columns(
    label=["Sports", "World", "Sports", "", "World"],
    x=["9.50", "10", "", "-2", "10"],
    date=["2024-01-31 18:00", "2024-02-01", "2023-12-25", "", "2024-01-02"],
    n=["1.1", "1.10", "1.1", "NA", "1.10"],
)


def test_every_row_is_in_a_group(session):
    assert list(session.eval("summary(T.x, by=T.label)", T=SURVEY).rows()) == [
        ("Sports", 1, 9.5, None, None, None),
        ("World", 2, 10, 0, 10, 10),
        (None, 1, -2, None, None, None),
    ]
    months = session.eval("summary(T.x, by=T.date, per=month)", T=SURVEY)
    assert (months["month"], months["n"]) == (["2023-12", "2024-01", "2024-02", None], [0, 2, 1, 1])
    years = session.eval("summary(T.x, by=table(T.label, T.date), per=year)", T=SURVEY)
    assert (years["label"][:2], years["year"][:2]) == (["Sports", "Sports"], ["2023", "2024"])
    assert session.eval("summary(T.x, by=T.x > 0)", T=SURVEY)["x > 0"] == [False, True, None]
    assert session.eval("summary(T.x, by=T.n)", T=SURVEY)["n_2"] == ["1.1", "1.10", None]
    assert len(session.eval("summary(T.x, T.x, by=T.label)", T=SURVEY[:0])) == 0


def test_spelling_variants_of_a_group_are_reported(session):
    with pytest.warns(QlsWarning, match=r"final period: North, North\., north$"):
        table = session.eval("summary(x, by=g)", x=[1, 2, 3, 4], g=["north", "South", "North.", "North"])
    assert len(table) == 4


def test_equal_values_have_no_variance(session):
    table = Table.from_columns(x=[0.1] * 1000 + [0.7] * 1000, g=[False] * 1000 + [True] * 1000)
    assert session.eval("summary(T.x, by=T.g)", T=table)["sd"] == [0, 0]
    row = session.eval("difference(T.x, by=T.g)", T=table)[0]
    assert (row["g"], row["difference"]) == ("true - false", pytest.approx(0.6))
    assert [row[name] for name in ("low", "high", "cohens_d", "p")] == [None] * 4


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("summary(T.x, T.label)", "write by= before it"),
        ("summary(T.x, per=year)", "needs a column of dates"),
        ("summary(T.x, by=T.label, per=year)", "not dates"),
        ("difference(T.x, by=T.date)", "needs 2 groups, and date has 4"),
        ("difference(T.x, by=T.x < 99)", "has 1: true"),
        ("difference(T.x, by=T.label)", "x has 1 where label is Sports"),
    ],
)
def test_invalid_arguments(session, code, message):
    with pytest.raises(QlsError, match=message):
        session.eval(code, T=SURVEY)


def test_the_manual_reproduces_the_covid_survey(public_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("covid-survey.csv.gz", "covid-liwc.csv"):
        shutil.copy(public_data / "studies" / name, name)
    manual = (Path(__file__).parents[2] / "docs" / "statistics.md").read_text("utf-8")
    session = Session()
    session.eval(re.search(r"```qls covid.qls\n(.*?)```", manual, re.DOTALL)[1])
    frame = pd.read_csv("covid-survey.csv.gz").merge(pd.read_csv("covid-liwc.csv"), on="id")
    liwc, degree = (session.eval(f"agreement(S.{name}, S.anxiety)")[0] for name in ("anx", "Anxious"))
    assert liwc["pearson"] == pytest.approx(frame.anx.corr(frame.anxiety))
    assert round(liwc["pearson"], 2) == 0.33
    assert degree["pearson_low"] < liwc["pearson"] < degree["pearson_high"]
    gaps = {row["measure"]: row for row in session.eval("Gaps")}
    for name in ("anxiety", "anx", "sadness", "sad"):
        test = stats.ttest_ind(
            *(frame[name][frame.sex == sex] for sex in ("Male", "Female")), equal_var=False
        )
        assert (gaps[name]["low"], gaps[name]["high"]) == pytest.approx(tuple(test.confidence_interval()))
    assert gaps["Anxious"]["cohens_d"] == pytest.approx(gaps["anxiety"]["cohens_d"], abs=0.1)
    assert Path("ratings.pdf").read_bytes().startswith(b"%PDF")
