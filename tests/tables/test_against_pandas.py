"""Seeded random tables give pandas' results through every format, after filters and joins."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

FORMATS = ["csv", "german.csv", "tsv", "json", "parquet", "xlsx", "pandas", "polars"]


def build_frames(seed):
    random = np.random.default_rng(seed)
    row_count = int(random.integers(30, 600))

    def drop_some(values):
        return pd.Series(values).mask(random.random(row_count) < 0.1)

    left = pd.DataFrame(
        {
            "id": random.permutation(row_count) + 10**18,
            "group": drop_some(random.choice(["a", "B", "é, x", 'say "no"', "=1", "none"], row_count)),
            "code": random.choice(["1.1", "1.10", "1.2", "01"], row_count),
            "x": drop_some(random.normal(size=row_count).round(4)),
            "n": random.integers(-5, 50, row_count),
            "ok": drop_some(pd.array(random.random(row_count) < 0.5, "boolean")),
            "day": drop_some(
                pd.Timestamp("2023-11-13") + pd.to_timedelta(random.integers(0, 120, row_count), "D")
            ),
        }
    )
    right = pd.DataFrame({"id": left.id, "y": random.normal(size=row_count).round(4)})
    return left, right.sample(frac=0.7, random_state=seed)


def write_source(frame, format_name, path):
    """Write `frame` with pandas, and return what the query binds."""
    path = path.with_suffix(f".{format_name}")
    match format_name:
        case "pandas":
            return frame
        case "polars":
            return pl.from_pandas(frame)
        case "csv":
            frame.to_csv(path, index=False, na_rep="NA")
        case "german.csv":
            frame.to_csv(
                path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n"
            )
        case "tsv":
            frame.to_csv(path, index=False, sep="\t", date_format="%b %d, %Y")
        case "json":
            frame.to_json(path, orient="records", date_format="iso")
        case "parquet":
            frame.to_parquet(path, index=False)
        case "xlsx":
            with pd.ExcelWriter(
                path, "xlsxwriter", engine_kwargs={"options": {"strings_to_formulas": False}}
            ) as book:
                frame.astype({"id": str}).to_excel(book, index=False)
    return path


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format_name", FORMATS)
def test_a_study_matches_pandas(session, tmp_path, format_name, seed):
    left, right = build_frames(seed)
    right_format = FORMATS[(FORMATS.index(format_name) + seed) % len(FORMATS)]
    sources = {
        "a": write_source(left, format_name, tmp_path / "a"),
        "b": write_source(right, right_format, tmp_path / "b"),
    }
    result = session.eval(
        """Joined = join(table(a), table(b), on=id)
        find d among Joined where d.day >= "2023-12-01" and (d.ok or d.n > 10) by d.n""",
        **sources,
    )
    expected = left.merge(right, how="left", on="id")
    expected = expected[((expected.day >= "2023-12-01") & (expected.ok | (expected.n > 10))).fillna(False)]
    expected = expected.sort_values("n", ascending=False, kind="stable")
    saved_path = (
        tmp_path
        / f"saved.{['csv', 'parquet', 'xlsx', 'json', 'tsv'][(FORMATS.index(format_name) + seed) % 5]}"
    )
    session.eval(f'save T to "{saved_path}"', T=result)
    for table in (result, session.eval("table(path)", path=saved_path)):
        assert list(map(int, table["id"])) == expected.id.tolist()
        actual = table.to_pandas()
        for name in ("x", "n", "y"):
            np.testing.assert_allclose(actual[name], expected[name], rtol=1e-12)
        assert actual.group.fillna("").tolist() == expected.group.fillna("").tolist()
        assert pd.to_datetime(actual.day).tolist() == expected.day.tolist()

        def evaluate_query(code, table=table):
            return session.eval(code, T=table)

        for function, method in [("sum", "sum"), ("median", "median"), ("sd", "std"), ("max", "max")]:
            assert evaluate_query(f"{function}(T.x - T.y)") == pytest.approx(
                (expected.x - expected.y).agg(method)
            )
        assert evaluate_query("count(T.ok)") == expected.ok.sum()
        assert evaluate_query("count(T.group)") == expected.group.count()
        keys = {
            "T.group": expected.group,
            "T.code": expected.code,
            "T.day, per=month": expected.day.dt.to_period("M"),
        }
        for key_code, key in keys.items():
            groups = expected.x.groupby(key, dropna=False).agg(["count", "mean", "std"])
            summary = evaluate_query(f"summary(T.x, by={key_code})").to_pandas()
            np.testing.assert_allclose(summary[["n", "mean", "sd"]].astype(float), groups, atol=1e-12)
        pairs = expected[["x", "y"]].dropna()
        assert evaluate_query("agreement(T.x, T.y).pearson") == pytest.approx(
            [stats.pearsonr(pairs.x, pairs.y)[0]]
        )
