"""Paths into nested values, such as the column `commit.record.text` of JSON or of a Parquet struct."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from qlsets.tables.from_python import convert_records
from qlsets.tables.sheet import TableChunk, find_column
from qlsets.tables.table import Table

_MAX_PATH_DEPTH = 6


def _decode_cell(cell: Any) -> Any:
    """A table stores a list or an object as its JSON text."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _flatten_value(value: Any, name: str, keys: list[str]) -> list[dict[str, Any]]:
    """Return a record for each value at `keys`, with the other fields of the objects that enclose it."""
    if isinstance(value, list):
        return [record for item in value for record in _flatten_value(item, name, keys)]
    if not keys:
        return [{name: value}]
    if not isinstance(value, dict):
        return [{}]
    index = list(value).index(keys[0]) if keys[0] in value else find_column(list(value), keys[0])
    key = None if index is None else list(value)[index]
    records = [{}] if key is None else _flatten_value(value[key], f"{name}.{keys[0]}", keys[1:])
    fields = {
        f"{name}.{other_key}": other_value
        for other_key, other_value in value.items()
        if other_key != key and not isinstance(other_value, dict | list)
    }
    return [fields | record for record in records]


def flatten_path(chunk: TableChunk, path: str) -> TableChunk:
    """Make `path` a column, with a row for each item of the lists on it.

    The scalar fields along the path become columns too. Other nested values are dropped, because each item
    of a list would repeat them.
    """
    table, (root, *keys) = chunk.table, path.split(".")
    if (
        not keys
        or find_column(table.columns, path) is not None
        or (index := find_column(table.columns, root)) is None
    ):
        return chunk
    records_by_row: list[list[Any]] = [
        _flatten_value(_decode_cell(cell), root, keys) for cell in table.cells[index]
    ]
    row_indices = [row_index for row_index, records in enumerate(records_by_row) for _ in records]
    scalar_names = [
        name
        for name, cells in zip(table.columns, table.cells, strict=True)
        if name != table.columns[index] and not cells.has_nested_values
    ]
    records = [record for records in records_by_row for record in records]
    table = table.select_columns(scalar_names).take_rows(row_indices)
    if any(records):
        table = table.concat_columns(convert_records(records))
    return TableChunk(table, [chunk.line_numbers[index] for index in row_indices], chunk.progress)


def list_text_paths(table: Table) -> list[str]:
    """Return the columns, with each nested one replaced by the paths to the strings in its first value."""

    def iter_paths(value: Any, path: str) -> Iterator[str]:
        if isinstance(value, dict) and path.count(".") < _MAX_PATH_DEPTH:
            for key, child in value.items():
                yield from iter_paths(child, f"{path}.{key}")
        elif isinstance(value, list) and value and not isinstance(value[0], list):
            yield from iter_paths(value[0], path)
        elif isinstance(value, str):
            yield path

    paths: list[str] = []
    for name, cells in zip(table.columns, table.cells, strict=True):
        first_value = _decode_cell(next(filter(None, cells), None)) if cells.has_nested_values else ""
        paths += list(iter_paths(first_value, name)) or [name]
    return paths


def restore_full_tweets(table: Table, texts: list[str]) -> list[str]:
    """Twitter's stream truncates `text` at 140 characters, and adds `extended_tweet.full_text`."""
    if "extended_tweet" not in table.columns:
        return texts
    tweets = map(_decode_cell, table.get_column("extended_tweet"))
    return [
        str(tweet.get("full_text") or text) if isinstance(tweet, dict) else text
        for tweet, text in zip(tweets, texts, strict=True)
    ]
