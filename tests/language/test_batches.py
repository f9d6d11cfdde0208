"""`nearest` and `cos` of many words preserve their input rows."""

import pandas as pd
import pytest

import qlsets

ignore_skipped_words = pytest.mark.filterwarnings("ignore:skipped")


@pytest.fixture(scope="module")
def session():
    return qlsets.Session()


def test_nearest_of_a_list_is_nearest_of_each_word(session):
    table = session.eval("nearest(<Cat, river>, 3)")
    assert table.columns == ("query", "word", "cos")
    assert table["query"] == ["Cat"] * 3 + ["river"] * 3
    single_tables = [session.eval("nearest(w, 3)", w=word) for word in ("cat", "river")]
    assert table["word"] == single_tables[0]["word"] + single_tables[1]["word"]
    assert table["cos"] == pytest.approx(single_tables[0]["cos"] + single_tables[1]["cos"], abs=1e-7)


@ignore_skipped_words
def test_nearest_keeps_duplicate_missing_and_unknown_words(session):
    table = session.eval(
        "nearest(ws, 1, among=<dog, sea>)", ws=pd.Series(["cat", "qqzz", None, "ocean", "cat"])
    )
    assert table["query"] == ["cat", "qqzz", None, "ocean", "cat"]
    assert table["word"] == ["dog", None, None, "sea", "dog"]


@pytest.mark.parametrize("query", ["nearest(<>)", "nearest(<cat>, 0)", "cos(<>, cat)", "cos(<>, <cat>)"])
def test_empty_input_gives_an_empty_table(session, query):
    assert len(session.eval(query)) == 0


@ignore_skipped_words
def test_cos_of_a_list_and_a_vector(session):
    cosine = session.eval("cos(cat, dog)")
    for query in "cos(ws, dog)", "cos(dog, ws)":
        assert session.eval(query, ws=["cat", "qqzz", "cat"])["cos"] == pytest.approx([cosine, None, cosine])


@ignore_skipped_words
def test_cos_pairs_columns_by_row_and_word_lists_by_cross_product(session):
    cosine = session.eval("cos(cat, dog)")
    by_row = session.eval("cos(a, b)", a=["qqzz", "cat", "cat"], b=["dog", "dog", "cat"])
    assert by_row["cos"] == pytest.approx([None, cosine, 1])
    all_pairs = session.eval("cos(<cat, dog>, <dog, cat>)")
    assert [row[:2] for row in all_pairs.rows()] == [
        ("cat", "dog"),
        ("cat", "cat"),
        ("dog", "dog"),
        ("dog", "cat"),
    ]
    assert all_pairs["cos"] == pytest.approx([cosine, 1, 1, cosine])
    with pytest.raises(qlsets.QlsError, match="2 and 1 rows"):
        session.eval("cos(a, b)", a=["cat", "dog"], b=["dog"])
    assert len(session.eval("cos(a | <>, b)", a=["cat", "dog"], b=["dog"])) == 2
