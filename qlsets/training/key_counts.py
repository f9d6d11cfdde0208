"""Counting 64-bit keys exactly, in bounded memory, and finding them again in a stream."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

from qlsets.core.arrays import MEMORY_CELLS, Ints
from qlsets.text.phrases import BloomFilter

# Multiplying by this odd number distributes keys evenly over 64 bits, and is invertible.
KEY_MULTIPLIER = 0x9E3779B97F4A7C15


def count_keys(keys: Iterable[Ints], max_key_count: int) -> Iterator[tuple[Ints, Ints]]:
    """Each distinct key, ascending, and its count, by an external sort with one partition in memory.

    `keys` yields uniformly distributed uint64 arrays, which are sorted in place.
    """
    partition_count = 1 + max_key_count // MEMORY_CELLS
    bounds = np.array([(index << 64) // partition_count for index in range(partition_count)], np.uint64)
    with tempfile.TemporaryFile() as file:
        runs = []
        for run in keys:
            run.sort()
            runs.append(file.tell() + 8 * np.append(np.searchsorted(run, bounds), len(run)))
            file.write(run.data)
        for partition in range(partition_count):
            run_keys, counts = [], []
            for offsets in runs:
                file.seek(offsets[partition])
                run = np.frombuffer(file.read(offsets[partition + 1] - offsets[partition]), np.uint64)
                # One key may dominate a corpus, so each run is aggregated before the merge.
                unique_keys, key_counts = _sum_by_key(run, np.ones(len(run), np.int64))
                run_keys.append(unique_keys)
                counts.append(key_counts)
            merged_keys = np.concatenate(run_keys)
            order = np.argsort(merged_keys, kind="stable")
            yield _sum_by_key(merged_keys[order], np.concatenate(counts)[order])


def _sum_by_key(keys: Ints, counts: Ints) -> tuple[Ints, Ints]:
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    return keys[starts], np.add.reduceat(counts, starts)


class KeyIndex:
    """Finds keys among `sorted_keys`. A Bloom filter rejects most others before the binary search."""

    def __init__(self, sorted_keys: Ints) -> None:
        self._keys, self._filter = sorted_keys, BloomFilter(sorted_keys.view(np.int64))

    def find_keys(self, keys: Ints) -> tuple[Ints, Ints]:
        """The indices of the `keys` that are present, and their indices in `sorted_keys`."""
        candidates = np.flatnonzero(self._filter.may_contain(keys.view(np.int64)))
        indices = np.searchsorted(self._keys, keys[candidates]).clip(max=len(self._keys) - 1)
        is_present = self._keys[indices] == keys[candidates]
        return candidates[is_present], indices[is_present]
