"""Storage of a model's vectors: as float32, or quantized to int8 with a scale for each row."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from qlsets.core.arrays import CACHE_CELLS, Bools, Floats, Ints, compute_norms, iter_blocks
from qlsets.core.errors import QlsError, format_count

NumberType = Literal["float32", "int8"]  # not a `type` alias: `get_args` reads it
type Matrix = np.ndarray[Any, np.dtype[Any]]


class VectorStorage(ABC):
    """`VectorArrays`, or an implementation that computes rows on demand, and all rows only for `arrays`."""

    @property
    @abstractmethod
    def dim(self) -> int: ...

    @property
    @abstractmethod
    def arrays(self) -> VectorArrays: ...

    @abstractmethod
    def get_vectors(self, rows: int | slice | Ints) -> Floats: ...


@dataclass(frozen=True, eq=False)
class VectorArrays(VectorStorage):
    """Vector i is `stored[i]`, times `scales[i]` if `stored` is int8. `norms` are the vectors' norms."""

    stored: Matrix
    norms: Floats
    scales: Floats | None = None

    def __post_init__(self) -> None:
        for array in (self.stored, self.norms, self.scales):
            if array is not None:
                array.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return VectorArrays, (self.stored, self.norms, self.scales)

    @property
    def dim(self) -> int:
        return int(self.stored.shape[1])

    @property
    def arrays(self) -> VectorArrays:
        return self

    def get_vectors(self, rows: int | slice | Ints) -> Floats:
        stored: Floats = self.stored[rows]
        return stored if self.scales is None else stored * self.scales[rows, None]

    def take_first(self, count: int) -> VectorArrays:
        scales = None if self.scales is None else self.scales[:count]
        return VectorArrays(self.stored[:count], self.norms[:count], scales)

    def iter_blocks(self) -> Iterator[slice]:
        """Yield slices that cover all rows, each about a megabyte of float32."""
        return iter_blocks(len(self.stored), self.dim, CACHE_CELLS)

    def to_int8(self) -> VectorArrays:
        codes = np.empty(self.stored.shape, np.int8)
        scales, norms = np.empty((2, len(codes)), np.float32)
        for block in self.iter_blocks():
            codes[block], scales[block] = quantize_rows(self.get_vectors(block))
            norms[block] = compute_norms(codes[block] * scales[block, None])
        return VectorArrays(codes, norms, scales)


def quantize_rows(vectors: Floats) -> tuple[Ints, Floats]:
    """Return `vectors` as int8, and each row's scale. A row's largest magnitude maps to 127."""
    scales = np.maximum(vectors.max(axis=1), -vectors.min(axis=1)) / np.float32(127)
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


def compute_checked_norms(vectors: Floats) -> tuple[Floats, Bools]:
    """Return each float32 row's norm, and whether the row can be normalized in float32."""
    with np.errstate(all="ignore"):
        norms = compute_norms(vectors)
        return norms, (norms > 1e-15) & (norms < 1e15)


def copy_matrix(matrix: Any, row_count: int) -> Floats:
    """Validate a user's `matrix`, and return a float32 copy."""
    try:
        array = np.asarray(matrix)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype.name}")
        with np.errstate(over="ignore"):
            copy = np.array(array, np.float32, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise QlsError(f"the matrix must be rows of real numbers, all of one length ({error})") from error
    if copy.ndim != 2 or len(copy) != row_count or not copy.size:
        message = f"a matrix of shape {copy.shape} does not fit {format_count(row_count, 'word')}"
        raise QlsError(message, "a model needs at least one word, and one row of numbers for each")
    return copy
