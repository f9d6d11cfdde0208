"""Checks an expression's names, argument counts and types, and turns it into nodes. Evaluates nothing."""

import math
from collections.abc import Generator
from dataclasses import replace
from typing import Any

from qlsets.core.errors import QlsError, suggest_choice
from qlsets.core.spans import SourceSpan
from qlsets.language.builtins import catalog
from qlsets.language.builtins.registry import Parameter
from qlsets.language.checking.calls import CheckedArgument, bind_arguments, resolve_call
from qlsets.language.checking.conversions import convert_to_any, convert_to_type
from qlsets.language.checking.hyphens import guard_hyphen
from qlsets.language.checking.scope import Definition, Scope
from qlsets.language.checking.type_errors import build_type_error
from qlsets.language.runtime import nodes
from qlsets.language.runtime.columns import Column
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.find import WordSearch, find_rows
from qlsets.language.runtime.nodes import Node, make_alias, make_constant, return_input
from qlsets.language.runtime.values import ValueType, Vector
from qlsets.language.syntax import ast
from qlsets.lexicons.dictionary import Dictionary
from qlsets.sets.expressions import Pinned, WordSequence
from qlsets.tables.table import Table

MAX_EXPANSION = 20_000
_DEFAULT_FIND_LIMIT = 10
_GENSIM_NAMES = {
    "most_similar": "nearest",
    "similar_by_word": "nearest",
    "n_similarity": "similarity",
    "doesnt_match": "audit",
}

# A check yields each subexpression and receives its node, so a long chain cannot overflow the call stack.
type CheckCoroutine = Generator[tuple[ast.Expression, Scope], Node, Node]


class UnknownFunctionError(QlsError):
    """A call of a name that is not a function."""


def require_type(scope: Scope, subject: str, node: Node, *accepts: Any) -> Node:
    """Convert `node` to one of the annotations in `accepts`, or raise a type error that names `subject`."""
    converted = convert_to_any(node, accepts)
    if converted is None:
        raise build_type_error(subject, accepts, node, scope)
    return converted


def _check_field_access(container: Node, name: str, span: SourceSpan, scope: Scope) -> Node:
    """Check `container.name`: a dictionary's category, or a table's column."""

    def get_category(_: Context, dictionary: Dictionary) -> WordSequence:
        return dictionary.get_category(name)

    def get_column(_: Context, table: Table) -> Column:
        return Column(table, table.columns[table.get_column_index(name)])

    if isinstance(row := container.origin, nodes.RowVariable):
        row.column_spans.append(span)
        container = row.table
    container = require_type(scope, f".{name}", container, Table, Dictionary)
    if container.value_type is ValueType.DICTIONARY:
        return nodes.CategoryAccess(ValueType.LIST, span, get_category, (container,), name=name)
    value_type = ValueType.ANY if container.value_type is ValueType.ANY else ValueType.COLUMN
    return (nodes.WordColumn if name.lower() == "word" else Node)(value_type, span, get_column, (container,))


def _make_numeral(node: Node, as_vector: Node | None) -> Node:
    if as_vector is None:
        return node
    return nodes.Numeral(node.value_type, node.span, return_input, (node,), as_vector=as_vector)


def _check_number(span: SourceSpan, text: str) -> Node:
    value = float(text)
    if not math.isfinite(value):
        raise QlsError("this number is too large", place=span)
    node = make_constant(ValueType.NUMBER, span, int(value) if text.isdigit() and value < 2**53 else value)
    return _make_numeral(node, convert_to_type(make_constant(ValueType.STRING, span, text), ValueType.VECTOR))


def _check_name(span: SourceSpan, name: str, scope: Scope) -> Node:
    value: Node | None = scope.get("value", name)
    if value is None:
        if name == "_":
            raise QlsError("_ holds the last value, and there is none yet", place=span)
        hint = suggest_choice(name, scope.list_names("value")) if name[0].isupper() else None
        return make_constant(ValueType.WORD, span, name, hint)
    return replace(value, span=span) if isinstance(value, nodes.Variable) else make_alias(value, span)


