"""Columns, and `find` over rows."""

import pandas as pd
import pytest

from qlsets import QlsError, QlsWarning, Table
from qlsets.lexicons.dictionary import Dictionary

# Every cell is text, as it is when it comes from a CSV file.
T = Table.from_columns(
    id=["001", "002", "010", "011", "100"],
    label=["Sports", "World", "Sports", "", "World"],
    x=["9.50", "10", "", "-2", "10"],
    y=["1", "0", "4", "NA", "2"],
    date=["2024-01-31 18:00", "2024-02-01", "2023-12-25", "", "2024-01-02"],
    ok=["TRUE", "FALSE", "", "TRUE", "TRUE"],
)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("T.x - T.y", [8.5, 10, None, None, 8]),
        ("1 + T.x / T.y", [10.5, None, None, None, 6]),
        ("abs(-T.x) * 2", [19, 20, None, 4, 20]),
        ("min(3, T.x, T.y)", [1, 0, None, None, 2]),
        ("T.x - max(T.x)", [-0.5, 0, None, -12, 0]),
        ("T.x < 10", [True, False, None, True, False]),
        ('T.x < "10"', [True, False, None, True, False]),
        ('"Sports" == T.label', [True, False, True, None, False]),
        ('T.label == ""', [False, False, False, True, False]),
        ('T.y == "" or T.y != "1"', [False, True, True, True, True]),
        ('T.id == "010" or T.id == 1', [True, False, True, False, False]),
        ('T.date <= "2024-01-31"', [True, False, True, None, True]),
        ('"2024-01-31 12:00" < T.date', [True, True, False, None, False]),
        ("T.date >= T.date and T.date - T.date == 0", [True, True, True, None, True]),
        ("T.ok and T.y > 1", [False, False, None, None, True]),
        ("not T.ok or T.y > 1", [False, True, True, None, True]),
        ("T.ok == true", [True, False, None, True, True]),
        ("(T.x > 0) + (T.y > 0)", [2, 1, None, None, 2]),
        ('count(T.label == "World")', 2),
        ("count(T.y) + count(T.label) + count(T.date)", 12),
        ("mean(T.ok)", 0.75),
        ("count(T.ok)", 3),
        ("T.LABEL == T.Label", [True, True, True, None, True]),
        ("sum(T.x) + median(T.y)", 29),
        ("sd(T.ok)", 0.5),
        ("floor(T.x / 4)", [2, 2, None, -1, 2]),
        ("log(T.y) >= log(2)", [False, None, True, None, True]),
        ("floor(-0.5)", -1),
        ("min(T.date)", "2023-12-25"),
        ("max(T.date) - min(T.date)", 38),
        ("T.date == max(T.date)", [False, True, False, None, False]),
        ("min(T.date, max(T.date)) == T.date", [True, True, True, None, True]),
        ('T.date < "2024-02"', [True, False, True, None, True]),
        ('extract(T.date, "(\\d{4})") + 1', [2025, 2025, 2024, None, 2025]),
        ('extract(T.label, "[A-Z]")', ["S", "W", "S", None, "W"]),
        ("number(T.id)", [1, 2, 10, 11, 100]),
    ],
)
def test_columns(session, code, expected):
    assert session.eval(code, T=T) == expected
    assert session.compile(code)(T=T) == expected


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("T.label + 1", 'holds text, not numbers\nhint: row 1 holds "Sports"'),
        ("T.date > 2023", "holds dates, not numbers"),
        ('T.date > "01/02/2024"', "is not a date"),
        ('T.label > "T"', 'row 1 holds "Sports"'),
        ("T.label <= T.label", 'row 1 holds "Sports"'),
        ("sd((find 1 d among T by d.x).x)", "at least 2 numbers"),
        ("log(0)", "positive number"),
        ("sample(T, 6)", "cannot sample 6 rows from a table of 5"),
        ("T.date > T.x", "date holds dates, not numbers"),
        ("T.label == Sports", 'a text goes in quotes: "Sports"'),
        ("T.x and T.ok", "not truth values"),
        ("T.x + nearest(cat, 3).cos", "x has 5 rows and cos has 3 rows"),
        ("assert T.x > 0", "5 rows, not one truth value"),
        ("find d among T where d.x", "not truth values"),
        ("find d among T by nearest(cat, 3).cos", "among has 5 rows and cos has 3 rows"),
        ("find d among T where d.x > 0 by cos(d, cat)", "both as a row and as a word"),
        ("summary(T.x, by=T.label, per=year)", "not dates"),
        ("agreement(T.x, T.label)", "compare it with a text in quotes"),
        ('agreement(T.x, T.label == "Arts")', "false in every row"),
        ("plot(T)", "needs the columns mean, low and high"),
    ],
)
def test_invalid_column_operations(session, code, message):
    with pytest.raises(QlsError, match=message):
        session.eval(code, T=T)


def test_a_label_in_another_case_warns(session):
    with pytest.warns(QlsWarning, match='there is "Sports"'):
        session.eval('T.label == "sports"', T=T)


