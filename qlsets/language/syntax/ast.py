"""The abstract syntax tree. Every node has its source span.

Nodes compare and hash by identity: structural equality would recurse through a 10,000-operand chain.
"""

from dataclasses import dataclass

from qlsets.core.spans import SourceSpan


@dataclass(frozen=True, slots=True, eq=False)
class Number:
    span: SourceSpan
    text: str


@dataclass(frozen=True, slots=True, eq=False)
class String:
    span: SourceSpan
    text: str


@dataclass(frozen=True, slots=True, eq=False)
class Name:
    span: SourceSpan
    text: str


@dataclass(frozen=True, slots=True, eq=False)
class SetLiteral:
    span: SourceSpan
    items: tuple[String, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    """An operator, in its ASCII spelling, with one operand or two."""

    span: SourceSpan
    operator: Name
    operands: tuple[Expression, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    """An expression in parentheses."""

    span: SourceSpan
    operand: Expression


@dataclass(frozen=True, slots=True, eq=False)
class KeywordArgument:
    span: SourceSpan
    name: Name
    value: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    span: SourceSpan
    function: Name
    arguments: tuple[Expression | KeywordArgument, ...]


@dataclass(frozen=True, slots=True, eq=False)
class FieldAccess:
    """`table.column` or `dictionary.category`."""

    span: SourceSpan
    container: Expression
    name: str


@dataclass(frozen=True, slots=True, eq=False)
class ModelQualifier:
    """`expression @ model`."""

    span: SourceSpan
    expression: Expression
    model: Name


@dataclass(frozen=True, slots=True, eq=False)
class Find:
    span: SourceSpan
    limit: Expression | None
    variable: Name
    among: Expression | None
    where: Expression | None
    by: Expression | None


type Expression = (
    Number | String | Name | SetLiteral | Operation | Group | Call | FieldAccess | ModelQualifier | Find
)


@dataclass(frozen=True, slots=True, eq=False)
class Show:
    span: SourceSpan
    expression: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Assert:
    span: SourceSpan
    expression: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Explain:
    span: SourceSpan
    expression: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Bind:
    span: SourceSpan
    name: Name
    expression: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Define:
    span: SourceSpan
    name: Name
    parameters: tuple[Name, ...]
    body: Expression


@dataclass(frozen=True, slots=True, eq=False)
class MakeModel:
    """`load` or `train`."""

    span: SourceSpan
    keyword: Name
    path: String
    name: Name | None
    settings: tuple[KeywordArgument, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Use:
    span: SourceSpan
    model: Name


@dataclass(frozen=True, slots=True, eq=False)
class Save:
    """Saves `expression`. If it is None, saves `model`, which defaults to the current model."""

    span: SourceSpan
    expression: Expression | None
    model: Name | None
    path: String
    settings: tuple[KeywordArgument, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Option:
    span: SourceSpan
    setting: KeywordArgument


@dataclass(frozen=True, slots=True, eq=False)
class Import:
    span: SourceSpan
    path: String


type Statement = Show | Assert | Explain | Bind | Define | MakeModel | Use | Save | Option | Import
