"""Compiled queries."""

from pathlib import Path
from typing import Any, NamedTuple

from qlsets.core.progress import route_progress
from qlsets.core.spans import SourceSpan, SourceText
from qlsets.language.checking.scope import Scope
from qlsets.language.runtime.evaluation import CompiledExpression
from qlsets.language.runtime.nodes import BINDING_VARIABLE_BIT, make_variable
from qlsets.language.runtime.python_interop import build_python_node, convert_binding
from qlsets.language.statements.preflight import collect_input_paths
from qlsets.language.statements.steps import State, check_printable
from qlsets.language.syntax import ast
from qlsets.language.syntax.parser import parse
from qlsets.session.running import CheckedScript, build_binding_nodes, find_dask_binding
lazy from qlsets.session.partitions import run_on_partitions
lazy from qlsets.session.pickling import PicklableState
lazy from qlsets.session.redaction import redact_source


class _QueryPlan(NamedTuple):
    expression: CompiledExpression
    scope: Scope
    # None if the expression reads no file, including files named by bindings.
    input_paths: list[Path] | None


class Query:
    """Parsed code. A call uses the session's names, model and options as they are at that time.

    A single expression is checked once for each combination of binding types, and its subexpressions that
    use no binding are computed once.
    """

    def __init__(self, state: State, source: SourceText) -> None:
        self._state, self._source = state, source
        self._statements = parse(source)
        statement = self._statements[0] if len(self._statements) == 1 else None
        self._expression = statement.expression if isinstance(statement, ast.Show) else None
        # A key alternates the names and the types of the bindings.
        self._plans: dict[tuple[Any, ...], _QueryPlan] = {}
        self._version = state.version

    def __call__(self, /, **bindings: Any) -> Any:
        """Run the code. `bindings`, the result and the exceptions are as for `Session.eval`."""
        if docs_name := find_dask_binding(bindings):
            return run_on_partitions(self, self._expression, docs_name, bindings)
        state = self._state
        if self._expression is None:
            return CheckedScript(state, self._statements, build_binding_nodes(bindings)).run()
        if self._version != state.version:
            self._plans = {key: plan for key, plan in self._plans.items() if plan.scope.is_current()}
            self._version = state.version
        key: tuple[Any, ...] = ()
        values = []
        for name, binding in bindings.items():
            value_type, value = convert_binding(name, binding)
            key += (name, value_type)
            values.append(value)
        expression, _, input_paths = self._plans.get(key) or self._compile_plan(self._expression, key)
        if input_paths is not None:
            state.caches.invalidate_changed(input_paths)
        if state.progress is None:
            return expression.run(state.context, values)
        with route_progress(state.progress):
            return expression.run(state.context, values)

    def _compile_plan(self, expression: ast.Expression, key: tuple[Any, ...]) -> _QueryPlan:
        scope, span = Scope(self._state.scope), SourceSpan(expression.span.source, 0, 0)
        variables = [make_variable(value_type, span, BINDING_VARIABLE_BIT) for value_type in key[1::2]]
        for name, node in zip(key[::2], variables, strict=True):
            scope.define_name("value", name, node)
        root = check_printable(expression, scope)
        compiled_expression = CompiledExpression(build_python_node(root), variables)
        input_paths = collect_input_paths(root, self._state.context) if root.reads_files else None
        self._plans[key] = _QueryPlan(compiled_expression, scope, input_paths)
        return self._plans[key]

    def __reduce__(self) -> tuple[Any, ...]:
        source = redact_source(self._source, [statement.span for statement in self._statements])
        return Query, (PicklableState(self._state, source), source)