def _check_operation(operation: ast.Operation, scope: Scope) -> CheckCoroutine:
    symbol, span = operation.operator.text, operation.span
    if symbol == "not in":
        (element, container), operator_span = operation.operands, operation.operator.span
        complement = ast.Operation(container.span, ast.Name(operator_span, "~"), (container,))
        return (yield ast.Operation(span, ast.Name(operator_span, "in"), (element, complement)), scope)
    operands = []
    for operand in operation.operands:
        operands.append((yield operand, scope))
    are_word_columns = all(isinstance(operand.origin, nodes.WordColumn) for operand in operands)
    if len(operands) == 2 and are_word_columns and symbol not in ("==", "!="):
        operands = [require_type(scope, symbol, operand, WordSequence) for operand in operands]

    def apply_operator(inputs: list[Node]) -> Node:
        arguments = [CheckedArgument(None, node) for node in inputs]
        node = resolve_call(catalog.get_operator_overloads(symbol, len(inputs)), arguments, span, scope)
        return guard_hyphen(node, operation, scope) if node.value_type is ValueType.VECTOR else node

    node = apply_operator(operands)
    if node.value_type is ValueType.TRUTH and symbol in ("and", "or"):
        return nodes.ShortCircuit(
            ValueType.TRUTH, span, node.apply, node.inputs, deciding_value=symbol == "or"
        )
    if node.value_type is ValueType.NUMBER and symbol in "+-":
        numerals = [operand.origin for operand in operands if isinstance(operand.origin, nodes.Numeral)]
        if len(numerals) == len(operands):
            return _make_numeral(node, apply_operator([numeral.as_vector for numeral in numerals]))
    return node


def _check_model_switch(operand: Node, model: ast.Name, span: SourceSpan, scope: Scope) -> Node:
    if operand.value_type in (ValueType.WORD, ValueType.STRING):
        operand = require_type(scope, "@", operand, Vector)
    elif operand.value_type is ValueType.SET:
        operand = nodes.ImplicitNode(
            ValueType.SET, operand.span, lambda context, tree: Pinned(tree, context), (operand,)
        )
    handle = scope.get_model_handle(model.text, model.span)

    def switch_model(node: Node) -> Node:
        return nodes.ModelSwitch(node.value_type, span, return_input, (node,), handle=handle)

    as_vector = switch_model(operand.origin.as_vector) if isinstance(operand.origin, nodes.Numeral) else None
    return _make_numeral(switch_model(operand), as_vector)


