"""Matches a call's arguments to a built-in's parameters, and selects among its overloads."""

import math
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from qlsets.core.errors import QlsError, format_count, suggest_choice
from qlsets.core.spans import SourceSpan
from qlsets.embeddings.embedding import Embedding
from qlsets.language.builtins.registry import REQUIRED, BuiltinFunction, Parameter, get_annotation_type
from qlsets.language.checking import conversions
from qlsets.language.checking.scope import Scope
from qlsets.language.checking.type_errors import build_type_error
from qlsets.language.runtime import nodes
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.nodes import FIND_VARIABLE_BITS, Node
from qlsets.language.runtime.values import Labelled, ValueType
from qlsets.language.syntax import ast

_TYPE_RANKS = {value_type: rank for rank, value_type in enumerate(ValueType)}


class CheckedArgument(NamedTuple):
    keyword: ast.Name | None
    node: Node


type Arguments = Sequence[CheckedArgument]
type BoundArguments = list[tuple[Parameter, Node]]


class _Mismatch(NamedTuple):
    """The first argument that an overload cannot convert."""

    position: int
    parameter: Parameter
    node: Node


def bind_arguments(
    name: str, usage: str, parameters: Sequence[Parameter], arguments: Arguments, span: SourceSpan
) -> BoundArguments:
    """Pair each argument with its parameter, in the order of `parameters`."""
    by_position = [parameter for parameter in parameters if not parameter.is_keyword_only]
    by_name = {parameter.name: parameter for parameter in parameters if not parameter.is_variadic}
    values: dict[str, list[Node]] = {}
    hint = f"the form is: {usage}"
    for position, (keyword, node) in enumerate(arguments):
        if keyword is not None:
            if keyword.text not in by_name:
                hint = suggest_choice(keyword.text, by_name) or f"it takes {', '.join(by_name) or 'none'}"
                raise QlsError(f"{name} has no argument called {keyword.text}", hint, keyword.span)
            if keyword.text in values:
                raise QlsError(f"{keyword.text} is given twice", place=keyword.span)
            parameter = by_name[keyword.text]
        elif position and arguments[position - 1].keyword:
            raise QlsError("an argument without a name cannot follow one with a name", hint, node.span)
        elif position < len(by_position) or (by_position and by_position[-1].is_variadic):
            parameter = by_position[min(position, len(by_position) - 1)]
        else:
            limit = format_count(len(by_position), "argument")
            raise QlsError(f"{name} takes at most {limit}, not {len(arguments)}", hint, node.span)
        values.setdefault(parameter.name, []).append(node)
    for parameter in parameters:
        if parameter.default is REQUIRED and parameter.name not in values:
            raise QlsError(f"{name} is missing its argument {parameter.name}", hint, span)
    return [(parameter, node) for parameter in parameters for node in values.get(parameter.name, ())]


def _attach_label(node: Node) -> Node:
    label = node.name if isinstance(node, nodes.CategoryAccess) else node.span.format_excerpt(200)
    return nodes.ImplicitNode(node.value_type, node.span, lambda _, value: Labelled(label, value), (node,))


def _uses_find_variable(arguments: Arguments) -> bool:
    return any(argument.node.variable_mask & FIND_VARIABLE_BITS for argument in arguments)


def _compute_cost(function: BuiltinFunction, arguments: Arguments, span: SourceSpan) -> tuple[Any, ...]:
    """Order overloads by conversion count, then by each parameter's type rank and number of alternatives."""
    try:
        pairs = bind_arguments(function.name, "", function.parameters, arguments, span)
    except QlsError:
        return (math.inf,)
    conversion_count, ranks = 0, []
    for parameter, node in pairs:
        types = list(map(get_annotation_type, parameter.accepts))
        conversion_count += node.value_type not in types
        ranks.append((_TYPE_RANKS[node.value_type if node.value_type in types else types[0]], len(types)))
    return (not function.batched and _uses_find_variable(arguments), conversion_count, ranks)


def _build_call_key(overloads: list[BuiltinFunction], arguments: Arguments, _: SourceSpan) -> Hashable:
    types = ((keyword and keyword.text, node.value_type) for keyword, node in arguments)
    return *overloads, _uses_find_variable(arguments), *types


@cached(LRUCache(1000), _build_call_key, Lock())
def _sort_overloads(
    overloads: list[BuiltinFunction], arguments: Arguments, span: SourceSpan
) -> list[BuiltinFunction]:
    return sorted(overloads, key=lambda function: _compute_cost(function, arguments, span))


