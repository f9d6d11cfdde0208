"""Dictionaries as JSON or YAML mappings."""

import json
import re
from pathlib import Path
from typing import Any

lazy import yaml

from qlsets.core.errors import InputFileError, emit_warning, format_list
from qlsets.io.json_records import decode_json
from qlsets.lexicons.dictionaries.entries import (
    PREVIEW_ROW_COUNT,
    DictionaryEntry,
    DictionaryLayout,
    build_layout_error,
    parse_weight,
)
from qlsets.lexicons.list_layouts import split_entries
from qlsets.tables.cell_values import is_number

MAX_DEPTH = 20
_NRC_CATEGORIES = frozenset(
    {
        "anger",
        "anticipation",
        "disgust",
        "fear",
        "joy",
        "negative",
        "positive",
        "sadness",
        "surprise",
        "trust",
    }
)
# quanteda writes the entries of a parent category under this key.
_OWN_ENTRIES_KEY = "__"
_HASHTAG = re.compile(r"[ \t]*(#\w+)")


def parse_json(path: Path, text: str) -> list[DictionaryEntry]:
    decoder = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str)
    return _flatten_tree(path, decode_json(path, 1, text, decoder))


def parse_yaml(path: Path, text: str) -> list[DictionaryEntry]:
    """Read nodes instead of values, so that `no` and `null` remain words and duplicate keys are kept."""
    remaining_node_count, hashtags = len(text), []

    def convert_node(node: Any) -> Any:
        nonlocal remaining_node_count
        if (remaining_node_count := remaining_node_count - 1) < 0:
            raise InputFileError(f"the aliases of {path} repeat too much", "write their words out")
        if isinstance(node, yaml.MappingNode):
            return tuple((str(convert_node(key)), convert_node(value)) for key, value in node.value)
        if isinstance(node, yaml.SequenceNode):
            return list(map(convert_node, node.value))
        if node and (hashtag := _HASHTAG.match(text, node.end_mark.index)):
            hashtags.append(hashtag[1])
        return node and node.value

    try:
        tree = convert_node(yaml.compose(text, yaml.BaseLoader)) if text.strip() else []
    except yaml.YAMLError as error:
        location = f", line {error.problem_mark.line + 1}" if hasattr(error, "problem_mark") else ""
        message = f"{path}{location}: this is not YAML ({getattr(error, 'problem', None) or error})"
        raise InputFileError(message, "quote an entry that starts with * or contains : or #") from error
    except RecursionError as error:
        raise InputFileError(f"{path} is too deeply nested") from error
    if hashtags:
        emit_warning(
            f"{path}: skipped {format_list(hashtags)}, since # starts a YAML comment; quote a hashtag"
        )
    return _flatten_tree(path, tree)


def _flatten_tree(path: Path, tree: Any) -> list[DictionaryEntry]:
    """`tree` has a tuple of pairs for each mapping. Nested keys are joined with dots."""
    entries: list[DictionaryEntry] = []

    def visit_value(keys: list[str], value: Any) -> None:
        if len(keys) > MAX_DEPTH:
            raise InputFileError(f"{path} is too deeply nested")
        category = ".".join(key for key in keys if key != _OWN_ENTRIES_KEY)
        if isinstance(value, tuple) and value:
            number_count = sum(type(child) is str and is_number(child) for _, child in value)
            for key, child in value:
                if 2 * number_count > len(value):
                    entries.append(DictionaryEntry(category, key, parse_weight(path, str(child))))
                else:
                    visit_value([*keys, key], split_entries(child) if type(child) is str else child)
        elif isinstance(value, list) and value:
            for child in value:
                if isinstance(child, list):
                    raise InputFileError(f"{path} has a list inside the list {category}")
                visit_value(keys, child)
        else:
            entries.append(DictionaryEntry(category, "true" if value is True else value or ""))

    visit_value([], tree)
    return entries


def orient_pairs(
    path: Path, entries: list[DictionaryEntry], layout: DictionaryLayout
) -> list[DictionaryEntry]:
    """The keys are categories, except with `word=1` and in NRCLex. Few and shared values are ambiguous."""
    if not all(entry.category and entry.weight == 1 for entry in entries):
        return entries
    pairs = {(key, value) for key, value, _ in entries if value}
    keys, values = dict.fromkeys(entry.category for entry in entries), {value for _, value in pairs}
    if layout.word != 1 and layout.category != 2:
        if layout.columns or len(values) >= min(len(pairs), 2 * len(keys)):
            return entries
        if not values <= _NRC_CATEGORIES:
            rows = [
                [key, *(entry.word for entry in entries if entry.category == key)]
                for key in list(keys)[:PREVIEW_ROW_COUNT]
            ]
            raise build_layout_error(
                path, rows, "add category=1 if the keys are categories, or word=1 if words"
            )
    return [DictionaryEntry(value, key, weight) for key, value, weight in entries if value]
