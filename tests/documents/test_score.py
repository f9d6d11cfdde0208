import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qlsets
from qlsets import QlsError, QlsWarning
from qlsets.core.progress import route_progress
from qlsets.documents import collection, tokens

TEXTS = [
    "cash20 cash21 other1",
    "Fear20, FEAR21 other1.",
    "cash20 other2 fear20 cash22 fear23",
    "other1 other2 other3",
]


def write_file(text, name="docs.txt"):
    Path(name).write_text(text, "utf-8")


def compute_scores(session, query, texts=TEXTS, **bindings):
    table = session.eval(f"score(texts, {query})", texts=texts, **bindings)
    return np.array(table[table.columns[-1]], float)


def generate_texts(count):
    return [
        f"cash{n % 40} fear{n % 7} other{n % 400} snake{n % 31} x{n}" + " code1" * (n % 3 + 6)
        for n in range(count)
    ]


def test_words_outside_the_list_count(session):
    write_file("\n".join(TEXTS))
    money, fear, both, neither = session.eval('score("docs.txt", Cash, Fear)')
    assert list(money) == ["line", "tokens", "known", "Cash", "Fear"]
    assert money["Cash"] > 0.5 > money["Fear"]
    assert fear["Fear"] > 0.5 > fear["Cash"]
    assert min(both["Cash"], both["Fear"]) > 0.5 > max(neither["Cash"], neither["Fear"])


def test_operators_combine_the_degrees_of_the_lists(session):
    cash, fear = compute_scores(session, "Cash"), compute_scores(session, "Fear")
    assert compute_scores(session, "Cash & Fear") == pytest.approx(np.minimum(cash, fear))
    assert compute_scores(session, "Cash | Fear") == pytest.approx(np.maximum(cash, fear))
    assert compute_scores(session, "~Cash") == pytest.approx(1 - cash)
    expected = np.minimum(cash**2 / (cash + fear), 1 - fear)
    assert compute_scores(session, "Cash - Fear") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("Cash - Fear", "Cash & ~Fear"),
        ("Cash - Fear", "~Fear & Cash"),
        ("Cash - Fear", "~(~Cash | Fear)"),
        ("Cash - Fear - Code", "Cash - (Fear | Code)"),
        ("(Cash - Fear) & Code", "(Code & Cash) - Fear"),
        ("Cash - ~Fear", "Cash & Fear"),
    ],
)
def test_equivalent_expressions_have_equal_degrees(session, left, right):
    texts = [*TEXTS, "cash1 code1 fear30 other1", "cash30 code1"]
    assert compute_scores(session, left, texts) == pytest.approx(
        compute_scores(session, right, texts), abs=1e-6
    )


@pytest.mark.parametrize("query", ["Cash", "<cash1, zorb>", "Cash - Fear", "mean(Cash)"])
@pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")
def test_a_score_never_depends_on_the_other_queries(session, query):
    texts = [*generate_texts(50), "zorb blip cash1 :) c++", "blip"]
    other_queries = "<zorb blip, blip, fear1>, <c++, fear2>, Code | Cash, snake1"
    expected = compute_scores(session, query, texts)
    np.testing.assert_array_equal(compute_scores(session, f"{other_queries}, {query}", texts), expected)


def test_the_score_converges_with_document_length(session):
    short, page, book = compute_scores(
        session, "Cash", [("cash20" + " other1" * 99 + " ") * n for n in (1, 20, 2000)]
    )
    assert short < 0.5
    assert book == pytest.approx(page, abs=0.02)


@pytest.mark.parametrize("query", ["Cash - Snake", "mean(Cash) - mean(Fear)", "Cash, method=count"])
def test_a_score_never_depends_on_the_other_documents(session, query, monkeypatch):
    texts = generate_texts(9000)
    expected = compute_scores(session, query, texts).tolist()
    assert [compute_scores(session, query, [text])[0] for text in texts[:40]] == expected[:40]
    monkeypatch.setattr(tokens, "MAX_TOKEN_TYPES", 50)
    monkeypatch.setattr(collection, "_BATCH_SIZE", 2000)
    monkeypatch.setattr(tokens, "MEMORY_CELLS", 0)
    monkeypatch.setattr(tokens, "CACHE_CELLS", 256)
    write_file("\n".join(texts[::-1]))
    assert compute_scores(session, query, "docs.txt").tolist() == expected[::-1]


