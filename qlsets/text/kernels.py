"""Kernels that map whitespace-delimited chunks to ids through a hash table, without the GIL."""

from typing import Any

import numpy as np
from numba.core import types

from qlsets.core.arrays import Ints
from qlsets.core.jit import I64, define_intrinsic, emit_pointer, hash_counter, kernel, prefetch_byte

_SPACE, _TAB, _RETURN = b" \t\r"


@define_intrinsic(types.int64)
def _load_bytes(builder: Any, data: Any, start: Any, size: Any) -> Any:
    """`min(size, 8)` bytes at `start` as a little-endian integer. All 8 bytes must be readable."""
    value = builder.load(emit_pointer(builder, I64, builder.add(data, start)), align=1)
    excess_size = builder.select(builder.icmp_signed("<", size, I64(8)), builder.sub(I64(8), size), I64(0))
    return builder.shl(value, builder.mul(excess_size, I64(8)))


@kernel
def assign_chunk_ids(
    data: Ints, table: Ints, next_id: int, boundaries: Ints, chunk_ids: Ints, new_chunks: Ints
) -> tuple[int, int]:
    """Write each chunk's id to `chunk_ids`, and copy new chunks, space-terminated, to `new_chunks`.

    Returns the number of chunks, and the size of the new ones in bytes. `data` must end in 8 spaces. A chunk
    is identified by a 63-bit hash: with a million distinct chunks, one corpus in 20 million has a collision.
    """
    boundary_count, new_size, was_space, mask = 0, 0, True, len(table) - 1
    for i in range(len(data)):
        is_space = (data[i] == _SPACE) | ((data[i] >= _TAB) & (data[i] <= _RETURN))
        boundaries[np.uint64(boundary_count)] = i
        boundary_count += is_space != was_space
        was_space = is_space
    for chunk in range(boundary_count // 2):
        start, end = np.int64(boundaries[2 * chunk]), np.int64(boundaries[2 * chunk + 1])
        key = hash_counter(end - start)
        while start < end:
            key = hash_counter(key ^ _load_bytes(data, start, end - start))
            start += 8
        prefetch_byte(table, 16 * (key & mask))
        chunk_ids[chunk] = key | 1 << 63
    for chunk in range(boundary_count // 2):
        key = chunk_ids[chunk]
        bucket = np.uint64(key & mask)
        while table[bucket, 0] != key and table[bucket, 0]:
            bucket = np.uint64((np.int64(bucket) + 1) & mask)
        if not table[bucket, 0]:
            table[bucket, 0], table[bucket, 1] = key, next_id
            next_id += 1
            for i in range(boundaries[2 * chunk], boundaries[2 * chunk + 1] + 1):
                new_chunks[new_size] = data[i]
                new_size += 1
        chunk_ids[chunk] = table[bucket, 1]
    return boundary_count // 2, new_size


@kernel
def expand_chunks(chunk_ids: Ints, starts: Ints, token_ids: Ints, result: Ints) -> int:
    """Write the token ids of each chunk to `result`, and return their count.

    A chunk has at most as many tokens as it has bytes, counting its trailing space.
    """
    token_count = 0
    for index in range(len(chunk_ids)):
        chunk_id = np.uint64(chunk_ids[index])
        offset, end = starts[chunk_id], starts[chunk_id + np.uint64(1)]
        while offset < end and token_count < len(result):
            result[np.uint64(token_count)] = token_ids[np.uint64(offset)]
            token_count += 1
            offset += 1
    return token_count
