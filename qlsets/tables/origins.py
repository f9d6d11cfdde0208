"""The identity of a table's rows, which survives filtering and sorting."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class RowOrigin:
    """A table's `rows` as distinct indices into `source`, and their labels if it was a pandas object.

    `parent` is a `Table` of the same `source` with columns that this table dropped, which may be keys.
    Neither it nor `index` is pickled, because their values may be private and appear in no column.
    """

    source: Hashable
    rows: range | NDArray[np.intp]
    index: Any = None
    parent: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RowOrigin, (self.source, self.rows)

    def to_array(self) -> NDArray[np.intp]:
        return np.arange(self.rows.start, self.rows.stop) if isinstance(self.rows, range) else self.rows

    def take_rows(self, rows: NDArray[np.intp]) -> RowOrigin:
        """A selection that repeats a row, or has the index -1 for an empty one, is a new source."""
        if rows.min(initial=0) < 0:
            return RowOrigin(object(), range(len(rows)))
        index = None if self.index is None else self.index.take(rows)
        if (rows[1:] <= rows[:-1]).any() and np.bincount(rows).max() > 1:
            return RowOrigin(object(), range(len(rows)), index)
        source_rows = rows + self.rows.start if isinstance(self.rows, range) else self.rows[rows]
        return RowOrigin(self.source, source_rows, index, self.parent)

    @staticmethod
    def concat(parts: Sequence[RowOrigin]) -> RowOrigin:
        """The result keeps the source of `parts` if they are disjoint selections from one."""
        parts = [part for part in parts if len(part.rows)] or parts[:1]
        row_count, index = sum(len(part.rows) for part in parts), None
        if all(part.index is not None for part in parts):
            index = parts[0].index.append([part.index for part in parts[1:]])
        if len({part.source for part in parts}) == 1:
            parent = parts[0].parent if all(part.parent is parts[0].parent for part in parts) else None
            ranges = [part.rows for part in parts if isinstance(part.rows, range)]
            if len(ranges) == len(parts) and all(
                left.stop == right.start for left, right in pairwise(ranges)
            ):
                return RowOrigin(parts[0].source, range(ranges[0].start, ranges[-1].stop), index, parent)
            rows = np.concatenate([part.to_array() for part in parts])
            if np.bincount(rows).max(initial=0) <= 1:
                return RowOrigin(parts[0].source, rows, index, parent)
        return RowOrigin(object(), range(row_count), index)
