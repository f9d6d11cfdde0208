import json
import os
import subprocess
import sys
from dataclasses import FrozenInstanceError

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qlsets.grammar.__main__ import compile_grammar

from qlsets import QlsError, QlsSyntaxError, Session
from qlsets.core.errors import IncompleteInputError
from qlsets.core.spans import SourceText
from qlsets.language.syntax import ast
from qlsets.language.syntax.lexer import load_parser
from qlsets.language.syntax.parser import iter_tokens, parse
from qlsets.language.syntax.set_literal import format_set_literal


def format_node(node):
    match node:
        case ast.Operation(_, operator, operands):
            return f"({operator.text} {' '.join(map(format_node, operands))})"
        case ast.ModelQualifier(_, expression, model):
            return f"(@ {format_node(expression)} {model.text})"
        case ast.Group(_, operand):
            return format_node(operand)
        case ast.Find():
            clauses = (node.limit, node.variable, node.among, node.where, node.by)
            return f"(find {' '.join(format_node(clause) if clause else '.' for clause in clauses)})"
    return node.span.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a | b & ~c - d", "(| a (& b (- (~ c) d)))"),
        ("a ∪ b ∩ ¬c", "(| a (& b (~ c)))"),
        ("w ∈ a | b > 0.5 and not x or y", "(or (and (> (in w (| a b)) 0.5) (not x)) y)"),
        ("a ⊆ b", "(<= a b)"),
        ("not w not  in a | b or w ∉ c", "(or (not (not in w (| a b))) (not in w c))"),
        ("-1 + 2 * 3 - 4", "(- (+ (- 1) (* 2 3)) 4)"),
        ("a & b @ m @ n", "(@ (@ (& a b) m) n)"),
        ("dim(A)<3", "(< dim(A) 3)"),
        ("<a> < <a, b>", "(< <a> <a, b>)"),
        ("a or orange", "(or a orange)"),
        ("in in in", "(in in in)"),
        ("train - car", "(- train car)"),
        ("find in A", "(in find A)"),
        ("save in A", "(in save A)"),
        ("use and option", "(and use option)"),
        ("notion + asserted + 1990s", "(+ (+ notion asserted) 1990s)"),
        ("a +  # why\n\n b", "(+ a b)"),
        ("(a\n + b)", "(+ a b)"),
        ("a\u3000+\u3000हिन्दी", "(+ a हिन्दी)"),
        ("find w", "(find . w . . .)"),
        ("find n w among L where x by y @ m", "(@ (find n w L x y) m)"),
        ("find 5 w by where", "(find 5 w . . where)"),
    ],
)
def test_expressions(text, expected):
    (statement,) = parse(SourceText(text))
    assert format_node(statement.expression) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<>", []),
        ("{a, b,}", ["a", "b"]),
        ("<a\r\n b、c，d # no, more>\n>", ["a", "b", "c", "d"]),
        (
            "<don't, new-york, 1990s, 東京, \"<unk>\", 'a, b'>",
            ["don't", "new-york", "1990s", "東京", "<unk>", "a, b"],
        ),
        ("<'tis, 'twas, ice cream , not, assert>", ["'tis", "'twas", "ice cream", "not", "assert"]),
    ],
)
def test_sets(text, words):
    (statement,) = parse(SourceText(text))
    assert [item.text for item in statement.expression.items] == words


@pytest.mark.parametrize(
    ("text", "statement_type"),
    [
        (r'load "C:\new\table.txt" as news with limit=5,' + "\n encoding='x'", ast.MakeModel),
        ('train "a" with arch=cbow', ast.MakeModel),
        ("train = 3", ast.Bind),
        ("use news", ast.Use),
        ("use in", ast.Use),
        ('save <a> to "a"', ast.Save),
        ('save to to "a"', ast.Save),
        ('save model to "a"', ast.Save),
        ("def f() = 1", ast.Define),
        ("def in (A)", ast.Show),
        ("import", ast.Show),
    ],
)
def test_statements(text, statement_type):
    assert [type(statement) for statement in parse(SourceText(f";\n{text};\n"))] == [statement_type]


@pytest.mark.parametrize("text", ["f(a,", "<a,\nb", "A =", "a +\n", 'train "a" with dim=3,', "(1\n"])
def test_incomplete_input(text):
    with pytest.raises(IncompleteInputError):
        parse(SourceText(text))


