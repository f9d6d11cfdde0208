"""A column's type: how it is inferred, and that filters and exports keep it."""

import datetime
import decimal
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from qlsets import QlsError


@pytest.fixture
def read_column(session, file):
    def evaluate_query(cells, code="T", separator="\t"):
        rows = [f"{index}{separator}{cell}\n" for index, cell in enumerate(cells)]
        path = file("a.csv", f"id{separator}x\n" + "".join(rows))
        return session.eval(f"T = table(path); {code}", path=path)

    return evaluate_query


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10", "9.50", "", "NA", " -2 ", "−1e2"], [10.0, 9.5, None, None, -2.0, -100.0]),
        (["0,5", "1,200"], [0.5, 1.2]),
        (["1,234,567", "12"], [1234567, 12]),
        (["1.234,5", "12"], [1234.5, 12.0]),
        (["1.200", "2.125"], [1.2, 2.125]),
        (["900", "1,200"], ["900", "1,200"]),
        (["950", "1.200"], ["950", "1.200"]),
        (["1234567890123456789", ""], [1234567890123456789, None]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["007", "NA", "12"], ["007", None, "12"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["+4930123456"], ["+4930123456"]),
        (["1", "inf"], ["1", "inf"]),
        (["TRUE", "false", "-"], [True, False, None]),
        (["NA", "EU", ""], ["NA", "EU", None]),
        (["NA", "Male", "none"], [None, "Male", "none"]),
        (["1"] * 300 + ["0.5"], [1.0] * 300 + [0.5]),
        (["1"] * 300 + ["x"], ["1"] * 300 + ["x"]),
        (["01/02/2024", "03/04/2024"], ["01/02/2024", "03/04/2024"]),
        (["2024-01-31", "2024-02-30"], ["2024-01-31", "2024-02-30"]),
        (["31.1.2024", ""], [datetime.date(2024, 1, 31), None]),
    ],
)
def test_a_column_has_the_one_type_that_reads_every_cell(read_column, cells, expected):
    table = read_column(cells)
    assert repr(table.to_polars()["x"].to_list()) == repr(expected)
    assert table["x"] == cells


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000+09:00",
        "%Y-%m-%d %H:%M UTC",
        "%Y/%m/%d %I:%M:%S %p GMT-5",
        "%-m/%-d/%Y %-H:%M",
        "%d.%m.%Y, %H:%M",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%a, %d %b %Y %H:%M:%S -0800",
        "%B %-d, %Y at %-I:%M %p",
    ],
)
def test_a_time_keeps_its_clock_value_in_any_spelling(read_column, spelling):
    times = [datetime.datetime(2024, *fields) for fields in [(1, 31, 23, 30), (2, 1, 0, 30), (2, 1, 12, 5)]]
    cells = [time.strftime(spelling) for time in times]
    assert read_column(cells, 'T.x <= "2024-01-31"') == [True, False, False]
    assert read_column(cells, "(T.x - min(T.x)) * 1440") == pytest.approx([0, 60, 755])
    assert read_column(cells, "summary(T.id, by=T.x, per=month).n") == [1, 2]


def test_times_in_two_zones_are_ordered_as_instants(read_column):
    cells = ["2024-01-01 09:00+09:00", "2024-01-01 01:00Z"]
    assert read_column(cells, "(find d among T by d.x).id") == ["1", "0"]
    assert read_column(cells, 'T.x < "2024-01-01 00:30Z"') == [True, False]


@pytest.mark.parametrize(
    ("cells", "code", "message"),
    [
        (["1/2/2024"], 'T.x > "2024-01-01"', r"day may be first or second: use date\(x, format="),
        (["2024-01-01", "unknown"], 'T.x > "2024-01-01"', 'row 2 holds "unknown"'),
        (["95", "2,400"], "T.x > 100", r'row 2 holds "2,400", whose decimal mark .* number\('),
        (["1,5"], "number(T.x)", 'row 1 holds "1,5", not a number'),
        (["1/2/24"], 'date(T.x, format="%d/%m/%Y")', 'row 1 holds "1/2/24", not a date'),
        (["1704153600000"], 'date(T.x, format="unix")', "divide milliseconds"),
        (["1234567890123456789"], "T.x == 1234567890123456788", "long id in quotes"),
        (["1234567890123456789"], "T.x + 1", "too long for exact arithmetic"),
        (["a"], "date((find d among T where d.id > 9).x)", "holds text, not dates"),
        (["a"], 'extract(T.x, "(")', "not a valid regular expression"),
        (["a"], 'extract(T.x, "(?<=a)b")', "look-around"),
    ],
)
def test_an_ambiguous_or_invalid_cell_is_named(read_column, cells, code, message):
    with pytest.raises(QlsError, match=message):
        read_column(cells, code)


def test_labels_that_look_equal_are_one_group(read_column):
    cells = ["café", "cafe\u0301", " café "]
    assert read_column(cells, "summary(T.id, by=T.x).n") == [3]
    assert read_column(cells, 'T.x == "café"') == [True] * 3
    assert read_column(cells).to_pandas().x.tolist() == cells


def test_dates_stay_dates_in_a_workbook(read_column, tmp_path):
    cells = ["31.1.2024 09:30", "", "1.2.1850", "1.2.2024"]
    table = read_column(cells, f'save T to "{tmp_path}/b.xlsx"; T')
    saved = read_column([], f'table("{tmp_path}/b.xlsx")')
    assert saved.to_polars().equals(table.to_polars())
    assert saved.to_polars().schema["x"] == pl.Datetime


