import pytest

from qlsets import QlsError
from qlsets.core.spans import SourceText
from qlsets.language.syntax.parser import parse

WORDS = ["red", "blue", "green"]


def test_a_chain_of_unions(session):
    assert session.eval("dim(" + " | ".join(f"<{WORDS[i % 3]}>" for i in range(10_000)) + ")") == 3


def test_a_chain_of_rebindings(session):
    script = "A = <>\n" + "".join(f"A = A | <{WORDS[i % 3]}>\n" for i in range(10_000))
    assert session.eval(script + "dim(A)") == 3
    assert session.eval("explain A").dim == 3


def test_chains_of_other_operators(session):
    assert session.eval("A = Color\n" + "A = ~~A & Color\n" * 1500 + "dim(A)") == 7
    assert session.eval("-" * 3000 + "1" + " + 1" * 3000) == 3001


@pytest.mark.parametrize(
    "text", ["-" * 10_000 + "1", "not " * 10_000 + "a", "a" + ".b" * 10_000], ids=["minus", "not", "column"]
)
def test_deep_ast_parses_without_recursion(text):
    (statement,) = parse(SourceText(text))
    assert statement.expression.span.text == text


def test_a_shared_subtree_is_traversed_once(session):
    assert len(session.eval("A = <red>\n" + "A = A | A\n" * 200 + "words(A, 3)")) == 3


def test_nesting_is_limited(session):
    assert session.eval("abs(" * 200 + "1" + ")" * 200) == 1
    with pytest.raises(QlsError, match="more than 200 deep"):
        session.eval("(" * 1_000_000)


def test_exponential_function_expansion_is_rejected(session):
    session.eval("def f(x) = x + x\n" + "def f(x) = f(x) + f(x)\n" * 60)
    with pytest.raises(QlsError, match="expand this to more than"):
        session.eval("f(1)")


def test_an_oversized_script_is_rejected(session):
    with pytest.raises(QlsError, match="longer than 10,000,000 characters"):
        session.eval("1;" * 5_000_001)
