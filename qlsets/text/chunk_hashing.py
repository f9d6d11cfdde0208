"""The chunk hash table of `kernels.py`, in NumPy: a few times slower, but it does not load numba."""

import numpy as np

from qlsets.core.arrays import Ints

_SPACE, _TAB, _RETURN = b" \t\r"
# Hashing takes one pass for each 8 bytes of the longest chunk.
_MAX_CHUNK_SIZE = 1 << 13


def _hash_counters(counters: Ints) -> Ints:
    """`jit.hash_counter` of each element of a uint64 array."""
    bits = counters * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    bits ^= bits >> 31
    bits >>= 1
    return bits


def _compute_keys(text: Ints, starts: Ints, sizes: Ints) -> Ints:
    """The table key of each chunk of `text`, which ends in 8 spaces."""
    words = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    shifts = np.arange(64, -1, -8).astype(np.uint64)

    def extend_keys(keys: Ints, offsets: Ints, remaining_sizes: Ints) -> Ints:
        values = words[offsets]
        values <<= shifts.take(remaining_sizes, mode="clip")
        values ^= keys
        return _hash_counters(values)

    size_keys = _hash_counters(np.arange(sizes.max(initial=0) + 1, dtype=np.uint64))
    keys = extend_keys(size_keys.take(sizes), starts, sizes)
    indices, offset = np.flatnonzero(sizes > 8), 8
    while len(indices):
        remaining_sizes = sizes[indices] - offset
        keys[indices] = extend_keys(keys[indices], starts[indices] + offset, remaining_sizes)
        indices, offset = indices[remaining_sizes > 8], offset + 8
    keys |= np.uint64(1 << 63)
    return keys.view(np.int64)


def _find_entries(table: Ints, keys: Ints) -> Ints:
    """The (key, id) row of `table` for each of `keys`, or zeros, by linear probing."""
    entries: Ints = table.take(keys & (len(table) - 1), axis=0)
    indices, distance = np.flatnonzero(entries[:, 0] != keys), 1
    while len(indices := indices[entries[indices, 0] != 0]):
        entries[indices] = table.take((keys[indices] + distance) & (len(table) - 1), axis=0)
        indices, distance = indices[entries[indices, 0] != keys[indices]], distance + 1
    return entries


def _insert_entries(table: Ints, keys: Ints, ids: Ints) -> None:
    """Add the distinct new `keys` to `table`. Of those that probe one empty bucket, one takes it."""
    distance = 0
    while len(keys):
        buckets = (keys + distance) & (len(table) - 1)
        is_empty = table[buckets, 0] == 0
        table[buckets[is_empty], 0] = keys[is_empty]
        is_stored = table[buckets, 0] == keys
        table[buckets[is_stored], 1] = ids[is_stored]
        keys, ids, distance = keys[~is_stored], ids[~is_stored], distance + 1


def reserve_table(table: Ints | None, key_count: int) -> Ints:
    """Return `table`, or a larger copy if `key_count` keys would fill more than three quarters of it."""
    bucket_count = 1 << (key_count * 4 // 3).bit_length()
    if table is not None and len(table) >= bucket_count:
        return table
    new_table = np.zeros((bucket_count, 2), np.int64)
    if table is not None:
        _insert_entries(new_table, *table[table[:, 0] != 0].T)
    return new_table


def expand_ranges(starts: Ints, sizes: Ints) -> Ints:
    """Concatenate `range(start, start + size)` for each pair of `starts` and `sizes`."""
    offsets: Ints = np.repeat(starts + sizes - sizes.cumsum(), sizes)
    offsets += np.arange(len(offsets))
    return offsets


def hash_chunks(text: Ints, table: Ints, next_id: int) -> tuple[Ints, bytes] | None:
    """The chunk ids and new chunks that `assign_chunk_ids` writes, or None if a chunk is too long."""
    is_space = (text == _SPACE) | (text - _TAB <= _RETURN - _TAB)
    starts, ends = np.flatnonzero(np.diff(is_space, prepend=True)).reshape(-1, 2).T
    if (sizes := ends - starts).max(initial=0) > _MAX_CHUNK_SIZE:
        return None
    keys = _compute_keys(text, starts, sizes)
    stored_keys, chunk_ids = _find_entries(table, keys).T
    missing_indices = np.flatnonzero(stored_keys == 0)
    new_keys, first_indices, inverse = np.unique(
        keys[missing_indices], return_index=True, return_inverse=True
    )
    order, new_ids = np.argsort(first_indices), np.empty(len(new_keys), np.int64)
    new_ids[order] = np.arange(next_id, next_id + len(new_keys))
    _insert_entries(table, new_keys, new_ids)
    chunk_ids[missing_indices] = new_ids[inverse]
    new_indices = missing_indices[first_indices[order]]
    return chunk_ids.copy(), text.take(expand_ranges(starts[new_indices], sizes[new_indices] + 1)).tobytes()
