"""Conversions between Python values and the language's values."""

import math
import os
import sys
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from qlsets.core.arrays import check_vectors
from qlsets.core.errors import QlsError
from qlsets.language.runtime.columns import Column
from qlsets.language.runtime.nodes import BINDING_VARIABLE_BIT, ImplicitNode, Node
from qlsets.language.runtime.value_types import TYPE_TRAITS, get_class_type
from qlsets.language.runtime.values import CellList, ValueType, Vector
from qlsets.lexicons.dictionary import Dictionary
from qlsets.tables.columns import MAX_EXACT_INTEGER
from qlsets.tables.from_python import convert_python_table, is_arrow_table, is_missing
lazy from qlsets.lexicons.list_layouts import normalize_entry


def build_python_node(node: Node) -> Node:
    """Return a node for the value as Python receives it. It is not cached, since an array is mutable."""
    to_python = TYPE_TRAITS[node.value_type].to_python
    return (
        ImplicitNode(node.value_type, node.span, to_python, (node,), BINDING_VARIABLE_BIT)
        if to_python
        else node
    )


def _convert_mapping(name: str, mapping: Mapping[Any, Any]) -> Dictionary:
    """`mapping` maps categories to words or to {word: weight}, or is itself one {word: weight} category."""
    if all(isinstance(value, Real) for value in mapping.values()):
        mapping = {name: mapping}
    categories = {}
    for category, words in mapping.items():
        if isinstance(words, Iterable) and not isinstance(words, str):
            entries = words.items() if isinstance(words, Mapping) else [(word, 1) for word in words]
            if all(
                isinstance(word, str) and isinstance(weight, Real) and math.isfinite(weight)
                for word, weight in entries
            ):
                weights = {normalize_entry(word): float(weight) for word, weight in entries if word.strip()}
                categories[str(category)] = weights
                continue
        hint = 'write {"fear": ["panic", "dread"]}, or with weights {"fear": {"panic": 2}}'
        raise QlsError(f"in {name}, {category} must hold words, or words with their weights", hint)
    return Dictionary(categories, any(isinstance(words, Mapping) for words in mapping.values()))


def _is_vector_component(item: Any) -> bool:
    """A long integer is an id, which a float would round."""
    is_id = isinstance(item, Integral) and abs(int(item)) >= MAX_EXACT_INTEGER
    return isinstance(item, Real) and not isinstance(item, bool) and item == item and not is_id


def convert_binding(name: str, value: Any) -> tuple[ValueType, Any]:
    """Return a binding's type and value. Mutable data is copied, so later changes miss the session."""
    if isinstance(value, str):
        return ValueType.STRING, value
    if isinstance(value, bool | np.bool_):
        return ValueType.TRUTH, bool(value)
    if isinstance(value, Real):
        magnitude: Any = abs(value)
        if not magnitude <= sys.float_info.max:
            raise QlsError(f"{name} must be a finite number")
        is_exact_integer = isinstance(value, Integral) and magnitude < MAX_EXACT_INTEGER
        return ValueType.NUMBER, int(float(value)) if is_exact_integer else float(value)
    if isinstance(value, os.PathLike):
        return ValueType.STRING, os.fsdecode(value)
    value_type = get_class_type(type(value))
    if isinstance(value, TYPE_TRAITS[value_type].bindable_classes):
        return value_type, TYPE_TRAITS[value_type].from_python(value)
    if isinstance(value, Mapping):
        return ValueType.DICTIONARY, _convert_mapping(name, value)
    if hasattr(value, "columns") or is_arrow_table(value):
        return ValueType.TABLE, convert_python_table(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes) and getattr(value, "ndim", 1) == 1:
        items, is_series = list(value), hasattr(value, "iloc")
        if all(type(item) is str for item in items) and not is_series:
            return ValueType.LIST, CellList.from_cells(
                sorted(items) if isinstance(value, set | frozenset) else items
            )
        if any(isinstance(item, Mapping) for item in items):
            return ValueType.TABLE, convert_python_table(items)
        if all(isinstance(item, str) or is_missing(item) for item in items):
            texts = convert_python_table(value if is_series else items)
            return ValueType.LIST, CellList.from_cells(texts["text"], texts)
        if all(map(_is_vector_component, items)):
            return ValueType.VECTOR, Vector(check_vectors(items), None)
        if hasattr(value, "dtype") or all(isinstance(item, Real) or is_missing(item) for item in items):
            table = convert_python_table(value if is_series else {name: items})
            return ValueType.COLUMN, Column(table.replace_columns([name], table.cells), name)
    hint = "pass a string, a number, a list of strings, a dict, a vector, a Subspace, a Table or a DataFrame"
    raise QlsError(f"cannot use {name}, of type {type(value).__name__}, in a query", hint)
