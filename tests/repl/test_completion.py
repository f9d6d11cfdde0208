from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from qlsets.repl.display.text import join_plain_text
from qlsets.repl.editor.highlighting import highlight_input
from qlsets.repl.editor.prompt import render_toolbar_hint
from qlsets.repl.shell.commands import complete_input
from qlsets.repl.shell.help_topics import TOPICS

import qlsets
from qlsets.language.builtins.catalog import load_functions
from qlsets.lexicons.dictionary import Dictionary

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def session(tiny_model):
    session = qlsets.Session(tiny_model)
    session.add_model("news", tiny_model)
    session.eval("cable = <cat>; def both(w, A) = member(w, A); t = nearest(cat); t")
    session.eval("Moral = D", D=Dictionary({"fear": {"cat": 1}, "care.vice": {"dog": 1}}))
    return session


def list_completions(session, text):
    return [candidate.text for candidate in complete_input(session.state, text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<ca", ["cat", "car", "can't", "cab", "cable"]),
        ("A = {dog,\n  CAB", ["cab", "cable"]),
        ("<cat、東", ["東京"]),
        ("<a", ['"a,b"', "apple"]),
        ("cos(ca", ["cable", "cat", "car", '"can\'t"', "cab", '"cable"']),
        ("cos(cat, new", ['"new-york"']),
        ("cos(no", ['"not"', "not "]),
        ('cos("new', ["new-york"]),
        ("dim(ca", ["cable"]),
        ("jacc", ["jaccard("]),
        ("bot", ["both("]),
        ("dim(Colo", ["Color"]),
        ("1 @ ", ["default", "start", "news"]),
        ("use n", ["news"]),
        ('train "a" with init=n', ["news"]),
        ("save model n", ["news"]),
        ("option a", ["angle = "]),
        ("option angle = ", ["auto"]),
        ("words(Color, 5, am", ["among="]),
        ("words(Color, own=", ["true", "false"]),
        ('similarity("a", "b", method=d', ["dynamax"]),
        ('similarity("a", "b", method="d', ["dynamax"]),
        ('train "a" with ep', ["epochs="]),
        ('train "a" with epochs=1, ep', []),
        ('train "a" with dim=max(1, 2), arch=c', ["cbow"]),
        ('load "a" as m with li', ["limit="]),
        ('save Color to "a" with existing=', ["error", "keep", "replace"]),
        ("save Color t", ["to "]),
        ('load "a" ', ["as ", "with "]),
        ('load "a" as ', []),
        ("find 5 w wh", ["where "]),
        ("find 5 each by dim(eac", ["each"]),
        ("t.", ["word", "cos"]),
        ("1; _.c", ["cos"]),
        ("find 5 d among t where d.c", ["cos"]),
        ("Moral.", ["fear", '"care.vice"']),
        ('Moral."ca', ["care.vice"]),
        ("cat n", ["not in "]),
        ("1 # ca", []),
        ("<cat # ca", []),
        ("# one\njacc", ["jaccard("]),
        ('text("the ca', []),
        ("words(Color, 1", []),
        (":mo", ["models"]),
        (":help oper", ["operators"]),
        (":time jacc", ["jaccard("]),
        ("<\x1b", []),
    ],
)
def test_candidates_match_the_context(session, text, expected):
    assert sorted(list_completions(session, text)) == sorted(expected)


def test_frequent_words_come_first(tiny_model):
    assert list_completions(qlsets.Session(tiny_model), "<ca")[:2] == ["cat", "car"]
    model_with_counts = qlsets.Embedding(tiny_model.words, tiny_model.matrix, counts=range(len(tiny_model)))
    assert list_completions(qlsets.Session(model_with_counts), "<ca")[:2] == ["cable", "cab"]


def test_a_function_candidate_has_its_signature(session):
    assert complete_input(session.state, "1 + jacc") == [("jaccard(", 4, "jaccard(A, B)")]
    assert join_plain_text([render_toolbar_hint("1 + jaccard(<a, b>, dim(A) ")]).startswith("jaccard(A, B)")
    assert ("strong", "B") in render_toolbar_hint("jaccard(<a, b>, ")


def test_path_completion(session):
    Path("my data").mkdir()
    for name in ("model.bin", "my data/news.txt", ".hidden"):
        Path(name).touch()
    assert list_completions(session, 'load "') == ["model.bin", "my data/"]
    assert list_completions(session, "load ") == ['"model.bin', '"my data/']
    for text in ('read("my data/n', "save Color to 'my data/n", ":save my data/n"):
        assert complete_input(session.state, text) == [("news.txt", 1, "")]
    assert (
        list_completions(session, 'load "absent/')
        == list_completions(session, 'load "~nobody-at-all/\0/')
        == []
    )


def test_completion_never_loads_a_user_model(tiny_model_path):
    session = qlsets.Session(tiny_model_path)
    assert list_completions(session, "<ca") == []
    assert session.state.context.handle.loaded_model is None


def assert_editor_accepts(session, text):
    assert all(0 <= candidate.prefix_length <= len(text) for candidate in complete_input(session.state, text))
    assert join_plain_text([highlight_input(text)]) == text
    render_toolbar_hint(text)


def test_every_prefix_of_every_example(session):
    lines = [function.example for overloads in load_functions().values() for function in overloads]
    lines += [example for topic in TOPICS.values() for example in topic.examples]
    for path in EXAMPLES_DIRECTORY.glob("*.qls"):
        lines += [line for line in path.read_text("utf-8").splitlines() if not line.startswith("#")]
    for line in [*lines, "A = {don't, # x\n \"<unk>\"} ∩\n ¬B; t.'a b' @ news"]:
        for end in range(len(line) + 1):
            assert_editor_accepts(session, line[:end])


FRAGMENTS = [
    *"<>{}()\"'#,.=@:;\n \t-~東\u0301\0",
    "find ",
    "with ",
    "save ",
    "model ",
    "load",
    "words(",
    "t",
    "1",
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_arbitrary_text(session, text):
    assert_editor_accepts(session, text)


def test_highlighting_continues_after_a_syntax_error():
    segments = [
        segment for segment in highlight_input('A = f(x) $ <in, "#"> in B # c\nload "a', {"B"}) if segment[0]
    ]
    assert segments == [
        *[("variable", "A"), ("operator", "="), ("function", "f"), ("word", "x"), ("error", "$")],
        *[("operator", "<"), ("word", "in"), ("word", '"#"'), ("operator", ">")],
        *[("keyword", "in"), ("variable", "B"), ("comment", "# c"), ("keyword", "load"), ("string", '"a')],
    ]