@pytest.mark.parametrize("text", ["a b", "f(a))", '"a', "<a}", "assert", 'load "a" as'])
def test_invalid_input_is_not_incomplete(session, text):
    with pytest.raises(QlsSyntaxError) as exc_info:
        session.eval(text)
    assert not isinstance(exc_info.value, IncompleteInputError)


FRAGMENTS = """< > { } ( ) , ; " ' # . @ = == <= & | ~ - + * / 0 2 0.5 1e308 red cat Color Fruit w _ x in not
and or find among where by def f( assert explain option angle use other member( dim( words( nearest(
mean( min( span( cos( text( count( drop( angles( n= own= true word"""


@settings(max_examples=500, derandomize=True)
@given(
    st.lists(st.sampled_from([*FRAGMENTS.split(), "\n"]) | st.characters(), max_size=12),
    st.sampled_from(["", " "]),
)
@pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")
def test_any_text_runs_or_has_an_error_with_a_span(model, fragments, separator):
    try:
        Session(model).eval(separator.join(fragments))
    except QlsError as error:
        assert error.place is not None


def test_serialized_parser_matches_the_grammar():
    # Lark numbers the LALR states differently in each process, so the JSON text cannot be compared.
    def describe_parser(parser):
        return (
            [json.dumps(rule.serialize()) for rule in parser.rules],
            [
                (terminal.name, terminal.priority, terminal.pattern.to_regexp())
                for terminal in parser.terminals
            ],
            parser.lexer_conf.ignore,
        )

    assert describe_parser(load_parser()) == describe_parser(compile_grammar()), (
        "run: python -m qlsets.grammar"
    )


def test_first_parse_imports_lark_without_unpickling_or_caching(tmp_path):
    code = """
import pickle, sys, qlsets
pickle.load = pickle.loads = None
print('lark' in sys.modules, qlsets.Session().eval('1 + 2'), 'lark' in sys.modules)
"""
    environment = os.environ | {"QLSETS_CACHE": str(tmp_path), "TMPDIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    assert (result.stdout, list(tmp_path.iterdir())) == ("False 3 True\n", [])


def test_nodes_are_frozen_dataclasses():
    (statement,) = parse(SourceText("a + 1"))
    with pytest.raises(FrozenInstanceError):
        statement.expression = None


@pytest.mark.parametrize(
    ("text", "message"), [("<a, ''> b", "a word cannot be empty"), ("a→b c", "unexpected →")]
)
def test_first_syntax_error_is_reported(session, text, message):
    with pytest.raises(QlsSyntaxError, match=message):
        session.eval(text)


@pytest.mark.parametrize("text", ["1 +", "(1", "<a", '<"a" b>', "<a(b>", "1 < 2 < 3", "(" * 201])
def test_unparsable_text_raises_syntax_error(session, tmp_path, text):
    script = tmp_path / "script.qls"
    script.write_text(text)
    for run, argument in (session.eval, text), (session.compile, text), (session.run_file, script):
        with pytest.raises(QlsSyntaxError):
            run(argument)


@pytest.mark.parametrize("text", ["1 / 0", "dim(1)", "nosuchfunction()", "nosuchword"])
def test_other_errors_are_not_syntax_errors(session, text):
    with pytest.raises(QlsError) as exc_info:
        session.eval(text)
    assert not isinstance(exc_info.value, QlsSyntaxError)


def test_lexemes_resume_after_syntax_errors():
    text = 'a ! f(b\n) c "open\nuse m'
    assert [(terminal, text[start:end]) for terminal, start, end in iter_tokens(text)] == [
        *[("NAME", "a"), ("ERROR", "!"), ("NAME", "f"), ("OPEN", "("), ("NAME", "b"), ("CLOSE", ")")],
        *[("NAME", "c"), ("STRING", '"open'), ("NEWLINE", "\n"), ("USE", "use"), ("NAME", "m")],
    ]


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.text(" \t\n,、<>{}()[]#\"'aé-", min_size=1, max_size=4), max_size=4))
def test_set_literal_round_trips_or_raises(words):
    try:
        literal = format_set_literal(words)
    except QlsError:
        assert any("\n" in word or {'"', "'"} <= set(word) for word in words)
    else:
        assert [item.text for item in parse(SourceText(literal))[0].expression.items] == words