def test_a_vector_scores_by_its_cosine_with_the_mean_vector(session, topics):
    axis = session.eval("mean(Cash) - mean(Fear)")
    texts = generate_texts(20)
    means = np.array([np.mean([topics[w] for w in text.split() if w in topics], axis=0) for text in texts])
    expected = means @ axis / np.linalg.norm(means, axis=1) / np.linalg.norm(axis)
    assert compute_scores(session, "mean(Cash) - mean(Fear)", texts) == pytest.approx(expected, abs=1e-6)


def test_unknown_seed_words_match_by_spelling(session):
    texts = [f"{start} {'other1 ' * 9}" for start in ("zorb", "other2 blip", "other2. blip")]
    with pytest.warns(QlsWarning, match="only their spelling is matched: zorb, other2 blip"):
        word, phrase, split_phrase = compute_scores(session, "<cash1, zorb, other2 blip>", texts)
    assert min(word, phrase) > 0.5 > split_phrase


def test_a_composed_phrase_also_matches_by_spelling(session):
    texts = [f"other2{separator} other3 {'other1 ' * 30}" for separator in ("", ".")]
    phrase, split_phrase = compute_scores(session, "<cash1, other2 other3>", texts)
    assert phrase > max(split_phrase, 0.5)


def test_a_dictionary_is_counted_unless_method_is_soft(session):
    write_file("word,category\ncash1,money\nfear1,worry\n", "topics.csv")
    session.eval('D = dictionary("topics.csv")')
    texts = ["cash1 fear1", "cash2 cash3"]
    for query in ("D", "D.worry", "D.money & <fear1>"):
        assert compute_scores(session, query, texts).tolist() == [0.5, 0]
    degrees = compute_scores(session, "D.money, method=soft", texts)
    assert degrees.tolist() == compute_scores(session, "<cash1>", texts).tolist()
    assert session.eval("search(x, D.money)", x=texts)["text"] == texts[:1]


def test_case_applies_to_counts(session):
    texts = ["Cash1 cash1"]
    assert compute_scores(session, "<Cash1>, method=count, case=true", texts).tolist() == [0.5]
    assert not len(session.eval("search(x, <CASH1>, method=count, case=true)", x=texts))


def test_each_sheet_is_read_separately(session):
    with pd.ExcelWriter("docs.xlsx") as writer:
        for word in ("cash1", "fear1"):
            pd.DataFrame({"text": [word]}).to_excel(writer, sheet_name=word, index=False)
    assert session.eval('score("docs.xlsx", Cash, sheet=1, method=count)')["Cash"] == [1]
    assert session.eval('score("docs.xlsx", Cash, sheet=2, method=count)')["Cash"] == [0]
    assert session.eval('search("docs.xlsx", Cash, sheet="fear1")')["text"] == ["fear1"]


def test_a_document_with_no_known_word_keeps_its_row(session):
    write_file("zzz yyy zzz\n\n...\ncash20\n")
    with pytest.warns(QlsWarning, match="skipped 3 unknown words of 4.*zzz, yyy"):
        table = session.eval('score("docs.txt", Cash, ~Cash, cash1)')
    assert table["line"] == [1, 3, 4]
    assert [row[3:] for row in table.rows()][:2] == [(None, None, None)] * 2


def test_results_stay_aligned_with_python_values(session):
    texts = ["cash1", None, "cash1", "", "fear1"]
    frame = pd.DataFrame({"body": texts, "n": range(5)}, index=list("vwxyz"))
    expected = [1, None, 1, None, 0]
    assert session.eval("score(x, Cash, method=count)", x=texts)["Cash"] == expected
    assert session.eval("score(x, Cash, method=count)", x=frame.body)["Cash"] == expected
    result = session.eval("score(x, Cash, method=count, column=body)", x=frame).to_pandas()
    assert list(result.index) == list("vwxyz")
    assert list(result.n) == list(frame.n)
    assert len(session.eval("score(x, Cash, cash1, why=2)", x=frame.body[:0])) == 0


