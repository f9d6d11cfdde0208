import pandas as pd
import pytest
from qlsets.repl.display.html import render_html
from qlsets.repl.display.rendering import render_value
from qlsets.repl.display.text import Page, join_plain_text, measure_width

from qlsets import QlsError
from qlsets.lexicons.dictionary import Dictionary

FILLER = " ".join(f"other{n}" for n in range(60))
DOCS = [
    {"id": "a", "text": "cash1 cash2 cash3 other1"},
    {"id": "b", "text": None},
    {"id": "c", "text": "cash1 cash2 cash3 cash4 cash0 fear30"},
    {"id": "d", "text": "other1 other2"},
]


@pytest.fixture
def run_search(session):
    return lambda query, docs=DOCS, **bindings: session.eval(
        f"search(x, {query})", x=pd.DataFrame(docs), **bindings
    )


def render_lines(table, page):
    return [line for block in render_value(table, page) for line in block]


def test_the_best_documents_come_with_their_columns_and_reasons(run_search):
    table = run_search("Cash - Fear, 2")
    assert table.columns == ("id", "text", "degree", "why")
    assert table[0]["text"] == DOCS[0]["text"]
    assert set(table[0]["why"].split(", ")) == {"cash1", "cash2", "cash3"}
    assert table["degree"] == sorted(table["degree"], reverse=True)
    assert "fear30" not in table[1]["why"]
    assert sorted(run_search("Cash")["id"]) == ["a", "c", "d"]
    assert len(run_search("Cash, 0")) == 0


def test_both_sides_of_an_intersection_are_named(run_search):
    [row] = run_search("Cash & Fear, 1, why=2")
    assert row["id"] == "c"
    assert "fear30" in row["why"]


def test_a_vector_query_lists_words_with_the_sign_of_the_score(run_search):
    table = run_search(
        "mean(Cash) - mean(Fear)", [{"text": "fear1 fear1 cash1"}, {"text": "fear1 cash1 cash1"}]
    )
    assert table["why"] == ["cash1", "fear1"]


def test_counting_finds_only_documents_with_a_match(run_search):
    table = run_search("<cash2 cash3, cash0>, method=count")
    assert (table["id"], table["why"]) == (["a", "c"], ["cash2 cash3", "cash2 cash3, cash0"])


def test_a_search_can_be_searched(session, run_search):
    table = session.eval("search(T, Fear, 1)", T=run_search("Cash"))
    assert table.columns == ("id", "degree_2", "why_2", "text", "degree", "why")
    assert table["why"] == ["fear30"]


def test_a_dictionary_of_several_categories_is_refused(run_search):
    with pytest.raises(QlsError, match="2 categories"):
        run_search("D", D=Dictionary({"a": {"cash1": 1}, "b": {"fear1": 1}}))


@pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")
def test_the_best_passage_is_found_deep_in_a_long_text(run_search):
    text = f"cash1 {FILLER * 50} the Zorb\nfund of cash2 {FILLER * 50}"
    rendered_lines = render_lines(
        run_search("<cash1, cash2, zorb fund>", [{"text": text}]), Page(60, True, True)
    )
    assert [segment for line in rendered_lines for style, segment in line if style == "mark"] == [
        "Zorb",
        "fund",
        "cash2",
    ]


def test_a_terminal_shows_the_best_passage_and_a_pipe_the_full_text(run_search):
    text = f"cash1 {FILLER} Cash2,\ncash3 {FILLER}"
    table = run_search("Cash", [{"text": text}])
    rendered_lines = render_lines(table, Page(60, True, True))
    assert [segment for line in rendered_lines for style, segment in line if style == "mark"] == [
        "Cash2",
        "cash3",
    ]
    assert join_plain_text(rendered_lines[2:]).count("…") == 2
    assert max(measure_width(join_plain_text([line])) for line in rendered_lines) <= 60
    assert f"cash3 {FILLER}" in join_plain_text(render_lines(table, Page()))


@pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")
def test_markup_and_escape_codes_are_escaped(run_search):
    table = run_search("Cash", [{"text": "\x1b[31m [bold] <script>x</script> &lt; cash1"}])
    assert "\\x1b[31m [bold] <script>" in join_plain_text(render_lines(table, Page(80, True, True)))
    assert "&lt;script&gt;x&lt;/script&gt; &amp;lt; <mark>cash1</mark>" in render_html(table)
