"""A session's state, and the checked statements that change it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from qlsets.core.errors import attach_span
from qlsets.core.progress import ProgressCallback
from qlsets.core.spans import SourceSpan
from qlsets.language.builtins.sets import words
from qlsets.language.checking.checker import check_expression, require_type
from qlsets.language.checking.conversions import resolve_script_path
from qlsets.language.checking.scope import Scope
from qlsets.language.runtime.caches import SessionCaches
from qlsets.language.runtime.context import Context, ModelHandle, SessionOptions
from qlsets.language.runtime.nodes import Node
from qlsets.language.runtime.values import ValueType, Vector
from qlsets.language.statements.preflight import PreflightCheck, collect_input_paths
from qlsets.language.syntax import ast
from qlsets.sets.fuzzy_logic import is_exact, is_unbounded


class State:
    """`models` are the session's initial models, of which the last is current."""

    def __init__(
        self, prelude: Scope, models: Mapping[str, ModelHandle], progress: ProgressCallback | None = None
    ) -> None:
        self.prelude, self.initial_models, self.progress = prelude, models, progress
        self.scope = Scope()
        # Incremented whenever a name may have changed, so that compiled queries revalidate their scopes.
        self.version = 0
        self.reset()

    def reset(self) -> None:
        self.scope.local_names = dict(self.prelude.local_names)
        for name, handle in self.initial_models.items():
            self.scope.define_name("model", name, handle)
        self.caches = SessionCaches()
        self.context = Context(handle, SessionOptions(), self.caches).with_handle(handle)
        # The trained models that have not been saved.
        self.unsaved_handles: list[ModelHandle] = []
        # For each binding, its statement and captured scope. A pickle stores these instead of the nodes.
        self.bindings: WeakKeyDictionary[Node, tuple[ast.Bind, Scope]] = WeakKeyDictionary()
        self.version += 1

    def get_reachable_handles(self) -> set[ModelHandle]:
        return {self.context.handle, *self.scope.list_names("model").values()}

    def set_context(self, context: Context) -> None:
        """Make `context` current, and drop the caches of unreachable models."""
        self.context = context.with_handle(context.handle)
        handles = self.get_reachable_handles()
        self.caches.contexts = {
            key: context for key, context in self.caches.contexts.items() if context.handle in handles
        }


class Result(NamedTuple):
    """A statement's result: `value` as Python receives it, and `raw` as it was evaluated under `context`."""

    value: Any
    raw: Any
    context: Context
    span: SourceSpan

    def find_top_words(self) -> list[str]:
        """Return the words that `words` lists for this set. Like `words`, warn if there are none.

        A complement has no best words, so it gives an empty list.
        """
        if not is_exact(self.raw) and is_unbounded(self.raw):
            return []
        return list(words(self.context, self.raw)["word"])


class Step(NamedTuple):
    """A checked statement. The names in `defines` take effect once `run` has succeeded."""

    statement: ast.Statement
    scope: Scope
    run: Callable[[State], Result | None] = lambda _: None
    # The expression that `run` evaluates.
    node: Node | None = None
    # Records its other effects on files and models. Returns False if the step will be skipped.
    preflight: Callable[[PreflightCheck], bool | None] = lambda _: None
    # The statements of an imported script.
    imported_steps: Sequence[Step] = ()


def check_printable(expression: ast.Expression, scope: Scope) -> Node:
    """Check `expression`, and convert a bare word to its vector."""
    node = check_expression(expression, scope)
    return require_type(scope, "", node, Vector) if node.value_type is ValueType.WORD else node


def resolve_path_literal(string: ast.String) -> Path:
    with attach_span(string.span):
        return resolve_script_path(string.span.source.directory, string.text)


def run_preflight(steps: Sequence[Step], preflight: PreflightCheck) -> None:
    for step in steps:
        run_preflight(step.imported_steps, preflight)
        with attach_span(step.statement.span):
            if step.preflight(preflight) is not False and step.node and step.node.reads_files:
                preflight.check_inputs(step.node)


def execute_step(step: Step, state: State, show: Callable[[Result], object]) -> Result | None:
    """Run `step` and show its result. If either fails, `state` is rolled back."""
    context = state.context
    names = dict(state.scope.local_names) if step.imported_steps else state.scope.local_names
    try:
        for imported_step in step.imported_steps:
            execute_step(imported_step, state, show)
        with attach_span(step.statement.span):
            if step.node and step.node.reads_files:
                state.caches.invalidate_changed(collect_input_paths(step.node, state.context))
            if result := step.run(state):
                show(result)
    except BaseException:
        state.scope.local_names = names
        state.set_context(context)
        raise
    finally:
        state.version += 1
    state.scope.local_names.update(step.scope.local_names)
    if isinstance(bind := step.statement, ast.Bind):
        state.bindings[step.scope.get("value", bind.name.text)] = bind, step.scope.take_snapshot()
    if state.context is not context:
        state.set_context(state.context)
    return result
