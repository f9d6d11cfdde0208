"""Matching the rows of two tables: by their origin, by position, or by a key."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice, product

import numpy as np
lazy import polars as pl

from qlsets.core.arrays import Ints
from qlsets.core.errors import QlsError, emit_warning, format_count, format_list
from qlsets.tables.cell_values import Cell, format_cell_text
from qlsets.tables.columns import Cells
from qlsets.tables.table import Table, deduplicate_names

ROW_COLUMN = "row"
# A column that repeats a value among this many rows is rejected as a key without reading the rest.
_KEY_SAMPLE_SIZE = 1000
# Each shared column is read in full to find a key of several columns.
_MAX_COMPOSITE_KEY_ROW_COUNT = 100_000
# A workbook stores 15 or 16 significant digits.
_RELATIVE_TOLERANCE = 1e-14


def match_rows(
    table: Table, other: Table, labels: tuple[str, str], ignored_columns: Collection[str] = ()
) -> Ints | None:
    """Return the index in `other` of each row of `table`, or -1. Return None if they match by position.

    `labels` name the tables in errors. `ignored_columns` are being compared, so they cannot be keys.
    """
    if table.origin is other.origin:
        return None
    subject = " and ".join(labels)
    if table.origin.source == other.origin.source:
        rows, other_rows = table.origin.to_array(), other.origin.to_array()
        if np.array_equal(rows, other_rows):
            return None
        indices = _locate_rows(rows, other_rows)
        if len(rows) and len(other_rows) and indices.max() < 0:
            raise QlsError(f"{subject} have no row of their table in common", "pair their rows with join")
        return indices
    if len(table) != len(other):
        row_counts = " and ".join(
            f"{label} has {format_count(len(side), 'row')}"
            for label, side in zip(labels, (table, other), strict=True)
        )
        hint = "take both from one table, or pair their rows with join"
        raise QlsError(f"the columns must have equal row counts: {row_counts}", hint)
    for left, right in product(_list_ancestors(table), _list_ancestors(other)):
        shared_columns = {
            name: (_select_cells(left, name, table), _select_cells(right, name, other))
            for name in left.columns
            if name not in ignored_columns and right.find_column_index(name) is not None
        }
        if names := _find_reordered_key(shared_columns):
            text = ", ".join(names)
            key = text if text.isidentifier() else f'"{text}"'
            message = f"{subject} come from tables that have their {text} in different orders"
            raise QlsError(message, f"pair their rows with join(A, B, on={key})")
    index, other_index = table.origin.index, other.origin.index
    are_distinct = index is not None and other_index is not None and not index.equals(other_index)
    if are_distinct and _is_reordered_key(
        *(Cells.from_values(map(str, side)) for side in (index, other_index))
    ):
        message = f"{subject} come from pandas objects that have their index in different orders"
        raise QlsError(
            message, "reindex one by the other, or call reset_index(drop=True) to pair by position"
        )
    return None


def _locate_rows(rows: Ints, other_rows: Ints) -> Ints:
    """Return the index in `other_rows` of each of `rows`, or -1."""
    indices = np.full(max(rows.max(initial=0), other_rows.max(initial=0)) + 1, -1)
    indices[other_rows] = np.arange(len(other_rows))
    return indices[rows]


def _list_ancestors(table: Table) -> list[Table]:
    """Return `table`, and the tables that its columns were extracted from."""
    tables = [table]
    while (parent := tables[-1].origin.parent) is not None:
        tables.append(parent)
    return tables


def _select_cells(ancestor: Table, name: str, table: Table) -> Cells:
    """Return the column `name` of `ancestor`, for the rows of `table`."""
    cells = ancestor.get_column(name)
    if ancestor.origin.rows is table.origin.rows:
        return cells
    return cells.take_rows(_locate_rows(table.origin.to_array(), ancestor.origin.to_array()))


def _hash_cells(cells: Iterable[Cell]) -> Ints:
    """A whole number equals its text, with or without the leading zeros that a spreadsheet drops."""
    texts = (format_cell_text(cell).removesuffix(".0").lstrip("0") for cell in cells)
    return np.fromiter(map(hash, texts), np.int64)


def _is_reordered_key(cells: Cells, other: Cells) -> bool:
    """Whether both columns are unique, and most of their values are shared but not all in the same rows."""
    if cells is other:
        return False
    for limit in (_KEY_SAMPLE_SIZE, None):
        keys, other_keys = (_hash_cells(islice(column, limit)) for column in (cells, other))
        if any(len(np.unique(hashes)) < len(hashes) for hashes in (keys, other_keys)):
            return False
    shared_count = len(np.intersect1d(keys, other_keys, assume_unique=True))
    return 2 * shared_count > len(keys) and shared_count > int(np.count_nonzero(keys == other_keys))


def _find_reordered_key(shared_columns: dict[str, tuple[Cells, Cells]]) -> list[str]:
    """Return the columns that identify the rows of both tables in different orders, alone or together."""
    for name, pair in shared_columns.items():
        if _is_reordered_key(*pair):
            return [name]
    names, hashes = [], []
    for name, (cells, other) in shared_columns.items():
        if len(shared_columns) < 2 or len(cells) > _MAX_COMPOSITE_KEY_ROW_COUNT:
            break
        # Both tables have the same values in each column of a composite key.
        pair_hashes = np.stack([_hash_cells(cells), _hash_cells(other)])
        if np.array_equal(*np.sort(pair_hashes)):
            names.append(name)
            hashes.append(pair_hashes)
            keys, other_keys = (list(map(tuple, side)) for side in np.stack(hashes, axis=-1).tolist())
            if len(key_set := set(keys)) == len(keys):
                return names if keys != other_keys and key_set == set(other_keys) else []
    return []


def convert_to_common_type(left: Cells, right: Cells) -> tuple[pl.Series, pl.Series]:
    """Return both columns in one type, in which equal values are the same key."""
    content_types = {left.content_type, right.content_type}
    if content_types == {"dates"}:
        if left.has_zones and right.has_zones:
            return left.to_instants(), right.to_instants()
        return left.series.cast(pl.Datetime("us")), right.series.cast(pl.Datetime("us"))
    if content_types == {"numbers"} and not (left.is_code and right.is_code):
        dtype = pl.Int128 if left.is_integer and right.is_integer else pl.Float64
        values = [cells.series for cells in (left, right)]
        numbers = [series.cast(dtype, strict=False) for series in values]
        # The code 007 matches 7, unless the conversion merges two keys.
        if all(
            old.dtype == dtype or (old.n_unique(), old.null_count()) == (new.n_unique(), new.null_count())
            for old, new in zip(values, numbers, strict=True)
        ):
            return numbers[0], numbers[1]
    if content_types in ({"truth values"}, {"text"}):
        return left.series, right.series
    first, second = (cells.to_texts().set(cells.series.is_null(), None) for cells in (left, right))
    return first, second


def _are_equal(left: Cells, right: Cells) -> bool:
    first, second = convert_to_common_type(left, right)
    if first.dtype == pl.Float64:
        return bool(np.allclose(first.to_numpy(), second.to_numpy(), _RELATIVE_TOLERANCE, 0, equal_nan=True))
    return first.equals(second)


def _get_key(table: Table, name: str) -> Cells:
    if name == ROW_COLUMN and table.find_column_index(name) is None:
        return Cells.from_values(np.arange(1, len(table) + 1))
    return table.get_column(name)


def join_tables(left: Table, right: Table, key_names: Sequence[str]) -> Table:
    """Left join in the order of `left`, whose key `row` may be its row number. Empty keys never match."""
    pairs = [convert_to_common_type(_get_key(left, name), right.get_column(name)) for name in key_names]
    keys = [f"key_{index}" for index in range(len(pairs))]
    left_keys, right_keys = (
        pl.DataFrame(dict(zip(keys, side, strict=True))) for side in zip(*pairs, strict=True)
    )
    right_keys = right_keys.with_row_index().drop_nulls()
    if len(repeats := right_keys.filter(right_keys.select(keys).is_duplicated())):
        first, second = repeats.join(repeats.head(1), on=keys, how="semi")["index"].sort().head(2)
        cells_by_name = {name: next(iter(right.get_column(name).take_rows([first]))) for name in key_names}
        value = ", ".join(f"{name} {format_cell_text(cell)}" for name, cell in cells_by_name.items())
        message = f"the second table repeats the key {value}, in rows {first + 1:,} and {second + 1:,}"
        raise QlsError(message, "put the table with repeated keys first, or reduce it with summary")
    matches = left_keys.join(right_keys, on=keys, how="left", maintain_order="left")["index"]
    indices = matches.cast(pl.Int64).fill_null(-1).to_numpy()
    matched_rows = np.flatnonzero(indices >= 0)
    has_implicit_key = ROW_COLUMN in key_names and left.find_column_index(ROW_COLUMN) is None
    if has_implicit_key and left.origin.source == right.origin.source:
        rows, other_rows = (
            left.origin.to_array()[matched_rows],
            right.origin.to_array()[indices[matched_rows]],
        )
        if not np.array_equal(rows, other_rows):
            message = "the second table's row numbers refer to another selection or order of these rows"
            raise QlsError(message, "both come from one source, so table(A, B) pairs their rows")
    if len(left) and len(right) and not len(matched_rows):
        emit_warning(f"join matched no row: the tables share no value of {format_list(key_names)}")
    key_indices = set(map(right.get_column_index, key_names))
    names, columns = list(left.columns), list(left.cells)
    for index, (name, cells) in enumerate(zip(right.columns, right.cells, strict=True)):
        if index in key_indices:
            continue
        if (left_index := left.find_column_index(name)) is not None and len(matched_rows):
            own_cells = left.cells[left_index].take_rows(matched_rows)
            if _are_equal(own_cells, cells.take_rows(indices[matched_rows])):
                continue
        names.append(name)
        columns.append(cells.take_rows(indices))
    unique_names = deduplicate_names(names)
    if renames := [f"{old} as {new}" for old, new in zip(names, unique_names, strict=True) if old != new]:
        emit_warning(f"join renamed the second table's columns that differ: {format_list(renames)}")
    return left.replace_columns(unique_names, columns)


def sample_rows(table: Table, row_count: int, seed: int) -> Table:
    """Return random rows in random order. With one `seed`, a larger sample starts with a smaller one."""
    if row_count > len(table):
        raise QlsError(f"cannot sample {format_count(row_count, 'row')} from a table of {len(table):,}")
    rows = np.random.default_rng(seed).permutation(len(table))[:row_count]
    sample = table.take_rows(rows)
    if table.find_column_index(ROW_COLUMN) is None:
        return sample.replace_columns([ROW_COLUMN, *sample.columns], [rows + 1, *sample.cells])
    if table.get_column(ROW_COLUMN).series.n_unique() < len(table):
        message = f"the table's column {ROW_COLUMN} repeats a value, so it cannot identify the sampled rows"
        raise QlsError(message, "select the other columns with table()")
    return sample
