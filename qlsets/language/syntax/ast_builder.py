"""Builds AST nodes as Lark reduces the grammar's rules: there is no parse tree and no recursion."""

from collections.abc import Callable
from typing import Any

from lark import Token, Transformer, v_args

from qlsets.core.spans import SourceSpan
from qlsets.language.syntax import ast

_ASCII_OPERATORS = {"∪": "|", "∩": "&", "¬": "~", "∈": "in", "∉": "not in", "⊆": "<="}


def _call_with_nodes(method: Callable[..., Any], _rule: str, children: list[Any], _meta: object) -> Any:
    """Call `method` with each token replaced by its `value`, the leaf node that `parse` stored there."""
    return method([child.value if isinstance(child, Token) else child for child in children])


def _compute_span(children: list[Any]) -> SourceSpan:
    """Return the span from the first child to the last. An omitted optional child is None."""
    last = next(filter(None, reversed(children)))
    end = (last[-1] if isinstance(last, tuple) else last).span.end
    return SourceSpan(children[0].span.source, children[0].span.start, end)


@v_args(wrapper=_call_with_nodes)
class AstBuilder(Transformer[Token, tuple[ast.Statement, ...]]):
    """Lark calls the method that is named after the reduced rule or its alias."""

    def start(self, children: list[Any]) -> tuple[ast.Statement, ...]:
        return tuple(child for child in children if not isinstance(child, ast.Name))

    def show(self, children: list[Any]) -> ast.Show:
        return ast.Show(_compute_span(children), children[0])

    def bind(self, children: list[Any]) -> ast.Bind:
        return ast.Bind(_compute_span(children), children[0], children[2])

    def define(self, children: list[Any]) -> ast.Define:
        return ast.Define(_compute_span(children), children[1], children[3], children[6])

    def load(self, children: list[Any]) -> ast.MakeModel:
        keyword, path, name, settings = children
        return ast.MakeModel(_compute_span(children), keyword, path, name, settings or ())

    train = load

    def use(self, children: list[Any]) -> ast.Use:
        return ast.Use(_compute_span(children), children[1])

    def save(self, children: list[Any]) -> ast.Save:
        return ast.Save(_compute_span(children), children[1], None, children[3], children[4] or ())

    def save_model(self, children: list[Any]) -> ast.Save:
        return ast.Save(_compute_span(children), None, children[1], children[3], children[4] or ())

    def option(self, children: list[Any]) -> ast.Option:
        return ast.Option(_compute_span(children), children[1])

    def import_(self, children: list[Any]) -> ast.Import:
        return ast.Import(_compute_span(children), children[1])

    def assert_(self, children: list[Any]) -> ast.Assert:
        return ast.Assert(_compute_span(children), children[1])

    def explain(self, children: list[Any]) -> ast.Explain:
        return ast.Explain(_compute_span(children), children[1])

    def parameters(self, children: list[Any]) -> tuple[Any, ...]:
        return tuple(children[::2])

    def settings(self, children: list[Any]) -> tuple[Any, ...]:
        return tuple(children[1::2])

    def alias(self, children: list[Any]) -> Any:
        return children[1]

    among = where = by = alias

    def group(self, children: list[Any]) -> ast.Group:
        return ast.Group(_compute_span(children), children[1])

    def keyword_argument(self, children: list[Any]) -> ast.KeywordArgument:
        return ast.KeywordArgument(_compute_span(children), children[0], children[2])

    def model_qualifier(self, children: list[Any]) -> ast.ModelQualifier:
        return ast.ModelQualifier(_compute_span(children), children[0], children[2])

    def binary(self, children: list[Any]) -> ast.Operation:
        token = children[-2]
        operator = ast.Name(token.span, " ".join(_ASCII_OPERATORS.get(token.text, token.text).split()))
        return ast.Operation(_compute_span(children), operator, (*children[:-2], children[-1]))

    unary = binary

    def number(self, children: list[Any]) -> ast.Number:
        return ast.Number(children[0].span, children[0].text)

    def name(self, children: list[Any]) -> Any:
        return children[0]

    string = set = name

    def call(self, children: list[Any]) -> ast.Call:
        return ast.Call(_compute_span(children), children[0], tuple(children[2:-1:2]))

    def column(self, children: list[Any]) -> ast.FieldAccess:
        return ast.FieldAccess(_compute_span(children), children[0], children[2].text)

    def find(self, children: list[Any]) -> ast.Find:
        return ast.Find(_compute_span(children), *children[1:])