def _convert_argument(parameter: Parameter, node: Node, scope: Scope) -> Node | None:
    if Embedding in parameter.accepts:
        return conversions.convert_to_model(node, scope)
    if node.value_type is ValueType.STRING and Path in parameter.accepts and not parameter.python_name:
        # A path among the options is an output, so it need not exist and is not watched for changes.
        return conversions.convert_to_path(node, conversions.resolve_script_path)
    return conversions.convert_to_any(node, parameter.accepts)


def _convert_arguments(name: str, pairs: BoundArguments, scope: Scope) -> BoundArguments | _Mismatch:
    converted_pairs: BoundArguments = []
    for position, (parameter, node) in enumerate(pairs):
        converted = _convert_argument(parameter, node, scope)
        if converted is None:
            return _Mismatch(position, parameter, node)
        if isinstance(converted, nodes.InputPath):
            converted.function_name = name
        converted_pairs.append((parameter, _attach_label(converted) if parameter.is_labelled else converted))
    return converted_pairs


def _build_adapter(function: BuiltinFunction, parameters: list[Parameter]) -> Callable[..., Any]:
    """Return `function.run`, adapted to take one positional value for each of `parameters`."""
    positional_count = 0
    for position, parameter in enumerate(parameters):
        is_in_position = (
            position < len(function.declared_parameters)
            and function.declared_parameters[position] is parameter
        )
        if not (parameter.is_variadic or (is_in_position and not parameter.is_keyword_only)):
            break
        positional_count += 1
    if positional_count == len(parameters) and not function.options:
        return function.run

    def call_function(context: Context, *values: Any) -> Any:
        keywords, options = {}, {}
        for parameter, value in zip(parameters[positional_count:], values[positional_count:], strict=True):
            if parameter.python_name:
                keywords[parameter.python_name] = value
            else:
                options[parameter.name] = value
        if function.options:
            keywords["options"] = function.options(**options)
        return function.run(context, *values[:positional_count], **keywords)

    return call_function


def _check_options(function: BuiltinFunction, pairs: BoundArguments, span: SourceSpan) -> None:
    """Reject an invalid option at check time, if all the numeric options are constants."""
    pairs = [(parameter, node) for parameter, node in pairs if not parameter.python_name]
    if any(node.constant is None for parameter, node in pairs if parameter.accepts[0] in (int, float)):
        return
    constants = {parameter.name: node.constant for parameter, node in pairs if node.constant is not None}

    def find_error(omitted_name: str = "") -> QlsError | None:
        try:
            function.options(**{name: value for name, value in constants.items() if name != omitted_name})
        except QlsError as error:
            return error
        return None

    if error := find_error():
        error.place = next((node.span for parameter, node in pairs if not find_error(parameter.name)), span)
        raise error


def resolve_call(
    overloads: list[BuiltinFunction], arguments: Arguments, span: SourceSpan, scope: Scope
) -> Node:
    """Return the node for the best overload, or raise the error of those that accept the most arguments."""
    mismatches, errors = [], []
    for function in _sort_overloads(overloads, arguments, span) if len(overloads) > 1 else overloads:
        try:
            raw_pairs = bind_arguments(
                function.name, function.signature, function.parameters, arguments, span
            )
        except QlsError as error:
            errors.append(error)
            continue
        pairs = _convert_arguments(function.name, raw_pairs, scope)
        if isinstance(pairs, _Mismatch):
            mismatches.append(pairs)
            continue
        if any(argument.node.value_type is ValueType.ANY for argument in arguments):
            return Node(ValueType.ANY, span, function.run)
        if function.options:
            _check_options(function, pairs, span)
        if not function.batched and any(node.variable_mask & FIND_VARIABLE_BITS for _, node in pairs):
            hint = "find can apply member, cos, project, min, max, abs and the operators to its word"
            raise QlsError(f"{function.name} cannot be computed for every word at once", hint, span)
        adapter = _build_adapter(function, [parameter for parameter, _ in pairs])
        fields = function.result_type, span, adapter, tuple(node for _, node in pairs)
        return (
            nodes.BoundedCall(*fields, compute_bounds=function.bounds) if function.bounds else Node(*fields)
        )
    if not mismatches:
        raise errors[0]
    invalid_node = max(mismatches, key=lambda mismatch: mismatch.position).node
    accepts = [cls for _, parameter, node in mismatches if node is invalid_node for cls in parameter.accepts]
    accepts.sort(key=lambda annotation: _TYPE_RANKS[get_annotation_type(annotation)])
    raise build_type_error(overloads[0].name, accepts, invalid_node, scope)
