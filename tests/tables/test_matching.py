"""Aligning the columns of two tables, `join` and `sample`."""

import pytest

from qlsets import QlsError, QlsWarning, Table

T = Table.from_columns(id=["01", "02", "03", "04"], x=[0.9, 0.1, 0.8, 0.2], party=["a", "b", "a", None])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("High = T.x > 0.5; (find d among Sorted where High).id", ["01", "03"]),
        ("Sorted.x - T.x", [0, 0, 0, 0]),
        ("table(Sorted.id, T.party).party", ["a", "a", None, "b"]),
        ("T.x + (find 2 d among T by d.x).x", [1.8, None, 1.6, None]),
        ("(find 2 d among T by d.x).x + T.x", [1.8, 1.6]),
        ("Sorted.id == T.id", [True] * 4),
    ],
)
def test_selections_from_one_table_align_by_row(session, code, expected):
    assert session.eval(f"Sorted = find d among T by d.x; {code}", T=T) == expected


@pytest.mark.parametrize("extension", ["csv", "json", "parquet", "xlsx"])
def test_two_reads_of_one_file_align_by_row(session, tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    session.eval(f'save T to "{path}"', T=Table.from_columns(x=[1, 3, 3, 2], text=["red"] * 4))
    code = "(find d among table(path) by d.x).x - score(path, <red>, method=count).x"
    assert session.eval(code, path=path) == [0] * 4


@pytest.mark.parametrize(
    "code", ["T.x - U.y", "table(T, U.y)", "find d among T where U.y > 1", "-T.x * -U.y"]
)
def test_a_key_in_another_order_is_an_error(session, code):
    with pytest.raises(QlsError, match=r"join\(A, B, on=id\)"):
        session.eval(code, T=T, U=Table.from_columns(ID=[4, 3, 2, 1], y=[1, 1, 2, 2]))


def test_other_tables_align_by_position(session):
    for other in (Table.from_columns(y=[1, 2, 3, 4]), Table.from_columns(id=T["id"], y=[1, 2, 3, 4])):
        assert session.eval("U.y + (T.x > 0.5)", T=T, U=other) == [2, 2, 4, 4]
    with pytest.raises(QlsError, match=r"no row .* in common"):
        session.eval("A.x - B.x", A=T[:2], B=T[2:])


def test_word_columns_are_compared_row_by_row(session):
    tables = {"A": Table.from_columns(word=["cat", "dog"]), "B": Table.from_columns(word=["dog", "cat"])}
    assert session.eval("A.word == B.word", **tables) == [False, False]


def test_join_keeps_the_rows_of_the_first_table(session):
    parties = Table.from_columns(Party=["b", None, "a", "c"], seats=[2, 9, 1, 3])
    result = session.eval("join(T, P, on=party)", T=T, P=parties)
    assert (result.columns, result["seats"]) == ((*T.columns, "seats"), [1, 2, 1, None])
    assert session.eval("join(T, U, on=id).y", T=T, U=Table.from_columns(id=[4, 1], y=[7, 8])) == [
        8,
        None,
        None,
        7,
    ]


def test_join_takes_several_keys(session):
    left = Table.from_columns(party=["a", "a"], year=[1, 2])
    right = Table.from_columns(year=["2", "1"], party=["a", "a"], votes=[20, 10])
    assert session.eval('join(A, B, on="party, year").votes', A=left, B=right) == [10, 20]


def test_join_keeps_codes_with_one_value_apart(session):
    left, right = Table.from_columns(code=["1.10", "1.1"]), Table.from_columns(code=["1.1", "1.2"], y=[1, 2])
    assert session.eval("join(A, B, on=code).y", A=left, B=right) == [None, 1]


def test_join_reports_repeated_keys_differing_columns_and_no_match(session):
    with pytest.raises(QlsError, match="repeats the key party a, in rows 1 and 3"):
        session.eval("join(T, T, on=party)", T=T)
    with pytest.warns(QlsWarning, match="x as x_2"):
        result = session.eval("join(T, U, on=id)", T=T, U=Table.from_columns(id=["01"], x=[5], party=["a"]))
    assert result.columns == (*T.columns, "x_2")
    with pytest.warns(QlsWarning, match="matched no row"):
        session.eval("join(T, U, on=id)", T=T, U=Table.from_columns(id=["z"], y=[1]))


def test_a_sample_is_coded_in_a_workbook_and_joined_by_row(session, tmp_path):
    table = Table.from_columns(x=[row / 7 for row in range(50)], text=[f"text {row}" for row in range(50)])
    sample = session.eval("sample(T, 5)", T=table)
    assert list(sample) == list(session.eval("sample(T, 9, seed=1)", T=table))[:5]
    assert sample["row"] != session.eval("sample(T, 5, seed=2).row", T=table)
    session.eval(f'Label = S.x > 3; save table(S, Label) to "{tmp_path}/a.xlsx"', S=sample)
    joined = session.eval("join(T, table(path), on=row)", T=table, path=tmp_path / "a.xlsx")
    assert joined.columns == ("x", "text", "Label")
    assert joined["Label"] == [row / 7 > 3 if row + 1 in sample["row"] else None for row in range(50)]


@pytest.mark.parametrize(
    "code",
    [
        "score(T.party, <a>, method=count).tokens - U.y",
        'U.y - search(T.id, <"01", "02", "03", "04">, method=count).degree',
        "table(T.x, T.party).x - U.y",
        "(find d among table(table(T.x).x) by d.x).x - table(U.y).y",
    ],
)
def test_a_table_of_a_column_keeps_its_keys_for_the_order_check(session, code):
    with pytest.raises(QlsError, match=r"join\(A, B, on=id\)"):
        session.eval(code, T=T, U=Table.from_columns(id=[4, 3, 2, 1], y=[1, 1, 2, 2]))


def test_a_sorted_table_of_a_column_pairs_with_a_table_in_that_order(session):
    other = Table.from_columns(id=[1, 3, 4, 2], y=[0.9, 0.8, 0.2, 0.1])
    assert session.eval("(find d among table(T.x) by d.x).x - U.y", T=T, U=other) == [0] * 4


def test_a_pandas_index_in_another_order_is_an_error(session):
    frame = pytest.importorskip("pandas").DataFrame({"text": ["a", "a a", "a a a"], "size": [1, 2, 3]})
    code = "score(texts, <a>, method=count).tokens - U.size"
    assert session.eval(code, texts=frame.text, U=frame) == [0] * 3
    with pytest.raises(QlsError, match="index in different orders"):
        session.eval(code, texts=frame.text, U=frame[::-1])