def test_explicit_conversions(read_column):
    assert read_column(["1.200", "950", ""], 'number(T.x, decimal=",")', ";") == [1200, 950, None]
    assert read_column(["1,200", "9.5"], "number(T.x)") == [1200, 9.5]
    assert read_column(["1/2/24", "NA"], 'date(T.x, format="%d/%m/%y")') == ["2024-02-01", None]
    assert read_column(["1706832000", ""], 'date(T.x, format="unix") >= "2024-02-02"') == [True, None]


def test_long_ids_are_compared_and_sorted_exactly(read_column):
    cells = ["1234567890123456788", "1234567890123456789"]
    assert read_column(cells, "(find d among T by d.x).x") == cells[::-1]
    assert read_column(cells, "T.x == max(T.x)") == [False, True]
    assert read_column(cells, "summary(T.id, by=T.x).n") == [1, 1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1/2/2024", "1/31/2024"], datetime.date(2024, 1, 2)),
        (["1,200", "0,5"], 1.2),
        (["12", "x"], "12"),
        (["12", "007"], "12"),
        (["NA", "EU"], "NA"),
    ],
)
def test_a_filter_keeps_the_type(read_column, cells, expected):
    table = read_column(cells, "find d among T where d.id == 0")
    for copy in (table, pickle.loads(pickle.dumps(table))):
        assert copy.to_polars()["x"].to_list() == [expected]


def test_csv_is_written_as_it_came_and_json_with_types(session, file, tmp_path):
    content = "id,price,day,ok\n007,9.50,31.1.2024,TRUE\n008,NA,1.2.2024,FALSE\n"
    session.eval(f'T = table(path); save T to "{tmp_path}/b.csv"', path=file("a.csv", content))
    session.eval(f'save table(path) to "{tmp_path}/b.json"', path=tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_text("utf-8-sig") == content
    assert json.loads((tmp_path / "b.json").read_text()) == [
        {"id": "007", "price": 9.5, "day": "2024-01-31", "ok": True},
        {"id": "008", "price": None, "day": "2024-02-01", "ok": False},
    ]


def test_parquet_with_numbers_as_strings_from_version_0_2_is_computed(session, tmp_path):
    pl.DataFrame({"x": ["0.5", "", "1.5"], "day": ["2024-01-31"] * 3}).write_parquet(tmp_path / "a.parquet")
    table = session.eval('find d among table(path) where d.day > "2024-01-01"', path=tmp_path / "a.parquet")
    assert (table["x"], session.eval("mean(T.x)", T=table)) == (["0.5", "", "1.5"], 1)


def test_parquet_keeps_its_types(session, tmp_path):
    frame = pl.DataFrame(
        {
            "p": pl.Series([0.7, 0.1], dtype=pl.Float32),
            "price": [decimal.Decimal("9.50"), None],
            "time": pl.Series([datetime.datetime(2024, 2, 1)] * 2).dt.replace_time_zone("Asia/Tokyo"),
            "tags": [["a"], []],
            "party": pl.Series(["b", "a"], dtype=pl.Categorical),
        }
    )
    frame.write_parquet(tmp_path / "a.parquet")
    condition = 'd.p >= 0.7 and d.price == 9.5 and d.time == "2024-02-01" and d.party == "b"'
    code = f'save find d among table(path) where {condition} to "{tmp_path}/b.parquet"'
    session.eval(code, path=tmp_path / "a.parquet")
    saved = pl.read_parquet(tmp_path / "b.parquet")
    assert (saved.schema, saved.rows()) == (frame.schema, frame[:1].rows())


@pytest.mark.parametrize(
    "index",
    [
        pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-02"]),
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2), ("b", 3)], names=["key", "n"]),
        pd.period_range("2024-01", periods=3, freq="M"),
    ],
)
def test_pandas_keeps_its_index_and_dtypes(session, index):
    columns = {
        "id": pd.array([1234567890123456789, None, 1], "Int64"),
        "zip": ["10001", "NA", None],
        "party": pd.Categorical(["b", "a", "b"], ["b", "a"], ordered=True),
        "time": pd.date_range("2024-03-30", periods=3, tz="Europe/Paris"),
        "x": np.array([0.1, 0.7, 0.9], np.float32),
    }
    frame = pd.DataFrame(columns, index)
    code = "find d among score(T, <red>, method=count) where d.x >= 0.7 by d.time"
    result = session.eval(code, T=frame.assign(text="red")).to_pandas()
    pd.testing.assert_frame_equal(result[list(columns)], frame.iloc[[2, 1]], check_freq=False)


def test_any_arrow_stream_is_a_table(session):
    duckdb = pytest.importorskip("duckdb")
    arrow_table = pa.table({"x": [1.5, None, 2.5], "text": ["a", "b", "c"]})
    relation = duckdb.sql("select * from (values (1.5, 'a'), (null, 'b'), (2.5, 'c')) t(x, text)")
    for source in (relation, arrow_table, arrow_table.to_reader(), arrow_table.to_batches()[0]):
        assert session.eval("(find d among T by d.x).text", T=source) == ["c", "a"]


def test_a_date_out_of_range_names_its_column(session):
    with pytest.raises(QlsError, match="column valid_to has a date outside"):
        session.eval("T", T=pl.DataFrame({"valid_to": pl.Series([2**31 - 1]).cast(pl.Date)}))
