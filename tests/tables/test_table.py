import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from qlsets import QlsError, Table
from qlsets.tables import chunks as chunk_storage
from qlsets.tables.from_python import convert_python_table


def test_rows_columns_and_slices():
    cos = np.array([0.5, np.nan, 0.25])
    table = Table(["word", "cos"], [["a", "b", "c"], cos])
    cos[0] = table["word"][0] = 9
    assert table[0] == {"word": "a", "cos": 0.5}
    assert table[-2] == {"word": "b", "cos": None}
    assert list(table[::-2].rows()) == [("c", 0.25), ("a", 0.5)]
    for key in (3, None, "cosine"):
        with pytest.raises(QlsError):
            table[key]


def test_a_spilled_table_is_unchanged(monkeypatch):
    monkeypatch.setattr(chunk_storage, "_MAX_IN_MEMORY_BYTES", 100)
    chunks = [
        Table.from_columns(
            n=np.arange(start, start + 10), text=[f"é{row}" for row in range(start, start + 10)]
        )
        for start in (0, 10, 20)
    ]
    table = Table.concat([*chunks, Table.from_columns(late=[True])])
    rows = [(row, f"é{row}", None) for row in range(30)] + [(None, None, True)]
    assert list(table.rows()) == list(pickle.loads(pickle.dumps(table)).rows()) == rows
    assert list(table.take_rows([29, 3, 30, 3]).rows()) == [rows[29], rows[3], rows[30], rows[3]]
    assert pa.table(table).to_pylist() == list(table)
    assert [str(arrow_type) for arrow_type in pa.table(table).schema.types] == [
        "int64",
        "string_view",
        "bool",
    ]


def test_spilled_polars_columns_are_unchanged(monkeypatch):
    monkeypatch.setattr(chunk_storage, "_MAX_IN_MEMORY_BYTES", 10)
    frame = pl.DataFrame({"n": range(30), "text": [f"é{row}" for row in range(30)]})
    table = Table.concat(map(Table.from_polars, frame.iter_slices(10)))
    assert table.take_rows([29, 3, 12]).to_polars().equals(frame[[29, 3, 12]])


def test_tables_convert_to_polars_and_duckdb_and_from_polars():
    polars, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    table = Table.from_columns(word=["a", None], cos=np.array([0.5, np.nan]))
    frame = polars.DataFrame(table)
    assert frame.rows() == duckdb.from_arrow(table).fetchall() == [("a", 0.5), (None, None)]
    assert list(convert_python_table(frame)) == list(table)
    assert convert_python_table(frame["word"])["text"] == ["a", None]


def test_mixed_cells_convert_to_arrow_strings():
    table = Table.from_columns(a=["x", 1, None], b=[2**70, 1, None], c=[1, 0.5, None], d=["\ud83d", "", None])
    assert pa.table(table).to_pylist()[0] == {"a": "x", "b": str(2**70), "c": 1.0, "d": "\\ud83d"}


@pytest.mark.parametrize(
    "value",
    [
        ["a", None, float("nan"), "a"],
        pd.Series(["a", None, pd.NA, "a"], name="body"),
        [{"text": "a"}, {}, None, {"text": "a"}],
        {"text": ["a", None, None, "a"]},
        pa.table({"text": ["a", None, None, "a"]}),
    ],
)
def test_python_values_keep_their_rows(value):
    assert convert_python_table(value)["text"] == ["a", None, None, "a"]


def test_a_data_frame_keeps_its_index():
    frame = pd.DataFrame({"n": [1, 2], "day": pd.to_datetime(["2024-01-02", None])}, index=[7, 3])
    table = convert_python_table(frame)
    assert list(table.rows()) == [(1, "2024-01-02"), (2, None)]
    assert table.to_pandas()["n"].equals(frame["n"])


def run_without_module(module_name, code):
    check = f"assert {module_name!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", f"import qlsets, sys\n{code}\n{check}"], check=True)


def test_a_word_query_does_not_import_polars():
    query = "T = nearest(cat); find d among T where d.cos > mean(d.cos) by -d.cos"
    run_without_module("polars", f"list(qlsets.Session().eval({query!r}))")


def test_parquet_does_not_import_pyarrow(tmp_path):
    query = f'save nearest(cat) to "{tmp_path}/a.parquet"', f'mean(table("{tmp_path}/a.parquet").cos)'
    run_without_module("pyarrow", f"list(map(qlsets.Session().eval, {query!r}))")
