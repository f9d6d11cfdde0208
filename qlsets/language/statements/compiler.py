"""Checks a script's statements, and turns each into a step that can run."""

import os
from collections.abc import Iterable

from qlsets.core.errors import QlsError, attach_span, suggest_choice
from qlsets.language.checking.checker import check_definition, check_expression, require_type
from qlsets.language.checking.scope import Scope
from qlsets.language.runtime.context import Context, ModelHandle
from qlsets.language.runtime.evaluation import evaluate_node, list_evaluated_operands
from qlsets.language.runtime.nodes import Node
from qlsets.language.runtime.python_interop import build_python_node
from qlsets.language.runtime.values import ValueType
from qlsets.language.statements.explain import explain_node, summarize_value
from qlsets.language.statements.preflight import LastValue, PreflightCheck, iter_source_paths
from qlsets.language.statements.steps import Result, State, Step, check_printable, resolve_path_literal
from qlsets.language.syntax import ast
from qlsets.language.syntax.parser import parse, read_script
from qlsets.sets.subspace import check_angle
lazy from qlsets.language.statements.actions import check_make_model, check_save

MAX_IMPORT_DEPTH = 50
OPTIONS = {"angle": "how close, in degrees, two directions must be for & to share them; 0 to 89, or auto"}


def check_script(statements: Iterable[ast.Statement], outer_scope: Scope, depth: int = 0) -> list[Step]:
    """Return a script's steps. The names that they define are added to `outer_scope`, so pass a new one."""
    steps = []
    for statement in statements:
        scope = Scope(outer_scope)
        with attach_span(statement.span):
            steps.append(_check_statement(statement, scope, outer_scope, depth))
        outer_scope.local_names.update(scope.local_names)
    return steps


def _check_statement(statement: ast.Statement, scope: Scope, outer_scope: Scope, depth: int) -> Step:
    match statement:
        case ast.Show():
            return _check_show(statement, scope)
        case ast.Assert():
            return _check_assert(statement, scope)
        case ast.Explain():
            return _check_explain(statement, scope)
        case ast.Bind(_, name, expression):
            scope.define_name("value", name.text, check_expression(expression, scope))
        case ast.Define(_, name):
            scope.define_name("function", name.text, check_definition(statement, scope))
        case ast.MakeModel():
            return check_make_model(statement, scope)
        case ast.Save():
            return check_save(statement, scope)
        case ast.Use(_, name):
            return _check_use(statement, scope, scope.get_model_handle(name.text, name.span))
        case ast.Option():
            return _check_option(statement, scope)
        case ast.Import():
            return _check_import(statement, scope, outer_scope, depth)
    return Step(statement, scope)


def _check_show(show: ast.Show, scope: Scope) -> Step:
    node, raw_values = check_printable(show.expression, scope), []

    def run_step(state: State) -> Result:
        value = evaluate_node(python_node := build_python_node(node), state.context)
        raw_values.append(value if python_node is node else evaluate_node(node, state.context))
        return Result(value, raw_values[0], state.context, show.span)

    paths = frozenset(iter_source_paths(node) if node.reads_files else ())
    last_value = LastValue(
        node.value_type, show.span, lambda _: raw_values[0], reads_files=bool(paths), sources=paths
    )
    scope.define_name("value", "_", last_value)
    return Step(show, scope, run_step, node)


def _check_explain(statement: ast.Explain, scope: Scope) -> Step:
    node = check_printable(statement.expression, scope)

    def run_step(state: State) -> Result:
        return Result(explain_node(node, state.context), None, state.context, statement.span)

    return Step(statement, scope, run_step, node)


def _check_assert(statement: ast.Assert, scope: Scope) -> Step:
    node = require_type(scope, "assert", check_expression(statement.expression, scope), bool)

    def run_step(state: State) -> None:
        if not evaluate_node(node, state.context):
            details = "; ".join(_describe_operands(node, state.context))
            raise QlsError("assertion failed" + (f": {details}" if details else ""), place=node.span)

    return Step(statement, scope, run_step, node)


def _describe_operands(node: Node, context: Context) -> list[str]:
    """Describe the operands of the comparison that made the condition `node` false."""
    operands = list_evaluated_operands(node, context)
    while operands and operands[0][0].value_type is ValueType.TRUTH:
        operands = list_evaluated_operands(*operands[-1])
    return [
        f"the {side} side is {summarize_value(evaluate_node(operand, operand_context), operand_context)}"
        for side, (operand, operand_context) in zip(("left", "right"), operands, strict=False)
    ]


def _check_use(statement: ast.Use, scope: Scope, handle: ModelHandle) -> Step:
    def select_model(preflight: PreflightCheck) -> None:
        preflight.current = handle

    def run_step(state: State) -> None:
        state.context = state.context.with_handle(handle)

    return Step(statement, scope, run_step, preflight=select_model)


def _check_option(option: ast.Option, scope: Scope) -> Step:
    name, value = option.setting.name, option.setting.value
    if name.text not in OPTIONS:
        hint = suggest_choice(name.text, OPTIONS) or "the only option is angle"
        raise QlsError(f"no option is called {name.text}", hint, name.span)
    value_node = check_expression(value, scope)
    is_auto = "auto" in (value.span.text, value_node.constant)
    node = None if is_auto else require_type(scope, "angle", value_node, float)
    if node and node.constant is not None:
        with attach_span(value.span):
            check_angle(node.constant)

    def run_step(state: State) -> None:
        with attach_span(value.span):
            angle = check_angle(float(evaluate_node(node, state.context))) if node else None
        state.context = state.context.with_angle(angle)

    return Step(option, scope, run_step, node)


def _check_import(statement: ast.Import, scope: Scope, outer_scope: Scope, depth: int) -> Step:
    path = resolve_path_literal(statement.path)
    key = os.path.realpath(path)
    if scope.get("import", key):
        return Step(statement, scope)
    if depth == MAX_IMPORT_DEPTH:
        raise QlsError(f"imports nest more than {MAX_IMPORT_DEPTH} deep")
    for target_scope in (scope, outer_scope):
        target_scope.define_name("import", key, True)
    with attach_span(statement.path.span):
        source = read_script(path)
    return Step(statement, scope, imported_steps=check_script(parse(source), outer_scope, depth + 1))