class _Checker:
    def __init__(self) -> None:
        self.find_depth = 0
        # The spans of the `def` calls that are being expanded, outermost first.
        self.call_stack: list[SourceSpan] = []
        self.expanded_node_count = 0

    def check_node(self, expression: ast.Expression, scope: Scope) -> CheckCoroutine:
        self.expanded_node_count += bool(self.call_stack)
        match expression:
            case ast.Number(span, text):
                return _check_number(span, text)
            case ast.String(span, text):
                return make_constant(ValueType.STRING, span, text)
            case ast.Name(span, text):
                return _check_name(span, text, scope)
            case ast.SetLiteral(span, items):
                required_words = (
                    () if span.source.lenient else tuple((item.text, item.span) for item in items)
                )
                distinct_words = tuple(dict.fromkeys(item.text for item in items))
                words = WordSequence(distinct_words, bool(required_words) or not items)
                return nodes.SetLiteralNode(ValueType.LIST, span, lambda _: words, words=required_words)
            case ast.Group(_, operand):
                return (yield operand, scope)
            case ast.FieldAccess(span, container, name):
                return _check_field_access((yield container, scope), name, span, scope)
            case ast.Operation():
                return (yield from _check_operation(expression, scope))
            case ast.Call():
                return (yield from self._check_call(expression, scope))
            case ast.ModelQualifier(span, operand, model):
                return _check_model_switch((yield operand, scope), model, span, scope)
            case ast.Find():
                return (yield from self._check_find(expression, scope))

    def _check_call(self, call: ast.Call, scope: Scope) -> CheckCoroutine:
        name = call.function.text
        definition: Definition | None = scope.get("function", name)
        if definition is None and not catalog.get_overloads(name):
            names = [*catalog.load_functions(), *scope.list_names("function")]
            hint = suggest_choice(_GENSIM_NAMES.get(name, name), names)
            raise UnknownFunctionError(f"no function is called {name}", hint, call.function.span)
        arguments = []
        for argument in call.arguments:
            if isinstance(argument, ast.KeywordArgument):
                arguments.append(CheckedArgument(argument.name, (yield argument.value, scope)))
            else:
                arguments.append(CheckedArgument(None, (yield argument, scope)))
        if definition is None:
            return resolve_call(catalog.get_overloads(name), arguments, call.span, scope)
        return (yield from self._expand_call(definition, arguments, call.span))

    def _expand_call(
        self, definition: Definition, arguments: list[CheckedArgument], span: SourceSpan
    ) -> CheckCoroutine:
        """Check the body of a `def`, with its parameters bound to the nodes of `arguments`."""
        name = definition.syntax.name.text
        parameters = [Parameter(parameter.text, ()) for parameter in definition.syntax.parameters]
        usage = f"{name}({', '.join(map(str, parameters))})"
        pairs = bind_arguments(name, usage, parameters, arguments, span)
        if any(node.value_type is ValueType.ANY for _, node in pairs):
            return Node(ValueType.ANY, span, return_input)
        if self.expanded_node_count > MAX_EXPANSION:
            message = (
                f"functions that call one another expand this to more than {MAX_EXPANSION:,} subexpressions"
            )
            raise QlsError(message, place=span)
        body_scope = Scope(definition.captured_scope)
        for parameter, node in pairs:
            body_scope.define_name("value", parameter.name, node)
        self.call_stack.append(span)
        body = yield definition.syntax.body, body_scope
        self.call_stack.pop()
        return make_alias(body, span)

    def _check_find(self, find: ast.Find, outer_scope: Scope) -> CheckCoroutine:
        span, name = find.span, find.variable.text
        limit = (
            require_type(outer_scope, "find", (yield find.limit, outer_scope), int) if find.limit else None
        )
        among = (yield find.among, outer_scope) if find.among else None
        self.find_depth += 1
        bit = 1 << self.find_depth
        variable = nodes.make_variable(ValueType.WORD, find.variable.span, bit)
        if among and among.value_type in (ValueType.TABLE, ValueType.ANY):
            variable = nodes.RowVariable(ValueType.WORD, variable.span, return_input, (), bit, table=among)
        scope = Scope(outer_scope)
        scope.define_name("value", name, variable)
        where = (yield find.where, scope) if find.where else None
        by = (yield find.by, scope) if find.by else None
        self.find_depth -= 1
        if among and among.value_type is ValueType.ANY:
            return Node(ValueType.TABLE, span, return_input)
        mask = (where.variable_mask if where else 0) | (by.variable_mask if by else 0)
        if isinstance(variable, nodes.RowVariable) and not mask & bit:
            where = require_type(
                scope, "where", where or make_constant(ValueType.TRUTH, span, True), bool, Column
            )
            by = require_type(scope, "by", by or make_constant(ValueType.NUMBER, span, 0), float, Column)
            limit = limit or make_constant(ValueType.NUMBER, span, None)
            node = Node(ValueType.TABLE, span, find_rows, (variable.table, limit, where, by))
        elif isinstance(variable, nodes.RowVariable) and variable.column_spans:
            hint = f"take a row's word from its column, as in member({name}.word, A).member"
            raise QlsError(f"{name} is used both as a row and as a word", hint, variable.column_spans[0])
        else:
            clauses = tuple(filter(None, (where, by)))
            reads = any(clause.reads_files for clause in clauses)
            where = where and require_type(scope, "where", where, bool)
            search = WordSearch(variable, where, by and require_type(scope, "by", by, float))
            candidates = [require_type(outer_scope, "among", among, WordSequence)] if among else []
            inputs = (limit or make_constant(ValueType.NUMBER, span, _DEFAULT_FIND_LIMIT), *candidates)
            node = nodes.WordFind(
                ValueType.TABLE, span, search.run, inputs, mask & ~bit, reads, clauses=clauses
            )
        if node.variable_mask & nodes.FIND_VARIABLE_BITS:
            raise QlsError("a find cannot use the variable of an enclosing find", place=span)
        return node


def check_expression(expression: ast.Expression, scope: Scope) -> Node:
    checker = _Checker()
    stack = [checker.check_node(expression, scope)]
    result: Any = None
    while stack:
        try:
            stack.append(checker.check_node(*stack[-1].send(result)))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
        except QlsError as error:
            if call_spans := checker.call_stack:
                error.message += f", in the call {call_spans[0].format_excerpt()} at {call_spans[0]}"
            raise
    node: Node = result
    return node


def check_definition(define: ast.Define, scope: Scope) -> Definition:
    """Check what does not depend on the arguments' types, and capture the names that the body uses."""
    body_scope = Scope(scope)
    for parameter in define.parameters:
        if ("value", parameter.text) in body_scope.local_names:
            raise QlsError(f"two parameters are called {parameter.text}", place=parameter.span)
        body_scope.define_name("value", parameter.text, Node(ValueType.ANY, parameter.span, return_input))
    try:
        check_expression(define.body, body_scope)
    except UnknownFunctionError as error:
        if error.place and error.place.text == define.name.text:
            raise QlsError("a function cannot call itself", place=error.place) from None
        raise
    return Definition(define, body_scope.take_snapshot())
