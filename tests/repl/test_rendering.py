from pathlib import Path

import pytest
from qlsets.repl.display.descriptions import convert_for_display, describe_set
from qlsets.repl.display.messages import format_error, render_error
from qlsets.repl.display.rendering import render_value
from qlsets.repl.display.text import Page, escape_controls, join_plain_text
from qlsets.repl.shell.scripts import check_sources
from rich.cells import cell_len

import qlsets
from qlsets import QlsError, Table
from qlsets.core.spans import SourceSpan, SourceText

PIPE_PAGE, SCRIPT_PAGE, PROMPT_PAGE = (
    Page(),
    Page(40, is_styled=True),
    Page(40, is_styled=True, is_brief=True),
)


def render_text(value, page=PIPE_PAGE):
    return join_plain_text(line for block in render_value(value, page) for line in block)


def test_a_table_aligns_wide_text_and_has_bars_on_a_terminal():
    table = Table.from_columns(word=["東京", "cafe\u0301", "a"], member=[1.0, 0.525, None], n=[1, 20, 300])
    assert render_text(table).splitlines() == [
        "word  member    n",
        "東京  1.0000    1",
        "cafe\u0301  0.5250   20",
        "a             300",
    ]
    assert render_text(table, SCRIPT_PAGE).splitlines()[1:3] == [
        "東京  1.0000  ━━━━━━━━━━━━━━━━━━━━    1",
        "cafe\u0301  0.5250  ━━━━━━━━━━╸            20",
    ]
    assert render_text(table, Page(20, is_styled=True)) == render_text(table)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.83417, "0.8342"),
        (2e-05, "2.00e-05"),
        (-0.0, "0"),
        (12345.678, "12345.678"),
        (7, "7"),
        (True, "true"),
    ],
)
def test_scalar_formats(value, text):
    assert render_text(value) == text


@pytest.mark.parametrize("page", [PIPE_PAGE, SCRIPT_PAGE])
def test_a_script_never_truncates_a_table(page):
    texts = [f"{n} " + "long " * (n % 120) + "end" for n in range(2500)]
    lines = render_text(Table.from_columns(text=texts, n=range(2500)), page).splitlines()[1:]
    assert [line.rsplit(maxsplit=1) for line in lines] == [[text, str(n)] for n, text in enumerate(texts)]


def test_a_long_table_is_rendered_in_blocks():
    long_table = Table.from_columns(n=range(5000))
    blocks = render_value(long_table, PIPE_PAGE)
    assert join_plain_text(next(blocks)).endswith("\n999")
    assert join_plain_text(next(blocks)).startswith("1000\n")
    assert "the first 40 of" in render_text(long_table, PROMPT_PAGE)


def test_the_prompt_truncates_text_with_a_note():
    header, row, note, *_ = render_text(
        Table.from_columns(text=["東京" * 50], n=[7]), PROMPT_PAGE
    ).splitlines()
    assert cell_len(header) == cell_len(row) == 40
    assert "…" in row
    assert note.startswith("truncated")


def test_the_text_column_of_a_search_result_is_rendered_in_full():
    results, source = [], SourceText('search("docs.txt", Animal, 1).text')
    Path("docs.txt").write_text(text := "the cat and the dog " * 20 + "end")
    check_sources(qlsets.Session().state, [source]).run(results.append)
    assert render_text(convert_for_display(results[0], is_brief=True), PROMPT_PAGE) == f"text\n{text}"


def test_an_empty_table_keeps_its_header():
    assert render_text(Table.from_columns(word=[], cos=[])) == "word  cos"
    assert render_text(Table.from_columns(word=[], cos=[]), PROMPT_PAGE) == "word  cos\nno rows"


def test_only_control_characters_are_escaped():
    assert escape_controls("a\x1b[2J\x9b\n\u202e\udce9") == r"a\x1b[2J\x9b\n\u202e\udce9"
    assert escape_controls("می\u200cروم\u3000x\xa0") == "می\u200cروم\u3000x\xa0"


def test_a_set_shows_its_top_words(run_cli):
    caption, header, *rows = run_cli("-e", "Color - Fruit").stdout.splitlines()
    session = qlsets.Session()
    assert caption.startswith("a set of 2 lists")
    assert header.split() == ["word", "member"]
    assert [row.split()[0] for row in rows] == session.eval("words(Color - Fruit, 8).word")


@pytest.mark.parametrize(
    ("code", "expected_prefix"),
    [
        ('<cat, "a,b">', '<cat, "a,b">\na list of 2 words, spanning 2 dimensions\n'),
        ("<>", "nothing: "),
        ("span(~<>)", "everything: a set of 40 dimensions\n"),
        ("~<cat>", "a set of 1 list: everything but words such as\nword"),
        ("cat - cat", "a vector of 40 dimensions and length 0\n"),
        ("2 * cat", "a vector of 40 dimensions and length 2, nearest to\nword"),
        ("member(<cat>, <cat>).member", "member\n1.0000\n"),
        ("explain <cat> | <dog>", "<cat> | <dog>\n│ a set of 2 dimensions\n├── <cat>\n│     a set of 1"),
    ],
)
def test_other_values(run_cli, tiny_model_path, code, expected_prefix):
    assert run_cli("-m", tiny_model_path, "-e", code).stdout.startswith(expected_prefix)


def test_a_long_list_is_truncated_only_at_the_prompt():
    words = qlsets.Session().eval("nearest(red, 500) | <>")
    assert describe_set(words).words == words.words
    assert describe_set(words, is_brief=True).words == words.words[:200]
    assert "the first 200 are shown" in describe_set(words, is_brief=True).caption


def build_error(text, span_text, hint=None):
    start = text.index(span_text)
    return QlsError("wrong", hint, SourceSpan(SourceText(text, "a.qls"), start, start + len(span_text)))


def test_an_error_shows_its_location_and_hint():
    assert format_error(build_error("1\r\ndim(Colr)\r\n", "Colr", "try Color")).splitlines() == [
        "error: wrong",
        "  --> a.qls:2:5",
        "   | dim(Colr)",
        "   |     ^^^^",
        "hint: try Color",
    ]
    assert format_error(QlsError("no\x1b[2J place")) == r"error: no\x1b[2J place"


@pytest.mark.parametrize(
    "prefix", ["\t", "a\tb ", "<東京> | ", "cafe\u0301 ", "\x1b ", "x" * 100_000, "東" * 5000]
)
@pytest.mark.parametrize("suffix", ["", " & y" * 5000, "\nmore"])
@pytest.mark.parametrize("max_width", [30, 120])
def test_the_underline_aligns_with_the_span(prefix, suffix, max_width):
    source, underline = join_plain_text(
        render_error(build_error(f"{prefix}大阪{suffix}", "大阪"), max_width)
    ).splitlines()[2:]
    assert underline[cell_len(source[: source.index("大阪")]) :] == "^^^^"
    assert underline.count("^") == 4
    assert cell_len(source) <= max_width
