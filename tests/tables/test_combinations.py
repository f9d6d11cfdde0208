"""Values keep their meaning when reading, selecting, joining and saving are combined."""

import pytest
import xlsxwriter

from qlsets import QlsError, QlsWarning, Table


@pytest.mark.parametrize("number", [1.234, -0.05, 1.5e-7, 1e22])
def test_a_stored_number_keeps_its_value_beside_a_decimal_comma(session, tmp_path, number):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet().write_column("A1", ["x", number, "2,5", 3])
    session.eval('T = table("a.xlsx")')
    for code in ("T.x + 0", 'number(T.x, decimal=",")', "(find d among T where d.x != 7).x + 0"):
        assert session.eval(code) == [number, 2.5, 3]


@pytest.mark.parametrize("extension", ["csv", "tsv", "txt", "xlsx", "json", "parquet"])
def test_a_saved_selection_of_german_numbers_keeps_its_values(session, file, extension):
    session.eval("T = table(path)", path=file("a.csv", "id;x\n1;1.200\n2;1.500\n3;0,25\n"))
    session.eval(f'save find 2 d among T to "b.{extension}"')
    assert session.eval(f'table("b.{extension}").x + 0') == [1200, 1500]


def test_an_ambiguous_point_is_reported_by_extract_and_save(session, file):
    file("a.csv", "id;x\n1;1.200\n2;1.500\n")
    with pytest.raises(QlsError, match="decimal mark is ambiguous"):
        session.eval('extract(table("a.csv").x, ".+") + 0')
    with pytest.warns(QlsWarning, match="column x may be read back with decimal points"):
        session.eval('save table("a.csv") to "b.csv"')


def test_the_tables_of_a_directory_share_columns_in_any_letter_case(session, file):
    file("waves/a.csv", "id,x,text\n1,950,a\n")
    file("waves/b.csv", "ID;X;Text\n2;1.234;b\n")
    assert session.eval('table("waves")').columns == ("file", "id", "x", "text")
    assert session.eval('score("waves", <a>, column="text", method=count).id') == ["1", "2"]
    with pytest.raises(QlsError, match="decimal mark is ambiguous"):
        session.eval('table("waves").x + 0')


@pytest.mark.parametrize(
    "code",
    ["join(T, score(Sorted.text, <a>, method=count), on=row)", "join(Sorted, sample(T, 3), on=row)"],
)
def test_row_numbers_of_another_order_are_refused(session, code):
    table = Table.from_columns(x=[1, 2, 3], text=["a", "b", "c"])
    with pytest.raises(QlsError, match="another selection or order"):
        session.eval(f"Sorted = find d among T by d.x; {code}", T=table)


def test_the_hint_for_ambiguous_dates_has_their_separator(session, file):
    with pytest.raises(QlsError, match=r'format="%d\.%m\.%Y"'):
        session.eval('table(path).day < "2024-02-01"', path=file("a.csv", "day\n01.02.2024\n03.02.2024\n"))


def test_summaries_by_two_keys_in_different_orders_are_not_paired(session):
    table = Table.from_columns(party=list("aabb"), year=[1, 2, 1, 2], x=[1, 2, 3, 4], y=[5, 7, 9, 11])
    code = "Keys = table(T.party, T.year); A = summary(T.x, by=Keys); B = summary(T.y, by=Keys)"
    assert session.eval(f"{code}; B.mean - A.mean", T=table) == [4, 5, 6, 7]
    with pytest.raises(QlsError, match='on="party, year"'):
        session.eval(f"{code}; (find d among B by d.mean).mean - A.mean", T=table)


def test_groups_that_differ_invisibly_are_reported(session):
    table = Table.from_columns(party=["a", "a ", "é", "e\u0301", "b"], x=range(5))
    with pytest.warns(QlsWarning, match=r"separate groups differ only in .*: a, .*é"):
        session.eval("summary(T.x, by=T.party)", T=table)
