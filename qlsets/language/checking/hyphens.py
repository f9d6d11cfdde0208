"""`nearest(e-mail)` must not silently subtract."""

import re

from qlsets.core.errors import QlsError
from qlsets.core.spans import SourceSpan
from qlsets.language.checking.scope import Scope
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.nodes import ImplicitNode, Node
from qlsets.language.syntax import ast

_COMPOUND_PATTERN = re.compile(r"[\w\u0300-\u036f]+(?:-[\w\u0300-\u036f]+)*")
_MAX_WORD_LENGTH = 100


def guard_hyphen(node: Node, operation: ast.Operation, scope: Scope) -> Node:
    """Wrap `node` to raise an error if its unspaced minus joins unbound names into a vocabulary word."""
    minus = operation.operator.span
    if operation.operator.text != "-" or len(operation.operands) == 1:
        return node
    text = minus.source.text
    left_match = _COMPOUND_PATTERN.match(text[max(0, minus.start - _MAX_WORD_LENGTH) : minus.start][::-1])
    right_match = _COMPOUND_PATTERN.match(text[minus.end : minus.end + _MAX_WORD_LENGTH])
    if not (left_match and right_match):
        return node
    left, right = left_match[0][::-1], right_match[0]
    # Test the entire compound, as in mother-in-law, and the two adjacent names, as in e-mail-letter.
    candidates = [(left, right), (left.rpartition("-")[2], right.partition("-")[0])]
    spans = {
        f"{prefix}-{suffix}": SourceSpan(minus.source, minus.start - len(prefix), minus.end + len(suffix))
        for prefix, suffix in candidates
        if not any(scope.get("value", name) for name in f"{prefix}-{suffix}".split("-"))
    }

    def reject_compounds(context: Context) -> None:
        for word, span in spans.items():
            if context.model.words.find_row(word) is not None:
                hint = f'write "{word}" for the word, or {word.replace("-", " - ")} to subtract'
                raise QlsError(f"{word} is a word, but here it would be a subtraction", hint, span)

    guard = Node(node.value_type, node.span, reject_compounds)
    return ImplicitNode(node.value_type, node.span, lambda _, __, value: value, (guard, node))
