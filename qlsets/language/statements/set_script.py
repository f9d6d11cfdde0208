"""Formats a set as a script that defines it again when imported."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from qlsets.core.errors import QlsError
from qlsets.embeddings.embedding import Embedding
from qlsets.language.runtime.context import Context, ModelHandle
from qlsets.language.syntax.set_literal import format_set_literal, quote_string
from qlsets.sets import expressions
from qlsets.sets.expressions import SetTree

_SYMBOLS = {
    expressions.Union: "|",
    expressions.ListUnion: "|",
    expressions.Intersection: "&",
    expressions.Difference: "-",
}
# A deeper subexpression is bound to its own name, since the parser limits nesting.
_MAX_DEPTH = 20


class _Fragment(NamedTuple):
    text: str
    # Its lowest-precedence operator.
    symbol: str = ""
    depth: int = 0
    # Whether its subspace depends on the session's angle.
    needs_angle: bool = False


def _derive_set_name(stem: str) -> str:
    """Convert `pet-words` to `PetWords`."""
    name = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", stem))
    return (
        name if name.isidentifier() else "Set" + "".join(char for char in name if f"_{char}".isidentifier())
    )


def _list_operands(node: SetTree) -> list[SetTree]:
    if isinstance(node, expressions.ExactSet) and node.source:
        return [node.source]
    return expressions.get_children(node)


def _format_text_call(text: str) -> str:
    """A contextual model needs the entire text, not only its words."""
    if '"' in text and "'" in text:
        raise QlsError("a text with both kinds of quote cannot be written in a script")
    return f"text({quote_string(' '.join(text.split()))})"


def _pin_angle(fragment: _Fragment, angle: float | None) -> _Fragment:
    """Use `at_angle`, since an `option` in the script would also change the importer's other sets."""
    if angle is None or not fragment.needs_angle:
        return fragment
    return _Fragment(f"at_angle({fragment.text}, {str(angle).removesuffix('.0')})", "", fragment.depth + 1)


def _format_operation(symbol: str, operands: list[_Fragment]) -> _Fragment:
    texts = [
        operand.text
        if operand.symbol in ("", "~") or (index == 0 and operand.symbol == symbol)
        else f"({operand.text})"
        for index, operand in enumerate(operands)
    ]
    text = f"~{texts[0]}" if symbol == "~" else f" {symbol} ".join(texts)
    needs_angle = symbol != "|" or any(operand.needs_angle for operand in operands)
    return _Fragment(text, symbol, 1 + max(operand.depth for operand in operands), needs_angle)


def format_set_script(
    tree: SetTree, source_text: str, stem: str, context: Context, models: Mapping[str, ModelHandle]
) -> str:
    """The script contains words and operators, not vectors, so it works under any model.

    The set is named `source_text` if that is an identifier, and otherwise after the file's `stem`.
    """
    name = source_text if source_text.isidentifier() and source_text != "_" else _derive_set_name(stem)
    use_counts: Counter[SetTree] = Counter()
    expressions.fold_tree(tree, lambda node, _: use_counts.update(_list_operands(node)), _list_operands)
    lines: list[str] = []
    contexts = {
        context,
        *(node.context for node in (tree, *use_counts) if isinstance(node, expressions.Pinned)),
    }

    def qualify_with_model(fragment: _Fragment, model: Embedding) -> _Fragment:
        label = next((label for label, handle in models.items() if handle.loaded_model is model), None)
        if label is None:
            raise QlsError(f"this set belongs to a model that has no name: {model.origin['source']}")
        return _Fragment(f"{fragment.text} @ {label}", "@", fragment.depth + 1)

    def format_node(node: SetTree, operands: list[_Fragment]) -> _Fragment:
        if isinstance(node, expressions.FittedLeaf):
            raise QlsError("a script cannot define a learned set", "save it as .qlset")
        if isinstance(node, expressions.WordSequence):
            if node.text is not None and any(context.model.is_contextual for context in contexts):
                return _Fragment(_format_text_call(node.text))
            literal = format_set_literal(node.words)
            if node.typed or not any(
                context.model.lookup_entries(node.words).unknown_words for context in contexts
            ):
                return _Fragment(literal)
            # An unknown word in a literal is an error. `drop` of a union with `text` skips it instead.
            return _Fragment(f'drop({literal} | text(""), <>)')
        if isinstance(node, expressions.Pinned):
            fragment = _pin_angle(operands[0], node.context.fixed_angle)
            model = node.context.model
            needs_model = node.by_name or model is not context.handle.loaded_model
            return qualify_with_model(fragment, model) if needs_model else fragment
        if isinstance(node, expressions.ExactSet):
            if not operands:
                raise QlsError("this set was made from vectors, not words, so a script cannot define it")
            rank = "" if node.rank is None else f", rank={node.rank}"
            fragment = _Fragment(
                f"span({_pin_angle(operands[0], node.angle).text}{rank})", "", operands[0].depth + 2
            )
            model = node.subspace.model
            return fragment if model is context.handle.loaded_model else qualify_with_model(fragment, model)
        return _format_operation(
            "~" if isinstance(node, expressions.Complement) else _SYMBOLS[type(node)], operands
        )

    def format_or_bind(node: SetTree, operands: list[_Fragment]) -> _Fragment:
        fragment = format_node(node, operands)
        if node is tree or (use_counts[node] == 1 and fragment.depth < _MAX_DEPTH):
            return fragment
        operand_name = f"{name}_{len(lines) + 1}"
        lines.append(f"{operand_name} = {fragment.text}\n")
        return _Fragment(operand_name, needs_angle=fragment.needs_angle)

    root = _pin_angle(expressions.fold_tree(tree, format_or_bind, _list_operands), context.options.angle)
    return "".join(lines) + f"{name} = {root.text}\n"
