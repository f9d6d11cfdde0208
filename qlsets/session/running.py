"""Checking statements, and running them on a session's state."""

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from qlsets import data
from qlsets.core.errors import QlsError
from qlsets.core.progress import route_progress
from qlsets.core.spans import SourceSpan, SourceText
from qlsets.language.checking.scope import Scope
from qlsets.language.runtime.context import ModelHandle
from qlsets.language.runtime.nodes import Node, make_constant
from qlsets.language.runtime.python_interop import convert_binding
from qlsets.language.runtime.values import ValueType
from qlsets.language.statements.compiler import check_script
from qlsets.language.statements.preflight import PreflightCheck
from qlsets.language.statements.steps import Result, State, Step, execute_step, run_preflight
from qlsets.language.syntax import ast
from qlsets.language.syntax.parser import parse
lazy from qlsets.language.statements.saving import save_recovery_model


@cache
def load_prelude() -> Scope:
    scope, text = Scope(), Path(data.__file__).with_name("prelude.qls").read_text("utf-8")
    check_script(parse(SourceText(text, "<prelude>", lenient=True)), scope)
    return scope


def build_value_node(value_type: ValueType, span: SourceSpan, value: Any) -> Node:
    """A node for a value that was computed outside the language."""
    if isinstance(value, str | int | float):
        return make_constant(value_type, span, value)
    return Node(value_type, span, lambda _: value)


def find_dask_binding(bindings: Mapping[str, Any]) -> str | None:
    """Return the name of a binding that is a Dask DataFrame or Series."""
    if dask := sys.modules.get("dask.dataframe"):
        return next(
            (name for name in bindings if isinstance(bindings[name], dask.DataFrame | dask.Series)), None
        )
    return None


def build_binding_nodes(bindings: Mapping[str, Any]) -> dict[str, Node]:
    if name := find_dask_binding(bindings):
        hint = f"call score or search on it with eval or compile, or pass {name}.compute()"
        raise QlsError(f"{name} is a Dask collection, which a script cannot take", hint)
    nodes = {}
    for name, binding in bindings.items():
        value_type, value = convert_binding(name, binding)
        nodes[name] = build_value_node(value_type, SourceSpan(SourceText(name), 0, len(name)), value)
    return nodes


class CheckedScript:
    """Statements that passed the type and preflight checks. `state` is unchanged until `run` is called.

    `bindings` are visible to these statements only. With `is_stdin_used`, the path `"-"` is an error.
    """

    def __init__(
        self,
        state: State,
        statements: Iterable[ast.Statement],
        bindings: Mapping[str, Node],
        is_stdin_used: bool = False,
    ) -> None:
        parent_scope = Scope(state.scope) if bindings else state.scope
        for name, node in bindings.items():
            parent_scope.define_name("value", name, node)
        self._state, scope = state, Scope(parent_scope)
        self.steps = check_script(statements, scope)
        self.unused_names = [
            name for name, node in bindings.items() if node not in scope.parent_lookups.values()
        ]
        preflight = PreflightCheck(state.context.handle, is_stdin_used)
        run_preflight(self.steps, preflight)
        # The unsaved models that will be unreachable after the statements have run.
        self.dropped_handles: list[ModelHandle] = []
        if state.unsaved_handles:
            retained_handles = {preflight.current, *preflight.saved, *scope.list_names("model").values()}
            self.dropped_handles = [
                handle for handle in state.unsaved_handles if handle not in retained_handles
            ]

    def run(
        self,
        show_result: Callable[[Result], object] = lambda _: None,
        on_step_done: Callable[[Step], object] = lambda _: None,
    ) -> Any:
        """Return the last statement's value. One that fails, even in `show_result`, is rolled back."""
        state, result = self._state, None
        with route_progress(state.progress) if state.progress else nullcontext():
            for step in self.steps:
                try:
                    result = execute_step(step, state, show_result)
                except BaseException as error:
                    # Rolling back a failed import removes the names of the models that it trained.
                    for note in save_recovery_models(
                        state, set(state.unsaved_handles) - state.get_reachable_handles()
                    ):
                        error.add_note(note)
                    raise
                if state.unsaved_handles:
                    state.unsaved_handles = list(
                        filter(state.get_reachable_handles().__contains__, state.unsaved_handles)
                    )
                on_step_done(step)
        return result and result.value


def save_recovery_models(state: State, handles: Iterable[ModelHandle] | None = None) -> list[str]:
    """Write `handles`, by default all unsaved models, to files. Return a note with the path of each."""
    notes = []
    for handle in list(state.unsaved_handles if handles is None else handles):
        notes.append(save_recovery_model(handle))
        state.unsaved_handles.remove(handle)
    return notes