def test_a_single_row_gives_a_scalar(session):
    session.eval("One = nearest(cat, 1); assert One.cos > 0 and 1 < 2")
    assert session.eval("One.cos > 2") is False
    assert session.eval("One.cos - One.cos") == 0
    assert len(session.eval("find w where cos(w, cat) >= One.cos - 1e-9")) == 2


def test_two_word_columns_are_word_lists(session):
    session.eval("a = nearest(cat, 4).word; b = nearest(cat, 2).word")
    assert session.eval("dim(a - b) == 2 and b <= a") is True


@pytest.mark.parametrize(
    ("clauses", "ids"),
    [
        ("d among T", "001 002 010 011 100"),
        ("d among T by d.x", "002 100 001 011"),
        ("2 d among T by -d.date", "010 100"),
        ('d among T where d.label != "World" by d.y', "010 001"),
        ("d among T where d.x > mean(d.x) and d.ok", "001 100"),
        ("1 d among (find d among T where d.ok) by d.x", "100"),
        ("d among T where good(d)", "001 100"),
        ("d among T where d.x > 99", ""),
    ],
)
def test_find_returns_unmodified_rows(session, clauses, ids):
    rows = {row["id"]: row for row in T}
    result = session.eval(f"def good(r) = r.x > 0 and r.y > 0; find {clauses}", T=T)
    assert (result.columns, list(result)) == (T.columns, [rows[key] for key in ids.split()])


def test_find_among_a_table_still_takes_its_words(session):
    result = session.eval(
        "def best(U) = find 1 w among U by cos(w, plum); best(U)", U=Table.from_columns(word=["cat", "plum"])
    )
    assert list(result) == [{"word": "plum", "score": 1}]


def test_a_dictionarys_category_is_a_word_list(session):
    moral = Dictionary({"care.vice": {"cat": 1.0, "dog": 1.0}, "fear": {"lion": 1.0}})
    assert session.eval('def f(d) = count(d."care.vice" | d.fear); f(D)', D=moral) == 3
    with pytest.raises(QlsError, match="did you mean fear"):
        session.eval("D.feer", D=moral)
    with pytest.raises(QlsError, match="a category is a word list"):
        session.eval("member(cat, D)", D=moral)


@pytest.mark.parametrize("wrap", [list, pd.Series, lambda texts: pd.Series(texts, dtype="string")])
def test_texts_from_python_keep_their_rows(session, wrap):
    texts = wrap(["red cat", None, "red cat", "dog"])
    for code, docs in (
        ("D", texts),
        ("D", pd.DataFrame({"text": texts})),
        ("D.a", pd.DataFrame({"a": texts})),
    ):
        assert session.eval(f"score({code}, Color).tokens", D=docs) == [2, 0, 2, 1]
    assert session.eval("count(D)", D=texts) == 2


def test_a_computed_column_is_saved_alone_or_beside_its_table(session, tmp_path):
    paths = {name: tmp_path / f"{name}.csv" for name in ("column", "table")}
    session.eval(
        f'''Gap = T.x - T.y
        save Gap to "{paths["column"]}"
        save table(T.id, Gap, T.x > 9) to "{paths["table"]}"''',
        T=T,
    )
    assert paths["column"].read_text("utf-8-sig").splitlines()[:2] == ["x - y", "8.5"]
    assert paths["table"].read_text("utf-8-sig").splitlines()[:2] == ["id,Gap,x > 9", "001,8.5,true"]
    assert session.eval("table(T, Gap)", T=T).columns == (*T.columns, "Gap")
    with pytest.raises(QlsError, match=r"T has 5 rows and U\.x has 2"):
        session.eval("table(T, U.x)", T=T, U=Table.from_columns(x=[1, 2]))


def test_a_dict_from_python_is_a_dictionary(session):
    def score_counts(D):
        return session.eval("score(texts, D, method=count)", texts=["red cat", "dog"], D=D)

    assert score_counts({"pet": ["cat", "dog"], "hue": ["red"]})["pet"] == [0.5, 1]
    assert score_counts({"pet": {"cat": 2, "dog": -1}})["pet"] == [1, -1]
    assert score_counts({"cat": 2, "dog": -1})["D"] == [1, -1]
    for invalid_mapping in ({"pet": "cat"}, {"pet": [1]}, {"cat": float("nan")}):
        with pytest.raises(QlsError, match="must hold words"):
            score_counts(invalid_mapping)


def test_has_finds_one_label_among_several(session):
    topics = ["corn grain", "money-fx", "acq, money", '["money", "oil"]', None, "Money"]
    assert session.eval('has(x, "money")', x=topics) == [False, False, True, True, False, False]
    table = Table.from_columns(topics=topics, x=[0, 1, 5, 4, 2, 3])
    assert session.eval('agreement(T.x, has(T.topics, "money")).auc + 0', T=table) == 1
    assert session.eval('find d among T where has(d.topics, "corn")', T=table)["x"] == [0]


def test_a_category_gives_its_name_to_its_scores(session):
    table = session.eval('score(x, D."a.b", D.c, method=count)', x=["cat"], D={"a.b": ["cat"], "c": ["dog"]})
    assert table.columns[-2:] == ("a.b", "c")
