"""Lazy evaluation, with an explicit stack: a chain of operators or rebindings may be thousands deep."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from qlsets.core.errors import QlsError, UnknownWordError
from qlsets.core.spans import SourceSpan
from qlsets.embeddings.embedding import build_unknown_word_error
from qlsets.language.runtime import nodes
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.nodes import (
    BINDING_VARIABLE_BIT,
    ModelSwitch,
    Node,
    ShortCircuit,
    Variable,
    WordFind,
)

# The values of variables, by `Variable.key`, and of the nodes that depend on them, by (node, context).
type Memo = dict[Any, Any]
_MISSING = object()


def evaluate_node(
    root: Node, context: Context, call_memo: Memo | None = None, batch_memo: Memo | None = None
) -> Any:
    """Return the value of `root`. `call_memo` is for a query's bindings, and `batch_memo` for `find`."""
    stack: list[tuple[Node, Context, list[Any], Any, Any]] = []
    node, call_memo = root, {} if call_memo is None else call_memo
    try:
        while True:
            if mask := node.variable_mask:
                cache: Any = call_memo if batch_memo is None or mask == BINDING_VARIABLE_BIT else batch_memo
                key: Any = node.key if isinstance(node, Variable) else (node, context)
            else:
                cache, key = context.values, node
            value = cache.get(key, _MISSING)
            if value is _MISSING:
                stack.append((node, context, [], cache, key))
            while stack:
                node, context, arguments, cache, key = stack[-1]
                if value is not _MISSING:
                    arguments.append(value)
                if not (type(node) is ShortCircuit and value is node.deciding_value):
                    if len(arguments) < len(node.inputs):
                        break
                    if type(node) is WordFind:
                        arguments.insert(0, call_memo)
                    value = node.apply(context, *arguments)
                cache[key] = value
                stack.pop()
            else:
                return value
            if type(node) is ModelSwitch:
                context = context.with_handle(node.handle)
            node = node.inputs[len(arguments)]
    except QlsError as error:
        if isinstance(error, UnknownWordError) and error.words and not error.place:
            outermost = next(frame[0] for frame in stack if frame[1] is context)
            error = _include_other_unknown_words(error, outermost, context)
        error.place = error.place or node.span
        raise error from error.__cause__
    except RecursionError:
        raise QlsError(
            "the chain of find expressions that depend on one another is too long", place=root.span
        ) from None


def list_evaluated_operands(node: Node, context: Context) -> list[tuple[Node, Context]]:
    """Return the explicit operands or arguments of `node` that were evaluated, each with its context."""
    node = nodes.skip_implicit(node)
    context = context.with_handle(node.handle) if isinstance(node, ModelSwitch) else context
    if isinstance(node, ShortCircuit) and evaluate_node(node.inputs[0], context) is node.deciding_value:
        return [(node.inputs[0], context)]
    return [(operand, context) for operand in node.inputs]


def _include_other_unknown_words(error: UnknownWordError, root: Node, context: Context) -> QlsError:
    """Return one error for all the unknown words written in `root`, so that one edit can fix them."""
    locations: dict[str, tuple[SourceSpan | None, str | None]] = {}
    for node in nodes.walk_nodes(root, lambda node: not isinstance(node, ModelSwitch)):
        if isinstance(node, nodes.SetLiteralNode):
            for word, word_span in node.words:
                locations.setdefault(word, (word_span, None))
        elif isinstance(node, nodes.Lookup) and isinstance(literal := node.inputs[0].origin, nodes.Constant):
            locations.setdefault(literal.value, (node.span, literal.hint))
    span, hint = locations.get(error.words[0], (None, None))
    words = dict.fromkeys([*error.words, *context.model.lookup_entries(list(locations)).unknown_words])
    if len(words) > len(error.words):
        return build_unknown_word_error(context.model, list(words), span, hint)
    # A new message would repeat the spelling suggestions, which scan the vocabulary.
    error.place, error.hint = span, hint or error.hint
    return error


class CompiledExpression:
    """An expression for repeated evaluation. After its first run it is a flat list of calls."""

    def __init__(self, root: Node, variables: Sequence[Variable]) -> None:
        self._root = root
        self._keys = [variable.key for variable in variables]
        # The node cache that the plan is valid for, the invariant values, and the calls. Each call selects
        # its arguments from the invariant values, the variables and the results of earlier calls.
        self._plan: tuple[object, list[Any], list[tuple[Callable[..., Any], Any]]] = (None, [], [])

    def run(self, context: Context, values: list[Any]) -> Any:
        cache, invariants, calls = self._plan
        if calls and cache is context.values:
            registers = invariants + values
            try:
                for function, select_arguments in calls:
                    registers.append(function(*select_arguments(registers)))
            except QlsError:
                pass  # `evaluate_node` raises it again, with a span.
            else:
                return registers[-1]
        memo: Memo = dict(zip(self._keys, values, strict=True))
        result = evaluate_node(self._root, context, memo)
        if cache is not context.values:
            self._build_plan(context, [key[0] for key in memo if isinstance(key, tuple)])
        return result

    def _build_plan(self, context: Context, dependents: list[Node]) -> None:
        """`dependents` are the nodes that depend on a variable, in evaluation order."""
        if any(isinstance(node, ModelSwitch | WordFind | ShortCircuit) for node in dependents):
            self._plan = (context.values, [], [])
            return
        invariants = {child: None for node in dependents for child in node.inputs if not child.variable_mask}
        indices = {key: index for index, key in enumerate([*invariants, *self._keys, *dependents], 1)}
        calls = []
        for node in dependents:
            keys = [child.key if isinstance(child, Variable) else child for child in node.inputs]
            calls.append((node.apply, itemgetter(0, *(indices[key] for key in keys))))
        values = [context, *(evaluate_node(node, context) for node in invariants)]
        self._plan = (context.values, values, calls)