def test_why_and_text(session):
    table = session.eval(
        "score(x, Cash, why=2, text=true)", x=["other1 cash20 Cash21 cash21 cash22 cash22 cash22", None]
    )
    assert table.columns == ("row", "text", "tokens", "known", "Cash", "why")
    assert table["why"] == ["cash22, cash21", ""]
    table = session.eval("score(x, Cash, Fear, why=1)", x=["cash1 fear1"])
    assert (table["why_Cash"], table["why_Fear"]) == (["cash1"], ["fear1"])


def test_ids_and_dates_are_preserved(session):
    write_file(
        'id,text,date,note\n007,"cash1,\ncash2",01/02/2024,-1.50\n1e3,fear1,2024-01-02,=1+1\n', "docs.csv"
    )
    assert list(session.eval('score("docs.csv", Cash, method=count)').rows()) == [
        ("007", "01/02/2024", "-1.50", 2, 2, 1.0),
        ("1e3", "2024-01-02", "=1+1", 1, 1, 0.0),
    ]


def test_a_clashing_column_is_renamed(session):
    write_file("tokens,text\nmany,cash1\n", "docs.csv")
    with pytest.warns(QlsWarning, match="tokens as tokens_2"):
        [row] = session.eval('score("docs.csv", Cash, method=count)')
    assert row == {"tokens": "many", "tokens_2": 1, "known": 1, "Cash": 1}


def test_a_table_never_changes_but_a_changed_file_is_scored_again(session):
    write_file("cash1")
    table = session.eval('T = score("docs.txt", Cash, method=count, text=true); T')
    write_file("fear1 cash1")
    assert session.eval("mean(T.Cash)") == 0.5
    os.chdir("..")
    assert (table["text"], table["Cash"]) == (["cash1"], [1])
    assert list(pickle.loads(pickle.dumps(table))) == list(table)


@pytest.mark.parametrize("docs", ["docs.txt", TEXTS])
def test_later_queries_use_the_tokens_of_the_first(session, docs):
    write_file("\n".join(TEXTS))
    reports = []
    with route_progress(reports.append):
        table = session.eval("score(x, Cash)", x=docs)
        assert "tokenize" in {report.task for report in reports}
        reports.clear()
        assert len(list(table)) == 4
        assert not reports
        session.eval("search(x, Fear & Code)", x=docs)
    assert "tokenize" not in {report.task for report in reports}


def test_texts_that_spill_to_disk_leave_no_file(session, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    texts = [f"cash{n}" + " " * 1_000_000 for n in range(40)]
    write_file("\n".join(texts))
    table = session.eval('score("docs.txt", Cash, text=true)')
    assert table["text"] == texts
    assert [path.name for path in tmp_path.iterdir()] == ["docs.txt"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ('score("docs.txt", <>)', "empty"),
        ('score("docs.txt", <>, method=count)', "empty"),
        ('score("docs.txt")', "missing"),
        ('score("docs.txt", span(Cash) & Fear)', "subspace"),
        ('score("docs.txt", mean(Cash), method=count)', "no words to count"),
        ('score("docs.txt", Cash, case=true)', "only to counting"),
        ('search("docs.txt", cash1 - cash1)', "zero"),
        (f'score("{"cash1 and more " * 99}", Cash)', "this is a text"),
    ],
)
def test_invalid_queries_raise(session, code, message):
    write_file("cash1")
    with pytest.raises(QlsError, match=message):
        session.eval(code)


def test_a_contextual_model_counts_and_rejects_negation(session, topics, monkeypatch):
    monkeypatch.setattr(type(topics), "is_contextual", True)
    with pytest.raises(QlsError, match="encodes whole texts"):
        compute_scores(session, "Cash, negation=true")
    assert compute_scores(session, "Cash, method=count", ["cash1 x"]) == [0.5]


def test_a_model_that_composes_vectors_scores_words_outside_its_vocabulary(public_data):
    session = qlsets.Session(public_data / "formats" / "lee_fasttext_new.bin")
    [row] = session.eval("score(x, <firefighterz>)", x=["Firefighterz"]).rows()
    assert row[1:3] == (1, 1)
    assert row[3] > 0.8
    assert session.eval("score(x, firefighterz)", x=["firefighterz"])["firefighterz"] == pytest.approx([1])
