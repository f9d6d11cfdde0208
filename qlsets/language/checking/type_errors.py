"""The error for a value of the wrong type, and its hints."""

from collections.abc import Sequence
from typing import Any

from qlsets.core.errors import QlsError, suggest_choice
from qlsets.language.builtins.registry import describe_types, get_annotation_type
from qlsets.language.checking.scope import Scope
from qlsets.language.runtime.nodes import Node
from qlsets.language.runtime.values import ValueType


def _select_hint(scope: Scope, node: Node, accepts: Sequence[Any]) -> str | None:
    text, values = node.span.format_excerpt(), scope.list_names("value")
    actual, expected = node.value_type, list(map(get_annotation_type, accepts))
    expects_set = ValueType.SET in expected or ValueType.LIST in expected
    match actual:
        case ValueType.WORD | ValueType.STRING if expects_set:
            names = [name for name, value in values.items() if value.value_type is not ValueType.NUMBER]
            suggestion = suggest_choice(text, names) if actual is ValueType.WORD else None
            if str in accepts:
                return f'a text goes in quotes: "{text}"' + (f"; or {suggestion}" if suggestion else "")
            if actual is ValueType.STRING:
                return "text(...) is the set of a text's words, and read(...) is a file's word list"
            return suggestion or (f"the set of that one word is <{text}>" if node.constant else None)
        case ValueType.WORD if node.span.source.text.startswith(".", node.span.end):
            return suggest_choice(text, values) or "outside a set, a word with a dot needs quotes"
        case ValueType.WORD:
            return suggest_choice(text, values) or (f"{text} is not defined" if node.constant else None)
        case ValueType.NUMBER if expected[0] is ValueType.TRUTH:
            return f"a degree is a number, so compare it: ({text}) > 0.5"
        case ValueType.TABLE if ValueType.COLUMN in expected:
            text_hint = '; to test its text, write d.topic == "money" or has(d.topics, "money")'
            return "a column is taken with a dot, as in T.name" + text_hint * (ValueType.TRUTH in expected)
        case ValueType.DICTIONARY if expects_set:
            return f'a category is a word list: {text}.name or {text}."a name"'
        case ValueType.SET if ValueType.LIST in expected:
            return "words(A) lists the words that belong to a set"
        case ValueType.LIST | ValueType.SET if accepts[0] in (bool, float):
            return "the operators on sets are &, |, - and ~"
        case ValueType.LIST if ValueType.VECTOR in expected:
            return "mean(list) is a list's vector"
    return None


def build_type_error(subject: str, accepts: Sequence[Any], node: Node, scope: Scope) -> QlsError:
    """Return the error for passing `node` to `subject`, which takes one of the annotations in `accepts`."""
    actual = f"{node.span.format_excerpt()} is {node.value_type}"
    message = f"{subject} needs {describe_types(accepts)}, but {actual}"
    return QlsError(message, _select_hint(scope, node, accepts), node.span)
